# Prepares docs/profiles.md for conversion to a man page.  Adds a NAME section, raises the headings
# by one level, and turns links into plain text.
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
