# The problems of HumanEval, in $SBX_HUMANEVAL, as a sample of the code that sandboxes are for.
# bats file_tags=release
load helpers

# solutions whole|emptied OUTCOMES
solutions() {
	[[ -f ${SBX_HUMANEVAL:-} ]] || skip "SBX_HUMANEVAL names no file"
	prints "$2" python3 -IS "$HERE/humaneval.py" "$SBX_HUMANEVAL" "$1" \
		"${RT[@]}" sandbox --timeout 10 -- /usr/bin/python3 -
}

@test "all 164 reference solutions pass in a sandbox" {
	solutions whole "passed=164 failed=0 other=0"
}

@test "all 164 fail with their bodies emptied" {
	solutions emptied "passed=0 failed=164 other=0"
}
