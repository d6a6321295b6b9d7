# The commands of docs/evaluate.md, as they are written there.
# shellcheck disable=SC2016,SC2154
load image_helpers

# follow HEADING: runs the shell blocks of that section.
follow() {
	mkdir -p bin
	printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
	printf '#!/bin/sh\nexec %s "$@"\n' "${RT[*]}" >bin/sbx-runtime
	chmod +x bin/*
	sed -n "/^## $1/,/^## /p" "$HERE/../../docs/evaluate.md" | sed -n '/^```sh$/,/^```$/{/^```/!p}' >guide
	PATH=$T/bin:$PATH timeout "$TIMEOUT_S" bash -euo pipefail guide
}

@test "HumanEval: a sample passes only if the tests run to their end" {
	jq -nc '("a", "b") | {task_id: ., prompt: "def double(x):\n", entry_point: "double",
		test: "def check(f):\n    assert f(2) == 4\n"}' | gzip >HumanEval.jsonl.gz
	jq -nc '{task_id: "a", completion: ("    return 2 * x", "    return x", "    exit(0)", "")},
		{task_id: "b", completion: "    print(x, end=\"\"); return x + x"}' >samples.jsonl
	prints 0.625 follow HumanEval
}

@test "stdin and stdout: the output is as the guide says" {
	prints 'right wrong' follow Programs
}

@test "SWE-bench: a patch is applied and tested in an image" {
	local tool
	mkdir -m 755 tools
	for tool in /usr/bin/{bash,git}; do
		{ echo "$tool" && ldd "$tool" | grep -o '/[^ ]*'; } | xargs cp --parents --dereference -t tools
	done
	image task '{}' "tree('$T/tools'); directory('testbed'); file('testbed/answer', 'wrong\n')"
	printf '%s\n' '--- a/answer' '+++ b/answer' '@@ -1 +1 @@' -wrong +right >model.diff
	echo 'set -x; cat answer' >eval.sh
	IMAGE=task prints '["exited",0,[]]' follow SWE-bench
	prints '+ cat answer right' cat test_output.txt
}
