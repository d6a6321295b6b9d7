# Bash reads this, as its BASH_ENV, before it opens its script.  See language.h.
# shellcheck shell=bash
unset BASH_ENV
printf . >&3
read -rn 1 <&3 || exit
exec 3>&-
unset REPLY
SECONDS=0
