# Each exec's own limits and result.
# shellcheck disable=SC2154

load helpers

# result FILTER EXEC-ARGUMENT...: `exec --json` succeeds, and jq finds the filter true of it.
result() {
	exits 0 rt exec --json "${@:2}" && holds "$1"
}

only_init() {
	[[ $(rt ps --format json c) != *,* && -z $(find "$(cgroup_of none)" -name 'exec-*') ]]
}

@test "exec --json has the fields of sandbox --json, for that command alone" {
	start
	rt exec c probe hog 100
	result '.stdout == "out\n" and .stderr == "\ufffd" and .exit_code == 3 and .verdict == "exited" and
		.usage.wall_ms > 0 and .usage.cpu_ms > 0 and .denied == [] and .limits_hit == [] and
		(.usage.peak_memory_bytes | . > 0 and . < 50e6)' c sh -c 'echo out; printf "\377" >&2; exit 3'
	local keys
	keys=$(jq -c keys <<<"$output")
	result '.usage.peak_memory_bytes > 60e6' c probe hog 60
	result '.verdict == "signaled" and .signal == 11 and .exit_code == 139' c sh -c 'kill -SEGV $$'
	result '.verdict == "exited" and .exit_code == 137' c sh -c 'exit 137'
	result '.stdout == "in\n"' c cat <<<in

	exits 0 rt sandbox --json -- true
	equal "$(jq -c 'del(.config_digest) | keys' <<<"$output")" "$keys"
}

@test "an exec's refused calls are in its own result and the container's, and not in the next one's" {
	start
	result '.denied == [{kind: "syscall", name: "ptrace", count: 1}]' c probe refused ptrace
	result '.denied == []' c true
	rt delete --force c
	exits 0 rt report c
	holds '[.denied[].name] == ["ptrace"]'
}

@test "each limit of an exec gives its verdict, ends all that it started, and is counted" {
	start
	result '.verdict == "timeout" and .is_timeout and .exit_code == 124 and .stdout == "before\n"' \
		--timeout 1 c sh -c 'echo before; setsid sleep 1000 & sleep 1000'
	result '.verdict == "cpu_limit" and .exit_code == 137 and .usage.cpu_ms >= 200' \
		--cpu-time 0.2 c sh -c 'sleep 1000 & while :; do :; done'
	result '.verdict == "memory_limit" and (has("container_limit") | not)' \
		--memory 48m c sh -c 'sleep 1000 & probe hog 100'
	result '.verdict == "output_limit" and (.stdout | length) == 1000' \
		--max-output 1000 c sh -c 'sleep 1000 & yes'
	eventually only_init
	rt delete --force c
	exits 0 rt report c
	holds '.execs_ended == {timeout: 1, memory_limit: 1, cpu_limit: 1, output_limit: 1}'
}

@test "control: within its limits, an exec is left alone" {
	start
	result '.verdict == "exited" and (.stdout | length) == 1000 and .usage.wall_ms >= 400' \
		--timeout 50 --cpu-time 0.3 --memory 48m --max-output 1000 c sh -c 'sleep 0.4; yes | head -c 1000'
}

@test "without --json, a limit that ends an exec is named with the option that raises it" {
	start
	exits 137 rt exec --cpu-time 0.1 c sh -c 'while :; do :; done'
	contains "$stderr" "CPU time limit of 0.1s; raise it with --cpu-time"
	exits 137 rt exec --memory 48m c probe hog 100
	contains "$stderr" "memory limit of 48MiB; raise it with --memory"
	exits 137 rt exec --max-output 5 c echo 123456
	equal "$output" 12345
	contains "$stderr" "output limit of 5B; raise it with --max-output"

	exits 137 rt exec c sh -c 'kill -KILL $$'
	equal "$stderr" ""
}

@test "an exec that the container's own limit ends says so" {
	profile '{"limits": {"memory": "64m"}}'
	start
	exits 137 rt exec c probe hog 100
	contains "$stderr" "killed at the container's memory limit of 64MiB"
	result '.verdict == "memory_limit" and .container_limit' --memory 1g c probe hog 100
	result '.verdict == "exited" and .limits_hit == ["memory"]' c sh -c 'probe hog 100; true'
	result '.verdict == "exited" and .limits_hit == []' c true

	profile '{"limits": {"cpu_time": 0.3}}'
	start other
	result '.verdict == "cpu_limit" and .container_limit' other sh -c 'while :; do :; done'
}

@test "the profile's limits on CPU time and output hold for every exec, a detached one too" {
	profile '{"limits": {"exec_cpu_time": 0.1, "exec_output": 100}, "max_limits": {"exec_output": 200}}'
	start
	result '.verdict == "cpu_limit"' --env SBX_EXEC_CPU_TIME=1000 c sh -c 'while :; do :; done'
	result '.stdout | length == 100' c yes
	result '.stdout | length == 200' --max-output 1g c yes
	result '.stdout | length == 10' --env SBX_EXEC_OUTPUT=10 c yes
	rt exec --detach c yes >"$T/detached.out"
	eventually only_init
	eventually prints 100 stat -c %s "$T/detached.out"
}

@test "--json keeps 10 MiB of a stream unless it is told otherwise" {
	start
	result '.verdict == "output_limit" and (.stdout | length) == 10485760' c sh -c 'yes abcdefg'
	result '.verdict == "exited" and (.stdout | length) == 10485761' \
		--max-output none c sh -c 'yes abcdefg | head -c 10485761'
}

@test "an exec returns when its program ends, with all its output, and what it left lives on" {
	start
	result '.stdout == "done\n"' c sh -c 'sleep 1000 & echo done'
	contains "$(rt ps c)" "sleep 1000*sleep 1000"

	slowly() { rt exec --max-output 1m c sh -c 'yes | head -c 150000' | { sleep 0.3 && wc -c; }; }
	prints 150000 slowly
}

@test "the reader of a limited stream sees its end when the exec closes it" {
	start
	mkfifo output
	rt exec --detach --max-output 1k c sh -c 'echo last; exec sleep 1000 >&- 2>&-' >output 2>&1 &
	prints last timeout 60 cat output
	wait "$!"
}

@test "output that cannot be written fails the exec, and a reader that has gone ends its writer" {
	start
	full() { rt exec --max-output 1k c echo lost >/dev/full; }
	refuses "no space left" full

	early() { rt exec --max-output 1g c yes | head -n 1; }
	prints y early
}

@test "exec --json gives the verdict error and status 255 when nothing was run" {
	start
	exits 255 rt exec --json c missing
	holds '.verdict == "error" and .exit_code == -1 and (.error | contains("not found"))'
	exits 255 rt exec --json absent true
	holds '.error | contains("does not exist")'
	exits 255 rt exec --json --detach c true
	holds '.error | contains("leave --detach out")'
	exits 255 rt exec --json --tty c true
	holds '.error | contains("terminal")'

	PROFILE=oci start plain
	exits 255 rt exec --json plain true
	holds '.error | contains("only a monitor")'
}

@test "a monitor answers what it cannot read with an error frame, and goes on" {
	start
	cat >ask.py <<-'PYTHON'
		import errno, socket, struct, sys
		for packet in (struct.pack("4sHHiI", b"SBXP", 2, 24, 0, 0), struct.pack("4sHHiI", b"SBXP", 1, 999, 0, 0),
		               struct.pack("4sHHiI", b"SBXP", 1, 26, 0, 0), bytes(64)):
		    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
		    peer.connect(sys.argv[1])
		    peer.send(packet)
		    magic, version, kind, code, _ = struct.unpack("4sHHiI", peer.recv(4096)[:16])
		    print(magic.decode(), version, kind, errno.errorcode[code])
	PYTHON
	prints "SBXP 1 1 EPROTONOSUPPORT SBXP 1 1 ENOTSUP SBXP 1 1 ENOTSUP SBXP 1 1 EPROTO" \
		python3 -IS ask.py "$STATE/c/monitor"
	result '.verdict == "exited"' c true
}
