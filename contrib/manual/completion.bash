# Completes sbx-runtime's command line.  completions.py fills in the table from --help.

_sbx_runtime() {
	# Maps "COMMAND operand", "COMMAND options" and "COMMAND OPTION" to the kind of completion.
	local -A table=(
		# TABLE
	)
	local cur prev words cword split command='' operands=0 at kind
	_init_completion -s -n : || return

	for ((at = 1; at < cword; at++)); do
		if [[ ${words[at]} == -- ]]; then
			_command_offset $((at + 1))
			return
		elif [[ ${words[at]} == -* ]]; then
			[[ ! ${table["$command ${words[at]}"]:-} ]] || ((++at))
		elif [[ $command ]]; then
			((++operands))
		else
			command=${words[at]}
		fi
	done

	if ((at > cword)) || [[ $split == true ]]; then
		kind=${table["$command $prev"]:-}
	elif [[ $cur == -* ]]; then
		kind=${table["$command options"]:-}
	elif ((operands == 0)); then
		kind=${table["$command operand"]:-}
	else
		kind=files
	fi

	[[ $kind != containers ]] || kind="words $(sbx-runtime list --quiet 2>/dev/null)"
	case $kind in
	files) _filedir ;;
	folders) _filedir -d ;;
	programs) mapfile -t COMPREPLY < <(compgen -c -- "$cur") ;;
	words*) mapfile -t COMPREPLY < <(compgen -W "${kind#words }" -- "$cur") ;;
	esac
}

complete -F _sbx_runtime sbx-runtime sbx-runtime-strict sbx-runtime-build
