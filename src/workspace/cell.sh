# shellcheck shell=bash disable=SC2016
# Runs bash cells inside a workspace.  docs/cells.md describes the exchange on descriptor 3.
#
# A cell shares this shell, so every name here starts with __sbx.  The cell is sourced at the top
# level: `declare` then makes globals, and `return` can end the cell.

exec 250<&3 3<&-

# Ends the running cell with status $1, by returning from each function and then from the cell.
__sbx_unwind() {
	[[ $__sbx_running && ! $__sbx_status ]] || return 0
	__sbx_status=$1
	set +e -T
	trap '((${#BASH_SOURCE[@]} < 2)) || return "$__sbx_status"' DEBUG
}

# `exit`, and a failure under `set -e`, end the cell instead of the shell.
exit() {
	local status=${1-$?}
	[[ $BASHPID == "$$" && $status =~ ^[0-9]+$ ]] || builtin exit "$status"
	__sbx_unwind $((10#$status & 255))
}

__sbx_on_error() {
	[[ $- != *e* || $BASHPID != "$$" ]] || __sbx_unwind "$1"
}

# Reads a cell into __sbx_code, and its variables into __sbx_variables as quoted assignments.
__sbx_read_cell() {
	local LC_ALL=C IFS='' TMOUT=0 count assignment
	__sbx_variables=
	builtin read -r -d '' -u 250 count || return
	for (( ; count > 0; count--)); do
		builtin read -r -d '' -u 250 assignment || return
		[[ $assignment =~ ^[A-Za-z_][A-Za-z0-9_]*= ]] || continue
		builtin printf -v __sbx_variables '%s%s=%q ' "$__sbx_variables" "${assignment%%=*}" \
			"${assignment#*=}"
	done
	builtin read -r -d '' -u 250 __sbx_code
}

__sbx_running='' __sbx_status='' __sbx_trace=''
set -E
trap '{ __sbx_on_error $?; } 2>/dev/null' ERR
trap '__sbx_unwind 130' INT
builtin printf '{"event":"ready"}\n' >&250

# The inner `eval` is on line 1 of its input, so messages have the cell's own line numbers.  While
# it runs, bash keeps the closed descriptors as close-on-exec copies.
__sbx_input='builtin eval -- "$__sbx_trace$__sbx_code" 250>&- 251<&-'

while __sbx_read_cell; do
	__sbx_status='' __sbx_running=1
	# shellcheck disable=SC2043 # this loop takes a stray `break` or `continue`
	for __sbx_once in 1; do
		builtin eval "$__sbx_variables . /dev/fd/251" 251<<<"$__sbx_input"
	done
	{
		__sbx_last=$? __sbx_running='' __sbx_trace=''
		[[ $- != *x* ]] || __sbx_trace='set -x; '
		set +ex
	} 2>/dev/null
	if [[ $__sbx_status ]]; then
		trap - DEBUG
		set +T
	fi
	trap '__sbx_unwind 130' INT
	builtin printf '{"event":"done","exit_code":%d}\n' "${__sbx_status:-$__sbx_last}" >&250
done
