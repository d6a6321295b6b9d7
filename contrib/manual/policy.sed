# Makes docs/profiles.md fit for a man page: a NAME, headings one level up, and links as words.
1c\
# NAME\
\
sbx-runtime-policy - profiles, and the policy file that defines them\
\
# DESCRIPTION
s/^#(#+ )/\1/
s/^# .*/\U&/
s/\[([^]]*)\]\(#[^)]*\)/\1/g
s/\[([^]]*)\]\(([^)#]*)[^)]*\)/\1 (*\2*)/g
