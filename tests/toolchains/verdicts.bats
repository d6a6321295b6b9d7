# In each language of a pool, a right, a wrong, a slow, a greedy, a crashing and a broken program get
# the right verdicts, while every core is busy.  A program in programs/ is each of the first five,
# as the first word of its input says.
# shellcheck disable=SC2034,SC2154
load ../integration/helpers
load ../integration/pool_helpers

HERE=$BATS_TEST_DIRNAME/../integration
TIMEOUT_S=600

setup() {
	common_setup
	for _ in $(seq "$(nproc)"); do background sh -c 'while :; do :; done'; done
}

# verdicts_are_right LANGUAGE CRASH BROKEN [OPTION...]: CRASH is the verdict and the exit code of a
# crash, and BROKEN the verdict of a program with a syntax error.
verdicts_are_right() {
	local limits='compile_timeout_seconds: 300, memory_limit_mb: 128'
	ask "$1" "$(<"$BATS_TEST_DIRNAME/programs/$1.txt")" "{$limits, cpu_time_seconds: 1.5, cases: [
		(\"right\", \"wrong\", \"slow\", \"greedy\", \"crash\", \"right\") |
		{stdin: \"\\(.) 20 22\\n\", expected_stdout: \"42\"}]}"
	ask "$1" ') not ( a program' "{$limits, cases: [{expected_stdout: \"\"}]}"
	answers "${@:4}"
	holds '.[0] | .passed == 2 and all(.compile // empty, .cases[]; .denied == [] and .limits_hit == [])'
	holds "[.[0].cases[] | \"\\(.verdict) \\(.exit_code) \\(.passed)\"] == [\"exited 0 true\",
		\"exited 0 false\", \"cpu_limit 137 false\", \"memory_limit 137 false\", \"$2 false\",
		\"exited 0 true\"]"
	holds ".[1] | .verdict == \"$3\" and .exit_code > 0 and .passed == 0"
}

@test "Python" {
	verdicts_are_right python 'exited 1' exited
}

@test "Node" {
	verdicts_are_right node 'exited 1' exited
}

@test "bash" {
	verdicts_are_right bash 'signaled 139' exited
}

@test "C" {
	verdicts_are_right c 'signaled 139' compile_error
}

@test "C++" {
	verdicts_are_right cpp 'signaled 134' compile_error
}

@test "Java" {
	verdicts_are_right java 'exited 1' compile_error
}

@test "Rust" {
	verdicts_are_right rust 'exited 101' compile_error
}

@test "TypeScript" {
	verdicts_are_right typescript 'exited 1' compile_error --ro-bind "$SBX_TYPESCRIPT:/opt/tools" \
		--env PATH=/opt/tools/node_modules/.bin:/usr/bin:/bin
}

@test "Go" {
	[[ ${SBX_TOOLCHAINS:-} ]] || skip "it needs micromamba"
	verdicts_are_right go 'exited 2' compile_error --ro-bind "$SBX_TOOLCHAINS:/opt/tools" \
		--env PATH=/opt/tools/bin:/usr/bin:/bin
}
