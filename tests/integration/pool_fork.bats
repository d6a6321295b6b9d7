# Requests that are forked from a pool's template: their confinement, and the template's own.
# shellcheck disable=SC2016,SC2154
load helpers

setup() {
	common_setup
	mkdir -m 755 lib
	LIB=(--ro-bind "$T/lib:/lib2" -e PYTHONPATH=/lib2)
	# A forked request has another pid than the process that imported this module.
	printf 'import os\nPID = os.getpid()\ndef forked(): return os.getpid() != PID\n' >lib/origin.py
}

request() {
	jq -nc --arg code "$1" "{code_script: \$code, timeout_seconds: 30} + ${2:-"{}"}"
}

# answers [OPTION...]: runs the file `requests`, and makes $output an array of the results.
answers() {
	exits 0 rt batch "${LIB[@]}" --preload origin "$@" requests || return
	output=$(jq -s . <<<"$output")
}

# Starts a batch that is fed through descriptor 5, and answers on descriptor 6.
start_batch() {
	mkfifo in out
	background sh -c 'exec "$@" <in >out' - "${RT[@]}" batch "${LIB[@]}" --preload origin "$@"
	batch=$!
	exec 5>in 6<out
}

receive() {
	read -rt "$TIMEOUT_S" output <&6
}

stop_batch() {
	exec 5>&-
	wait "$batch"
	exec 6<&-
}

template_id() {
	basename "$(dirname "$(grep -ls SBX_TEMPLATE "$STATE"/*/state.json)")"
}

template_python() {
	pgrep --parent "$(rt state "$(template_id)" | jq .pid)"
}

@test "a forked request is confined as a new interpreter is" {
	local user forked
	request "$(<"$HERE/confinement.py")" >requests
	for user in 65532 root; do
		[[ $user != root ]] || profile '{"extends": "build"}'
		answers --user "$user"
		holds '.[0] | .stderr == "forked\n" and (.stdout | test("Seccomp:\t2"))'
		forked=$(jq -r '.[0] | .stdout, .denied' <<<"$output")
		answers --user "$user" --no-fork
		holds '.[0].stderr == "new\n"'
		diff <(jq -r '.[0] | .stdout, .denied' <<<"$output") - <<<"$forked"
	done
}

@test "each request is in the namespaces and the cgroups of its own init, with ids of its own" {
	local pid init kind seen=()
	start_batch --jobs 2
	for _ in 1 2; do request 'import os; os.execlp("sleep", "sleep", "1234")' >&5; done
	eventually eval '[[ $(pgrep -cfx "sleep 1234") == 2 ]]'
	for pid in $(pgrep -fx 'sleep 1234') "$(template_python)"; do
		init=$(ps -o ppid= "$pid" | xargs)
		equal "$(<"/proc/$pid/cgroup")" "$(<"/proc/$init/cgroup")"
		for kind in user pid mnt net ipc uts cgroup time; do
			equal "$(readlink "/proc/$pid/ns/$kind")" "$(readlink "/proc/$init/ns/$kind")"
			seen+=("$(readlink "/proc/$pid/ns/$kind")")
		done
		seen+=("$(grep ^Uid "/proc/$pid/status")" "$(grep ^0:: "/proc/$pid/cgroup")")
	done
	equal "$(printf '%s\n' "${seen[@]}" /proc/self/ns/* | sort | uniq -d)" ''
	pgrep -fx 'sleep 1234' | xargs kill -KILL
	receive
	holds '.verdict == "signaled"'
	stop_batch
}

@test "the template's imports are confined, and have no network" {
	cat >lib/nosy.py <<-'PYTHON'
		import ctypes, os, socket
		status = dict(line.split(":\t") for line in open("/proc/self/status").read().splitlines())
		SEEN = [status["CapPrm"], status["CapBnd"], status["Seccomp"], os.getuid(), socket.if_nameindex(),
		    ctypes.CDLL(None).unshare(0x10000000), os.path.exists("/run/tests"), os.access("/usr", os.W_OK)]
	PYTHON
	request 'import nosy, origin; print(origin.forked(), *nosy.SEEN)' >requests
	answers --preload nosy
	holds '.[0].stdout == "True 0000000000000000 0000000000000000 2 65532 [(1, \u0027lo\u0027)] -1 False False\n"'
	holds '.[0].denied == []'
	echo 'ballast = b"x" * (200 << 20)' >lib/heavy.py
	profile '{"extends": "strict", "max_limits": {"memory": "128m"}}'
	refuses memory_limit rt batch "${LIB[@]}" --preload heavy </dev/null
}

@test "nothing passes from one forked request to the next, not even through its executable" {
	local look='import origin, os
print(origin.forked(), hasattr(origin, "mark"), oct(os.stat("/proc/self/exe").st_mode))'
	mkdir -m 755 bin
	cp -L /usr/bin/python3 bin/python3
	{
		request "$look"
		request 'import origin, os
origin.mark = 1
os.chmod("/opt/bin/python3", 0o700); print(oct(os.stat("/opt/bin/python3").st_mode))
os.chmod("/proc/self/exe", 0o700)'
		request "$look"
	} >requests
	answers --jobs 1 --overlay "$T/bin:/opt/bin" -e PATH=/opt/bin
	holds 'map(.stdout) == ["True False 0o100755\n", "0o100700\n", "True False 0o100755\n"]'
	holds '.[1].stderr | test("Read-only file system")'
}

@test "a bind in /etc, a writable root and --deterministic hold in forked requests" {
	echo mine >setting
	chmod 600 setting
	request 'import origin; print(origin.forked(), open("/etc/setting").read(), end="")' >requests
	answers --ro-bind "$T/setting:/etc/setting"
	holds '.[0].stdout == "True mine\n"'

	for _ in 1 2; do
		request 'import origin, os; print(origin.forked(), os.listdir("/"), hash("a"), id(object()))
open("/mark", "w")'
	done >requests
	profile '{"extends": "strict", "root": "overlay"}'
	answers --jobs 1 --deterministic
	holds '.[0].stdout == .[1].stdout and (.[0].stdout | test("^True")) and all(.exit_code == 0)'
}

@test "each case is forked anew, with buffered output" {
	request 'import origin, os; print(origin.forked(), hasattr(origin, "mark"), os.listdir("/tmp"), input())
origin.mark = open("/tmp/mark", "w").close(); os.write(1, b"first ")' \
		'{cases: [{stdin: "1"}, {stdin_base64: "Mg=="}], cpu_time_seconds: 20}' >requests
	answers
	holds '.[0].cases | map(.stdout) == ["first True False [] 1\n", "first True False [] 2\n"]'
}

@test "each request has new random numbers" {
	for _ in 1 2 3; do
		request 'import origin, random, ssl, tempfile
print(origin.forked(), random.random(), ssl.RAND_bytes(8).hex(), tempfile.mktemp())'
	done >requests
	echo 'import random, ssl, tempfile; ssl.RAND_bytes(1); tempfile.mktemp()' >lib/seeded.py
	answers --preload seeded
	holds 'map(.stdout | split(" ")) | transpose | map(unique | length) == [1, 3, 3, 3] and .[0][0] == "True"'
}

@test "numpy has new seeds, and threads that work" {
	for _ in 1 2; do
		request 'import numpy, origin
print(origin.forked(), (numpy.ones((300, 300)) @ numpy.ones((300, 300))).sum(), numpy.random.rand())'
	done >requests
	answers --preload numpy,numpy.random --cpus 2
	holds 'map(.stdout | split(" ")) | .[0][:2] == ["True", "27000000.0"] and .[0][2] != .[1][2]'
}

@test "a preload that leaves what a fork would lose or share gets a new interpreter each time" {
	local left
	local -A code=(
		['a thread']='import threading, time; threading.Thread(target=time.sleep, args=[999], daemon=True).start()'
		['a process']='import subprocess; kept = subprocess.Popen(["sleep", "999"])'
		['an open file']='kept = open("/etc/passwd")'
		['shared memory']='import mmap; kept = mmap.mmap(-1, 1)'
		['a temporary file']='import tempfile; kept = tempfile.mkdtemp()'
	)
	request 'import origin; print(origin.forked())' >requests
	for left in "${!code[@]}"; do
		echo "${code[$left]}" >lib/untidy.py
		answers --jobs 1 --preload untidy
		holds '.[0].stdout == "False\n"'
		contains "$stderr" "--no-fork: a preloaded module has left $left"
	done
}

@test "a template that dies is replaced, and a request that died with it is an error" {
	local first
	start_batch --jobs 1
	request 'import os; os.execlp("sleep", "sleep", "1234")' >&5
	eventually pgrep -fx 'sleep 1234'
	first=$(template_id)
	kill -KILL "$(template_python)"
	receive
	holds '.verdict == "error" and (.error | test("template was killed"))'

	# A warm sandbox that died with the template may fail one more request.
	is_forked() {
		request 'import origin; print(origin.forked())' >&5
		receive && [[ $(jq -r .stdout <<<"$output") == True ]]
	}
	eventually is_forked
	differ "$(template_id)" "$first"

	first=$(template_id)
	kill -KILL "$(pgrep --parent "$(pgrep --oldest -x sbx-owner)" -x sbx-monitor)"
	eventually eval 'is_forked && [[ ! -e $STATE/$first ]]'
	eventually is_forked

	first=$(template_id)
	kill -KILL "$(pgrep --oldest -x sbx-owner)"
	eventually test ! -e "$STATE/$first"
	eventually is_forked
	stop_batch
}
