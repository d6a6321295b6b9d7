# Prepares a page of docs/ for conversion to a man page.  Replaces the title, raises the headings by
# one level, and turns links into plain text.
1c\
# DESCRIPTION
/^```/,/^```/b
s/^#(#+ )/\1/
s/^# .*/\U&/
s/\[([^]]*)\]\(#[^)]*\)/\1/g
s/\[([^]]*)\]\(([^)#]*)[^)]*\)/\1 (*\2*)/g
