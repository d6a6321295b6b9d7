# What a request gets from a warm sandbox, and `batch` itself.
# shellcheck disable=SC2016,SC2154
load helpers
load pool_helpers

@test "each limit gives its verdict, keeps the output, and leaves the other results alone" {
	ask python $'print("before")\nwhile True: pass' '{timeout_seconds: 2}'
	ask python 'print(len(b"x" * (100 << 20)))' '{memory_limit_mb: 64}'
	ask python 'print(len(b"x" * (100 << 20)))'
	ask python 'print(len(b"x" * (300 << 20)))'
	ask python 'print(len(b"x" * (300 << 20)))' '{memory_limit_mb: 400}'
	ask bash 'yes'
	ask bash 'head -c 2M /dev/zero >big'
	ask python 'import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))'
	answers --jobs 2 --max-output 1k --disk 1m
	holds 'map(.verdict) == ["timeout", "memory_limit", "exited", "memory_limit", "exited",
		"output_limit", "exited", "exited"]'
	holds '.[0] | .stdout == "before\n" and .exit_code == 124 and .usage.wall_ms >= 2000'
	holds '.[2].stdout == "104857600\n" and .[4].stdout == "314572800\n"'
	holds '(.[5].stdout | length) == 1024 and .[6].limits_hit == ["disk"]'
	holds '.[7].denied == [{kind: "syscall", name: "ptrace", count: 1}]'
}

# bats test_tags=levels
@test "preloads are imported, and their time and output are not the request's" {
	mkdir -m 755 lib
	printf 'import time\nprint("loading")\nwhile time.process_time() < 1.2: pass\n' >lib/slow.py
	echo 'globalThis.loaded = 1' >lib/early.js
	ask python 'import sys; print("slow" in sys.modules, "json" in sys.modules)'
	ask node 'console.log(loaded)'
	answers --jobs 1 --ro-bind "$T/lib:/lib2" -e PYTHONPATH=/lib2 --preload slow,json \
		--preload node:/lib2/early.js
	holds 'map(.stdout) == ["True True\n", "1\n"] and .[0].usage.cpu_ms < 1000'
}

@test "a preload that fails or outweighs the limit is named" {
	refuses "No module named 'nonesuch'" rt batch --preload nonesuch </dev/null
	mkdir -m 755 lib
	echo 'ballast = b"x" * (80 << 20)' >lib/heavy.py
	ask python 'print(1)' '{memory_limit_mb: 64}'
	ask node 'console.log(1)'
	ask python 'print(1)'
	answers --jobs 1 --ro-bind "$T/lib:/lib2" -e PYTHONPATH=/lib2 --preload heavy,node:nonesuch --no-fork
	holds '(.[0].error | test("^memory_limit_mb: ")) and (.[1].error | test("nonesuch"))'
	holds '.[2].stdout == "1\n"'
}

# bats test_tags=levels
@test "nothing that one request does is visible to the next" {
	local look='import json, os, sys
print(os.listdir("."), os.listdir("/tmp"), os.listdir("/dev/shm"), hasattr(json, "mark"),
    os.getenv("MARK"), [p for p in os.listdir("/proc") if p.isdigit()], sys.stdin.read())'
	ask python "$look"
	ask python 'import json, os, subprocess
for folder in ".", "/tmp", "/dev/shm": open(folder + "/mark", "w").close()
json.mark = os.environ["MARK"] = "1"
subprocess.Popen(["sleep", "1000"], start_new_session=True)'$'\n'"$look" '{stdin: "mark"}'
	ask python "$look"
	answers --jobs 1 --preload json
	holds '.[0].stdout == .[2].stdout and (.[1].stdout | test("(mark.*){3}True 1 .*,.*mark"))'
}

# bats test_tags=levels
@test "files go in as the sandbox's own, and those that match come out" {
	ask python 'import helper, os
open("d/e/in.bin", "ab").write(helper.TAIL); os.mkdir("d/e/f"); os.mkdir(".hidden")
for name in "a.png", "d/b.png", "d/e/f/c.png", ".hidden/x.png", ".y.png", "z.txt": open(name, "w")' \
		'{files: {"d/e/in.bin": "AP8=", "helper.py": ("TAIL = b\"!\"" | @base64)},
		collect: ["**/*.png", "*.png", "/sandbox/d/*/in.bin"]}'
	ask bash 'touch a .b; mkdir c; touch c/d' '{collect: ["*"]}'
	answers
	holds '.[0].files == {"a.png": "", "d/b.png": "", "d/e/f/c.png": "", "d/e/in.bin": "AP8h"}'
	holds '.[1].files == {a: ""}'
}

# bats test_tags=levels
@test "no link, FIFO or bind is collected" {
	mkdir -m 755 shared
	echo secret | tee shared/file >secret
	ask bash "ln -s $T/secret link; ln -s $T dir; ln -s /etc/passwd inner; ln -s ../tmp up
		mkfifo fifo; cp bound/file /tmp/file; cp bound/file copy" \
		'{collect: ["**", "dir/*", "up/*"]}'
	answers --ro-bind "$T/shared:/sandbox/bound"
	holds '.[0] | .exit_code == 0 and .files == {copy: ("secret\n" | @base64)}'
}

@test "what is too much to collect is left out, and the result says so" {
	ask bash 'truncate -s 1T sparse; echo >small' '{collect: ["*"]}'
	ask bash 'touch {1..1100}' '{collect: ["*"]}'
	ask bash 'mkdir -p "$(printf "d/%.0s" {1..500})"' '{collect: ["**/**/**/**/**/**/x"]}'
	ask bash 'touch $'\''\xff'\' '{collect: ["*"]}'
	ask bash 'echo' '{files: {big: ("x" * 2000000 | @base64)}}'
	answers --disk 4m
	holds '.[:4] | all(.files_incomplete) and map(.files | length) == [1, 1024, 0, 0]'
	ask bash 'echo' '{files: {big: ("x" * 2000000 | @base64)}}'
	answers --disk 1m
	holds '.[0].error | test("^files: .*--disk")'
}

@test "a bad request gets an error with its line, field and id, and the next is served" {
	ask bash 'echo' '{id: 7, timeout_seconds: 31}'
	printf '\nnot json\n' >>requests
	{ head -c 17M /dev/zero | tr '\0' x && echo; } >>requests
	ask bash 'echo fine' '{id: "last"}'
	answers
	holds 'map(.id) == [7, null, null, "last"] and (.[:3] | all(.exit_code == -1))'
	holds '.[0].error | test("^line 1, .*timeout_seconds: .* 0.001 to 30")'
	holds '(.[1].error | test("^line 3, ")) and (.[2].error | test("^line 4, .*16MiB"))'
	holds '.[3].stdout == "fine\n"'
}

@test "a program that is empty or has odd bytes is run, and a line that is not JSON keeps its id" {
	cat >requests <<-'EOF'
		{"code_script": ""}
		{"code_script": "print(ascii('\ud83d\ud83d\ude00\udc00\\ud800'))"}
		{"code_script": "print(ascii(input()))", "stdin": "a\u0000b"}
		{"code_script": "cat __main__.sh >&2; exit\n\n\u0000", "language": "bash"}
		{"id": 5, "code_script": "", "args": ["\u0000"]}
	EOF
	printf '{"id": 6, "code_script": "\xff"}\n' >>requests
	answers
	holds '.[:4] | all(.verdict == "exited" and .exit_code == 0 and .invalid_request == null)'
	holds '.[1].stdout[1:-2] == "\\ufffd\\U0001f600\\ufffd\\ud800" and .[2].stdout[1:-2] == "a\\x00b"'
	holds '.[3].stderr | endswith("\n\u0000")'
	holds '.[4:] | map([.id, .verdict, .invalid_request]) == [[5, "error", true], [6, "error", true]]'
}

@test "--max-request bounds a line, either way, and a long result comes whole and in its turn" {
	ask bash 'wc -c; head -c 3M /dev/zero; printf "\xc2\x85\xff"' '{stdin: ("x" * 17000000)}'
	ask bash 'echo next'
	rt batch --max-request 17m requests >results
	prints 'true true' jq '.stdout | . == "17000000\n" + "\u0000" * 3145728 + "\u0085\ufffd" or
		. == "next\n"' results
	contains "$(head -n 1 results | tail -c 400)" '\\u0085'
	answers --max-request 1k
	holds '(.[0].error | test("longer than 1KiB; raise --max-request")) and .[1].stdout == "next\n"'
	refuses '--max-request: expected' rt batch --max-request 2g
}

@test "a pool's sandboxes take no place among the reports" {
	exits 0 rt sandbox --json -- true
	local before
	before=$(cat /run/sbx-runtime.shared/reports* | cksum)
	ask python ''
	ask bash '' '{cases: [{}]}'
	answers
	equal "$(cat /run/sbx-runtime.shared/reports* | cksum)" "$before"
	rt sandbox -- true
	differ "$(cat /run/sbx-runtime.shared/reports* | cksum)" "$before"
}

@test "a program that is killed for its neighbours' memory gets an error, not a verdict" {
	local cgroup
	cgroup=$(tr ' ' '\n' <<<"$SBX_CGROUPS" | grep /memory/) || skip "it needs memory on cgroup v1"
	mkdir "$cgroup/outer"
	echo 150M >"$cgroup/outer/memory.limit_in_bytes"
	ask python 'b"x" * (200 << 20)'
	ask python 'b"x" * (200 << 20)' '{cases: [{}]}'
	ask python 'b"x" * (200 << 20)' '{memory_limit_mb: 64}'
	output=$(echo "$BASHPID" >"$cgroup/outer/cgroup.procs" && rt batch --jobs 1 requests | jq -s .)
	eventually rmdir "$cgroup/outer"
	holds '(.[:2] | all(.error | test("below its own memory limit"))) and .[2].verdict == "memory_limit"'
}

@test "the profile's max_limits move the bounds, either way" {
	profile '{"extends": "strict", "max_limits": {"timeout": 100, "memory": "128m"}}'
	ask bash 'echo' '{timeout_seconds: 100}'
	ask bash 'echo' '{memory_limit_mb: 129}'
	ask python 'b"x" * (200 << 20)'
	answers
	holds 'map(.verdict) == ["exited", "error", "memory_limit"]'
}

@test "a byte order mark, CRLF, blank lines and no last newline change nothing" {
	local line='{"code_script": "echo 1", "language": "bash", "timeout_seconds": 30.0}'
	printf '\xef\xbb\xbf%s\r\n\r\n \t\n%s' "$line" "$line" >requests
	answers
	holds 'map(.stdout) == ["1\n", "1\n"]'
}

@test "results keep the order of the requests" {
	ask bash 'sleep 1; echo 0'
	for i in {1..12}; do ask bash "echo $i"; done
	answers --jobs 3
	holds 'map(.stdout | tonumber) == [range(13)]'
}

@test "each result comes before the input ends, and a reader that leaves ends the batch" {
	mkfifo in out
	ask bash 'echo first'
	background sh -c 'exec "$@" <in >out' - "${RT[@]}" batch
	exec 5>in 6<out
	cat requests >&5
	read -rt "$TIMEOUT_S" output <&6
	holds '.stdout == "first\n"'
	exec 6<&-
	wait "$!" || status=$?
	exec 5>&-
	equal "$status" 1
}

@test "an image serves the languages that it has" {
	cp /bin/bash "$ROOTFS/bin/bash"
	ldd /bin/bash | grep -o '/[^ ]*' | xargs cp --parents --dereference -t "$ROOTFS"
	ask python 'print(1)'
	ask bash 'ls /script'
	answers --rootfs "$ROOTFS"
	holds '(.[0].error | test("python3.*not found")) and .[1].stdout == "/script\n"'
}

# bats test_tags=levels
@test "a pool starts from a snapshot, runs its virtualenv, and never changes it" {
	export SBX_SNAPSHOT_DIR=$T/snapshots
	rt sandbox --save tools -- sh -c 'python3 -m venv --without-pip env; echo old >note
		echo "VALUE = 7" >"$(echo env/lib/*/site-packages)/mine.py"; ln -s /tmp/elsewhere link'
	ask python 'import os, mine; print(mine.VALUE, open("note").read(), os.listdir("/tmp"))' \
		'{files: {note: ("new" | @base64), link: ""}, collect: ["*"]}'
	ask bash 'cat note' '{collect: ["*"]}'
	answers --jobs 1 --from tools -e PATH=/sandbox/env/bin:/usr/bin --preload mine
	holds 'map(.stdout) == ["7 new []\n", "old\n"]'
	holds 'map(.files | map_values(@base64d)) == [{note: "new", link: ""}, {note: "old\n"}]'
}

@test "a terminal gets a summary, and a pipe none" {
	ask bash 'true'
	ask perl 'true'
	exits 0 command script -qec "${RT[*]} batch requests >results" typescript </dev/null
	contains "$output" '2 answered in * s: 1 error, 1 exited'
	exits 0 rt batch requests
	equal "$stderr" ''
}

@test "without root or a cgroup, no request runs unlimited" {
	chown 54321 "$T"
	ask bash 'echo ran'
	XDG_RUNTIME_DIR=$T refuses 'a pool always limits memory' \
		setpriv --reuid 54321 --regid 54321 --clear-groups "${RT[@]}" batch <requests
	equal "$output" ''
	lacks "$stderr" none
}

@test "a pool cannot have a lower level than its profile, or an unknown one" {
	ask bash 'echo ran'
	for level in gvisor microvm wasm; do
		profile "{\"isolation\": \"$level\"}"
		refuses "at least $level" rt batch --isolation process requests
	done
	refuses "--isolation*no level" rt batch --isolation thick requests
}

@test "bad options are refused" {
	refuses '--jobs: expected*1 to 256' rt batch --jobs 0
	refuses 'open nonesuch' rt batch nonesuch
	refuses '--rootfs' rt batch --rootfs nonesuch </dev/null
	refuses '--disk' rt batch --disk lots </dev/null
}

@test "HumanEval is judged rightly among endless loops, memory hogs and floods" {
	[[ -e ${SBX_HUMANEVAL:-} ]] || skip "set SBX_HUMANEVAL to HumanEval.jsonl.gz"
	! is_sanitized || skip "the other tests cover this code in that build"
	zcat "$SBX_HUMANEVAL" | jq -c '
		def judge($id; $body): {id: $id, timeout_seconds: 30,
			code_script: "\(.prompt)\($body)\n\(.test)\ncheck(\(.entry_point))\n"};
		(.task_id | ltrimstr("HumanEval/") | tonumber) as $n |
		judge("right"; .canonical_solution),
		(select($n % 8 == 0) | judge("wrong"; "    return None")),
		(select($n % 80 == 1) |
			(judge("timeout"; "    while True: pass") | .timeout_seconds = 1),
			judge("memory_limit"; "    return b\"x\" * (1 << 30)"),
			judge("output_limit"; "    while True: print(\"x\" * 999)"))' >requests
	TIMEOUT_S=300 answers --jobs 2 --max-output 64k
	holds 'map(select(.id == "right" and .verdict == "exited" and .exit_code == 0)) | length == 164'
	holds 'map(select(.id == "wrong" and .exit_code == 1)) | length == 21'
	holds 'map(select(.id == .verdict)) | length == 9'
}
