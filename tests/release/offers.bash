# offers.bash DIR LINE: prints what the completion in DIR offers at the end of LINE.
# shellcheck disable=SC1091,SC2034
. /usr/share/bash-completion/bash_completion
. "$1/sbx-runtime.bash"
compopt() { :; } # it works only under readline

COMP_LINE=$2 COMP_POINT=${#2}
read -ra COMP_WORDS <<<"$2"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_sbx_runtime
printf '%s\n' "${COMPREPLY[@]}"
