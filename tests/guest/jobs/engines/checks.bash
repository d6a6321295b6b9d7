# Runs checks of the engines tier: those that a file lists in PICKED, unless SBX_FILTER picks others.
# "." is all of them, and takes several times as long.

export BATS_TEST_TIMEOUT= # each call of an engine has its own

# passes_checks [WRAPPER...] CHECK SUITE...
passes_checks() {
	local tap status=0 name filter
	filter=$(IFS='|' && echo "${SBX_FILTER:-${PICKED[*]}}")
	tap=$(SBX_JOBS=1 SBX_RUNTIMES=sbx SBX_FILTER=$filter "$@" 3>&-) || status=$?
	sed -E '/^1\.\./d; s/^(not )?ok [0-9]+/# \1ok:/' <<<"$tap" >&3
	((status == 0))
	for name in "${PICKED[@]}"; do
		[[ ${SBX_FILTER:-} ]] || contains "$tap" "$name"
	done
}
