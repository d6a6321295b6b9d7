# Requests with cases, a compiler or a language of the operator's.  tests/toolchains/verdicts.bats
# has the other compilers.
# shellcheck disable=SC2016,SC2154
load helpers
load pool_helpers

# Runs the line of its stdin: a word that picks a branch below, and a number.
MENU='#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <sys/ptrace.h>
static int descend(int n) { volatile char frame[1024] = { 1 }; return n ? descend(n - 1) + frame[0] : 0; }
int main(void) {
	char word[16] = ""; long n = 0;
	if (scanf("%15s %ld", word, &n) < 1) return 9;
	#define ON(name) if (!strcmp(word, name))
	ON("print") printf("%ld\n", n);
	ON("exit") return n;
	ON("raise") raise(n);
	ON("sleep") pause();
	ON("spin") while (clock() < n * (CLOCKS_PER_SEC / 1000)) continue;
	ON("fill") for (volatile char *p = malloc(n << 20), *end = p + (n << 20); p < end; p += 4096) *p = 1;
	ON("flood") while (n--) putchar(120);
	ON("descend") printf("%d\n", descend(n));
	ON("pid") printf("%d\n", getpid());
	ON("file") { puts("before"); fflush(stdout); fputs("made", fopen("made", "w")); }
	ON("trace") ptrace(PTRACE_TRACEME, 0, 0, 0);
}'

# ask_menu JSON LINE...: adds a request for MENU, with a case for each line.
ask_menu() {
	ask c "$MENU" "$1 + {cases: $(jq -nc '$ARGS.positional | map({stdin: .})' --args "${@:2}")}"
}

@test "a program is compiled once, and each case is compared with what it expects" {
	local cases='[{stdin: "print 3", expected_stdout: "3 \n\n"}, {stdin: "print 4", expected_stdout: "3"},
		{stdin: "exit 1", expected_stdout: ""}, {stdin_base64: ("print 5" | @base64)},
		{stdin: "print 6", expected_stdout: " 6"}]'
	ask c "$MENU" "{cases: $cases}"
	ask c "$MENU" "{cases: $cases, stop_on_failure: true}"
	ask c "$MENU" '{stdin: "print 7"}'
	ask c 'int main(void) { return }' '{cases: [{}]}'
	ask c 'int main(void) { }' '{cases: []}'
	ask bash cat "{cases: [{stdin: \"a  b\", expected_stdout: \"a\nb\"}], compare: \"tokens\"}"
	ask bash cat "{cases: [{stdin: \"a\", expected_stdout: \"a\n\"}], compare: \"exact\"}"
	answers
	holds '.[0] | .passed == 1 and (.cases | map(.passed)) == [true, false, false, null, false]
		and .cases[3].stdout == "5\n" and .compile.exit_code == 0 and .exit_code == 1'
	holds '.[1] | .passed == 1 and (.cases | length) == 2 and .verdict == "exited" and .exit_code == 0'
	holds '.[2] | .stdout == "7\n" and .compile.verdict == "exited" and (has("cases") | not)'
	holds '.[3] | .verdict == "compile_error" and .exit_code == 1 and .cases == [] and .passed == 0
		and (.compile.stderr | test("main.c:1:.*error"))'
	holds '.[4] | .verdict == "exited" and .cases == []'
	holds '.[5].passed == 1 and .[6].passed == 0'
}

@test "each case has its own verdict, and the next starts afresh" {
	ask_menu '{cpu_time_seconds: 0.3, memory_limit_mb: 64}' 'spin 99999' 'print 1' 'fill 100' 'print 1' \
		'flood 1000' 'flood 1000' 'flood 1025' 'print 1' 'raise 11' 'exit 137' 'trace' 'raise 31' 'print 1'
	ask_menu '{timeout_seconds: 0.2}' sleep sleep
	answers --max-output 1k
	holds '.[0] | .verdict == "cpu_limit" and (.cases | map([.verdict, .exit_code])) == [
		["cpu_limit", 137], ["exited", 0], ["memory_limit", 137], ["exited", 0],
		["exited", 0], ["exited", 0], ["output_limit", 137], ["exited", 0], ["signaled", 139],
		["exited", 137], ["exited", 0], ["signaled", 159], ["exited", 0]]'
	holds '.[0].cases | map(.stdout | length) == [0, 2, 0, 2, 1000, 1000, 1024, 2, 0, 0, 0, 0, 2]
		and map(.denied | length) == [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0]'
	holds '.[1].cases | map(.verdict) == ["timeout", "timeout"] and all(.usage.wall_ms >= 200)'
}

@test "a case's CPU time and peak memory are its own, in a shared sandbox and in a new one" {
	local cases=('spin 300' 'fill 40' 'print 1')
	ask_menu '{}' "${cases[@]}" file "${cases[@]}"
	answers
	holds '[.[0].cases | (.[:3], .[4:]) | map(.usage) | .[0].cpu_ms >= 290 and .[2].cpu_ms < 150
		and .[1].peak_memory_bytes > 39e6 and .[2].peak_memory_bytes < 4e6] == [true, true]'
}

@test "cases share a sandbox until one does what could leave a trace, which is then run anew" {
	is_hybrid || [[ $(printf '6.12\n%s\n' "$(uname -r)" | sort -V | head -n 1) == 6.12 ]] ||
		skip "cgroup v2 cannot restart a peak before Linux 6.12"
	ask_menu '{collect: ["made"]}' pid pid file pid pid
	answers
	holds '.[0].cases | map(.stdout) == ["3\n", "4\n", "before\n", "2\n", "2\n"]
		and map(.files.made) == [null, null, ("made" | @base64), null, null]'
}

@test "nothing that one case does is visible to the next" {
	# Each action is the first of its request to leave a trace.  The last run is the control.
	local code='import ctypes, fcntl, os, resource, socket, sys, time
libc = ctypes.CDLL(None)
def connect():
    server = socket.create_server(("127.0.0.1", 8000)); client = socket.create_connection(("127.0.0.1", 8000))
    server.accept()[0].close(); client.close()
exec(sys.stdin.read())
print([os.listdir(d) for d in (".", "/tmp", "/dev/shm", "/dev/mqueue")], open("data").read(),
    os.stat("data").st_mode, len([p for p in os.listdir("/proc") if p.isdigit()]),
    [len(open("/proc/" + f).readlines()) for f in ("sysvipc/shm", "net/tcp")],
    fcntl.fcntl(1, fcntl.F_GETFL), os.umask(0o22), resource.getrlimit(resource.RLIMIT_NOFILE))'
	local action extra actions=(
		'open("/tmp/mark", "w")' 'os.mkdir("/dev/shm/mark")' 'os.open("data", os.O_RDONLY | os.O_TRUNC)'
		'os.chmod("data", 0o600)' 'os.fork() or time.sleep(99)' 'libc.shmget(1, 1, 0o1600)' 'connect()'
		'libc.mq_open(b"/mark", os.O_CREAT, 0o600, None)' 'os.set_blocking(1, False)'
		'[resource.prlimit(pid, resource.RLIMIT_NOFILE, (99, 99)) for pid in (os.getppid(), 0)]'
	)
	# With `args` the interpreter is started anew, under the traceless filter.  Without, it is forked.
	for extra in '{args: ["cold"]}' '{}'; do
		for action in "${actions[@]}"; do
			ask python "$code" "$extra + {files: {data: \"b2xk\"},
				cases: [{}, {stdin: $(jq -R . <<<"$action")}, {}]}"
		done
	done
	answers
	holds 'length == 20 and all(.exit_code == 0 and (.cases | .[0].stdout == .[2].stdout
		and .[0].stdout != .[1].stdout))'
}

@test "a compiler's sandbox passes on its outputs and nothing else" {
	policy '{"languages": {"mine": {"file_name": "a/source.txt", "files": {"note": "noted"},
		"compile": ["sh", "-c", "cp {file} {stem}.out; touch stray /tmp/stray; sleep 99 &"],
		"outputs": ["*/*.out"],
		"run": ["sh", "-c", "cat {stem}.out note; ls . /tmp; echo {memory_mb} $0 $A", "-s{stack_kb}"]}}}'
	ask mine 'text ' '{args: ["arg"], env: {A: "b"}}'
	ask mine '' '{stack_limit_mb: 2, memory_limit_mb: 64, file_name: "b/other.txt"}'
	ask nonesuch ''
	answers
	holds '.[0].stdout == "text noted.:\na\nnote\n\n/tmp:\n256 arg b\n"'
	holds '.[1].stdout | endswith("64 -s2048\n")'
	holds '.[2].error | test("expected one of python, .*, typescript, wasm, mine$")'
}

@test "a language is prepared once, without any request, and no compiler changes the next one's copy" {
	policy '{"languages": {
		"cached": {"file_name": "a", "env": {"A": "language", "B": "language"}, "run": ["true"],
			"prepare": ["sh", "-c", "seen=$(ls); mkdir c; echo $seen $A $B $(cat /proc/sys/kernel/random/uuid) >c/one; : >c/two"],
			"prepared": ["c/*"], "compile": ["sh", "-c", "cat c/one c/two; echo $A >c/two"]},
		"failing": {"file_name": "a", "run": ["true"], "compile": ["true"], "prepared": ["c"],
			"prepare": ["sh", "-c", "echo why >&2; exit 3"]}}}'
	for _ in 1 2 3; do ask cached '' '{env: {A: "request"}, files: {upload: ""}}'; done
	ask failing ''
	answers --jobs 2 --env B=pool
	holds '.[:3] | map(.compile.stdout) | unique | length == 1 and (.[0] | test("^language pool [-0-9a-f]{36}\n$"))'
	holds '.[3].error | test("\"prepare\" ended with status 3 .*why")'
}

@test "a compiler has its own timeout, and a missing tool is the host's error" {
	policy '{"languages": {
		"slow": {"file_name": "a", "compile": ["sleep", "0.4"], "run": ["true"]},
		"absent": {"file_name": "a", "compile": ["nonesuch"], "run": ["true"]},
		"barren": {"file_name": "a", "compile": ["true"], "run": ["./main"]},
		"python": {"file_name": "a", "run": ["echo", "replaced"]}}}'
	ask slow '' '{compile_timeout_seconds: 0.1}'
	ask slow '' '{cpu_time_seconds: 0.3}'
	ask absent ''
	ask barren '' '{cases: [{}, {}]}'
	ask python ''
	answers
	holds '.[0] | .verdict == "compile_error" and .compile.verdict == "timeout"'
	holds '.[1] | .verdict == "exited" and .compile.usage.wall_ms >= 400'
	holds '.[2] | .invalid_request == null and (.error | test("^compile absent: .*nonesuch.*not found"))'
	holds '(.[3].error | test("exec ./main: no such file")) and .[4].stdout == "replaced\n"'
}

@test "a source that compiles to nothing that can run gets compile_error, and not the host's error" {
	policy '{"languages": {"script": {"file_name": "a", "compile": ["sh", "a"], "outputs": ["main"],
		"run": ["./main"]}}}'
	ask script ''
	ask script 'echo library >main' '{cases: [{}, {}]}'
	ask script 'truncate -s 100M main'
	ask script 'truncate -s 1G main'
	ask script 'cp /bin/true main'
	answers
	holds 'map(.verdict) == [("compile_error" | ., ., ., .), "exited"] and .[1].cases == []'
	holds 'map(.stderr) | (.[0] | test("no file that matches main")) and (.[1] | test("format error"))
		and (.[2] | test("no space")) and (.[3] | test("too large"))'
}

@test "a language that the policy file describes wrongly is refused" {
	policy '{"languages": {"x": {"file_name": "../a", "run": ["a"]}}}'
	refuses 'languages.x.file_name: expected a relative path' rt batch </dev/null
	policy '{"languages": {"x": {"file_name": "a", "run": []}}}'
	refuses 'languages.x: "run" is missing' rt batch </dev/null
	policy '{"languages": {"x": {"file_name": "a", "run": "a b"}}}'
	refuses 'languages.x.run: expected an array' rt batch </dev/null
}

# bats test_tags=release
@test "no expected output is in the memory of a sandbox's processes" {
	ask bash 'read -r word _; [[ $word != wait ]] || sleep 1234; echo x' '{cases: [
		{expected_stdout: "EXPECTED-MARK"}, {stdin: "wait INPUT-MARK"}]}'
	background "${RT[@]}" batch --no-fork requests >results
	local batch=$! init
	eventually pgrep -fx 'sleep 1234' >sleeper
	init=$(ps -o ppid= "$(ps -o ppid= "$(<sleeper)" | xargs)" | xargs)
	# The input is the control: it is in the worker's memory, of which init has a copy.
	prints 'True False' python3 -c "
data = b''
for line in open('/proc/$init/maps'):
    start, end = (int(word, 16) for word in line.split()[0].split('-'))
    if line.split()[1][0] == 'r' and '[v' not in line:
        with open('/proc/$init/mem', 'rb', 0) as memory: memory.seek(start); data += memory.read(end - start)
print(b'INPUT-MARK' in data, b'EXPECTED-MARK' in data)"
	prints 1 eval "ls -l /proc/{$init,$(<sleeper)}/fd | grep -c memfd:" # the sleeper's stdin
	kill "$(<sleeper)"
	wait "$batch"
}

@test "the stack, CPU time, arguments, variables and file name are the request's" {
	ulimit -S -s 8192
	ask_menu '{}' 'descend 20000'
	ask_menu '{stack_limit_mb: 64}' 'descend 20000'
	ask python 'import os, sys; print(sys.argv, os.environ["A"], hash("a"))' \
		'{args: ["", "b c"], env: {A: "=", PYTHONHASHSEED: "0"}, file_name: "d/x.py"}'
	ask python 'while True: pass' '{cpu_time_seconds: 0.1}'
	ask python 'while True: pass'
	ask python '' '{cpu_time_seconds: 1}'
	ask bash cat '{stdin_base64: "AP8K", output_base64: true}'
	answers --cpu-time 0.5
	holds '.[0].verdict == "signaled" and .[1].cases[0].stdout == "20000\n"'
	equal "$(jq -r '.[2].stdout' <<<"$output")" \
		"['d/x.py', '', 'b c'] = $(PYTHONHASHSEED=0 python3 -c 'print(hash("a"))')"
	holds '.[3:5] | all(.verdict == "cpu_limit") and .[1].usage.cpu_ms >= 500'
	holds '(.[5].error | test("cpu_time_seconds: .* to 0.5")) and .[6].stdout_base64 == "AP8K"'
}

@test "a case's output is buffered as in a plain run, and Node's is whole" {
	local code='import os; print("first"); os.write(1, b"second\n")'
	ask python "$code" '{cases: [{}]}'
	ask python "$code" '{cases: [{}], args: ["cold"]}'
	ask node 'console.log("x".repeat(500000)); process.exit(0)' '{cases: [{}]}'
	answers
	holds 'map(.cases[0].stdout) | .[0] == "second\nfirst\n" and .[1] == .[0] and (.[2] | length) == 500001'
}

# bats test_tags=release
@test "an answer keeps 64 MiB of its cases' output, and all of it is compared" {
	ask bash 'head -c 9M /dev/zero | tr "\0" " "; echo end' \
		'{compare: "tokens", cases: [range(9) | {expected_stdout: "end"}]}'
	rt batch requests >results
	prints '9 67108864 [7, 8]' python3 -c '
import json
answer = json.load(open("results")); cases = answer["cases"]
print(answer["passed"], sum(len(case["stdout"]) for case in cases),
    [i for i, case in enumerate(cases) if case.get("output_incomplete")])'
}
