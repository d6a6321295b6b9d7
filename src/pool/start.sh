# Waits for a request.  Bash reads this file, as BASH_ENV, before its script.  See language.h.
# shellcheck shell=bash
unset BASH_ENV
printf . >&3
read -rn 1 <&3 || exit
exec 3>&-
unset REPLY
SECONDS=0
