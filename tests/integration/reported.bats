# The scripts in $SBX_REPORTED_CASES, each of which shows a fault that another runtime had.
# shellcheck disable=SC2016,SC2154
load helpers

# all_pass PROFILE [NAME-TO-LEAVE-OUT]
all_pass() {
	local case count=0 failed=()
	[[ -d ${SBX_REPORTED_CASES:-} ]] || skip "SBX_REPORTED_CASES names no directory"
	for case in "$SBX_REPORTED_CASES"/*.sh; do
		[[ $case != */"${2:-}.sh" ]] || continue
		count=$((count + 1))
		RT_TIMEOUT=$TIMEOUT_S RUNTIME=$RUNTIME RUNTIME_FLAGS="--policy $POLICY --profile $1" \
			bash "$case" 3>&- || failed+=("${case##*/}")
	done
	((count > 0))
	equal "${failed[*]}" ""
	echo "# $count cases under $1" >&3
}

@test "every case passes under oci" {
	all_pass oci
}

# That case expects a call to work which the allow-list closes.
@test "every case but seccomp-enosys passes under strict" {
	all_pass strict seccomp-enosys
}
