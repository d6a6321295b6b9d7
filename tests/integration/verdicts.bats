# How a run ended: sandbox --json, report, and the monitor behind both.
# shellcheck disable=SC2016,SC2154,SC2317
load helpers

# judged FILTER SCRIPT [SANDBOX-OPTION...]: the result of the script holds for the jq filter.
judged() {
	exits 0 rt sandbox --json --rootfs "$ROOTFS" "${@:3}" -- sh -c "$2" && holds "$1"
}

# reported FILTER [ID]
reported() {
	exits 0 rt report "${2:-c}" && holds "$1"
}

monitor_of() {
	pgrep --oldest --exact sbx-monitor
}

@test "a program's own end is exited or signaled, with its streams and usage" {
	judged '.verdict == "exited" and .exit_code == 3 and .stdout == "out\n" and .stderr == "err\n"
		and .is_timeout == false and .limits_hit == [] and .denied == []' \
		'echo out; echo err >&2; exit 3'
	judged '.verdict == "signaled" and .exit_code == 139 and .signal == 11' 'kill -SEGV $$'
	judged '.usage | .cpu_ms >= 100 and .wall_ms >= 100 and .peak_memory_bytes >= 20 * 1048576' \
		'probe spin 100; probe hog 20'
}

@test "a program cannot pass for one that was stopped" {
	judged '.verdict == "exited" and .exit_code == 124 and .is_timeout == false' 'exit 124'
	judged '.verdict == "exited" and .exit_code == 137' 'exit 137'
	judged '.verdict == "signaled" and .signal == 9' 'kill -KILL $$'
	judged '.verdict == "exited" and .exit_code == 0' 'kill -KILL 1; kill -KILL -1; echo alive'
}

@test "a timeout ends all that ignores signals or detaches, and keeps the output" {
	judged '.verdict == "timeout" and .is_timeout and .exit_code == 124 and .stdout == "early\n"
		and .usage.wall_ms >= 2000' \
		'trap "" TERM HUP INT; echo early; setsid sleep 1000 & sleep 1000' --timeout 2
	nothing_left
}

@test "CPU time counts every process, and not sleep" {
	judged '.verdict == "cpu_limit" and .exit_code == 137 and .usage.cpu_ms >= 300' \
		'for i in 1 2 3 4 5 6 7 8; do probe spin 200; done' --cpu-time 0.3
	judged '.verdict == "exited"' 'sleep 0.6' --cpu-time 0.3
}

@test "a memory hog is memory_limit, and one that its parent survives is a limit hit" {
	judged '.verdict == "memory_limit" and .exit_code == 137 and .stdout == "before\n"' \
		'echo before; probe hog 100' --memory 48m
	judged '.verdict == "exited" and .limits_hit == ["memory"]' 'probe hog 100; true' --memory 48m
	judged '.verdict == "exited" and .limits_hit == []' 'probe hog 100' --memory 200m
}

@test "the output limit holds for each stream, to the byte" {
	judged '.verdict == "output_limit" and .stdout == "y\ny\ny"' 'yes' --max-output 5
	judged '.verdict == "output_limit" and .stderr == "12345"' 'printf 123456 >&2' --max-output 5
	judged '.verdict == "exited"' 'printf 12345; printf 12345 >&2' --max-output 5
	judged '.verdict == "output_limit" and (.stdout | length) == 10485760' 'yes'
}

@test "refused forks and a full disk are limits hit" {
	judged '.verdict == "exited" and .limits_hit == ["pids"]' 'probe fork 50' --pids 10
	judged '.limits_hit == ["disk"]' 'head -c 2000000 /dev/zero >big' --disk 1m
	judged '.limits_hit == []' 'probe fork 5; head -c 2000 /dev/zero >small' --pids 10 --disk 1m
}

@test "any bytes give valid JSON" {
	judged '.stdout == "a\ufffd\u0000\u001b\"\\é\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd"' \
		'printf "a\377\0\033\"\\\\\303\251\355\240\200\364\220\200\200\342"'
	exits 0 rt sandbox --json --rootfs "$ROOTFS" head -c 200000 /dev/urandom
	/usr/bin/python3 -c 'import json, sys; json.loads(sys.stdin.buffer.read().decode())' <<<"$output"
}

@test "a sandbox that cannot be made or run is an error, in JSON too" {
	exits 127 rt sandbox --json --rootfs "$ROOTFS" nosuch
	holds '.verdict == "error" and .exit_code == -1 and (.error | contains("not found"))'
	exits 125 rt sandbox --json --memory lots true
	holds '.verdict == "error" and (.error | contains("--memory"))'
}

@test "without --json, one line names the option that raises the limit" {
	local limit
	for limit in "124 timeout 0.2 sleep 1000" "137 cpu-time 0.1 probe spin 100000" \
		"137 memory 48m probe hog 100" "137 max-output 1k yes"; do
		# shellcheck disable=SC2086
		set -- $limit
		exits "$1" rt sandbox --rootfs "$ROOTFS" "--$2" "$3" -- "${@:4}"
		[[ $stderr == "sbx-runtime: the command was killed at its "*"; raise it with --$2" ]]
	done
}

@test "limited streams keep their order after 2>&1, and pass SIGPIPE on" {
	both() { rt sandbox --rootfs "$ROOTFS" sh -c 'for i in 1 2 3; do echo $i; echo $i >&2; done' 2>&1; }
	prints "1 1 2 2 3 3" both
	rt sandbox --rootfs "$ROOTFS" yes | head -1 >"$T/first"
	equal "${PIPESTATUS[0]}" 141
}

@test "a reader that never reads does not hold the timeout up" {
	mkfifo "$T/stuck"
	exec 8<>"$T/stuck"
	background rt sandbox --rootfs "$ROOTFS" --timeout 1 sh -c 'touch /tmp/x; yes' >"$T/stuck" 8>&-
	eventually pgrep --exact yes
	yes_is_gone() { ! pgrep --exact yes; }
	eventually yes_is_gone
	exec 8>&-
}

@test "refused calls are counted by name, and a flood of them stays one entry" {
	judged '.denied == [{kind: "syscall", name: "ptrace", count: 2}, {kind: "syscall", name: "keyctl", count: 1}]' \
		'probe refused ptrace; probe refused keyctl; probe refused ptrace'
	exits 0 rt sandbox --json /usr/bin/python3 -c \
		'import ctypes; [ctypes.CDLL(None).ptrace(0, 0, 0, 0) for _ in range(20000)]'
	holds '.denied == [{kind: "syscall", name: "ptrace", count: 20000}]'
}

@test "what a bundle's filter refuses is counted too, with its own errno" {
	config 'seccomp([{names: ["mkdir", "mkdirat"], action: "SCMP_ACT_ERRNO", errnoRet: 28},
		{names: ["ptrace"], action: "SCMP_ACT_ERRNO"}])'
	exits 1 inside 'probe refused ptrace; mkdir /new'
	contains "$stderr" "No space left"
	reported '[.denied[].name | sub("at$"; "")] == ["ptrace", "mkdir"]' once
}

@test "a detached container's report outlives it, under any --root" {
	script 'probe refused ptrace; exit 5'
	create
	rt exec c probe refused bpf
	refuses "has not ended" rt report c
	rt start c
	eventually has_status stopped
	rt delete c
	exits 0 "$RUNTIME" --root "$T/other" report c
	holds '.version == 1 and .id == "c" and .verdict == "exited" and (.exit_code == 5 or .exit_code == null)
		and [.denied[].name] == ["bpf", "ptrace"] and has("stdout") == false'
	refuses 'no report for "unknown"' rt report unknown
}

@test "a report is found by the start of a long id, and is that of the newest run" {
	script 'exit 1'
	exits 1 rt run --bundle "$B" 0123456789abcdef
	script 'exit 2'
	exits 2 rt run --bundle "$B" 0123456789abcdef
	reported '.exit_code == 2' 0123456789ab
	refuses "no report" rt report 0123456789a
}

@test "a profile, an annotation or a variable times a detached container out" {
	local edit
	for edit in '.annotations["sbx.timeout"] = "0.2"' '.process.env += ["SBX_TIMEOUT=200ms"]' .; do
		cp "$HERE/config.json" "$B"
		config "$edit"
		[[ $edit != . ]] || profile '{"limits": {"timeout": 0.2}}'
		create
		sleep 0.3
		has_status created # the clock runs from the start
		rt start c
		eventually has_status stopped
		reported '.verdict == "timeout" and .exit_code == 124'
		rt delete c
	done
}

@test "bundles get the other verdicts too" {
	config '.annotations = {"sbx.cpu-time": "0.5", "sbx.output": "4", "sbx.memory": "48m"}'
	local ending
	for ending in "cpu_limit probe spin 100000" "memory_limit probe hog 100" "output_limit yes"; do
		script "exec ${ending#* }"
		start
		eventually has_status stopped
		rt delete c
		reported ".verdict == \"${ending%% *}\""
	done
	equal "$(<"$T/c.out")" $'y\ny'
}

@test "a container that outlived an OOM kill, and is then killed, was not ended by its limit" {
	config '.annotations["sbx.memory"] = "48m"'
	script 'probe hog 100; echo outlived; exec sleep 1000'
	start
	eventually grep -q outlived "$T/c.out"
	rt kill c KILL
	eventually has_status stopped
	reported '.verdict != "memory_limit" and .limits_hit == ["memory"]'
}

@test "an exec's timeout ends all that it started, and the container lives" {
	start
	exits 137 rt exec --timeout 1 c sh -c 'trap "" TERM; setsid sleep 2000 & sleep 2000'
	contains "$stderr" "raise it with --timeout"
	rt exec --env SBX_EXEC_TIMEOUT=0.2 c sh -c 'setsid sleep 2000 >/dev/null 2>&1 &'
	only_init() { [[ $(rt ps --format json c) != *,* && -z $(find "$(cgroup_of none)" -name 'exec-*') ]]; }
	eventually only_init
	prints alive rt exec c echo alive
	rt delete --force c
	reported '.verdict == "signaled" and .execs_ended.timeout == 2'
}

@test "an exec that the container stops during its set-up still times out" {
	script 'while :; do kill -STOP -1; done 2>/dev/null'
	start
	exits_by_itself() {
		local began=$SECONDS
		capture rt exec --timeout 0.2 c sleep 2000
		((status != 0 && SECONDS - began < TIMEOUT_S))
	}
	exits_by_itself
	rt delete --force c
	reported '.execs_ended.timeout == 1'
}

@test "an exec's memory limit ends all that it started, and the container lives" {
	start
	prints ok rt exec c probe hog 100
	exits 137 rt exec --memory 48m c sh -c 'sleep 2000 & probe hog 100; wait'
	only_init() { [[ $(rt ps --format json c) != *,* ]]; }
	eventually only_init
	prints ok rt exec --memory 48m c probe hog 10
	rt delete --force c
	reported '.verdict == "signaled" and .execs_ended.memory_limit == 1'
}

@test "an exec cannot raise its limits past the profile, or by a variable" {
	profile '{"limits": {"exec_timeout": 0.2}, "max_limits": {"exec_timeout": 0.5}}'
	start
	exits 137 rt exec --env SBX_EXEC_TIMEOUT=1000 c sleep 1000
	exits 137 rt exec --timeout 1000 c sleep 1000
	refuses "SBX_EXEC_TIMEOUT" rt exec --env SBX_EXEC_TIMEOUT=soon c true
}

@test "with the monitor dead, refused calls stay refused and no listener can take them over" {
	config 'bind("/usr"; "/usr") | bind("/lib"; "/lib")'
	[[ ! -e /lib64 ]] || config 'bind("/lib64"; "/lib64")'
	cat >"$ROOTFS/listen.py" <<-'PYTHON'
		import ctypes, errno, os, struct
		allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
		seccomp = 317 if os.uname().machine == "x86_64" else 277
		made = ctypes.CDLL(None, use_errno=True).syscall(seccomp, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow)))
		print("listener", "ok" if made >= 0 else errno.errorcode[ctypes.get_errno()])
	PYTHON
	script 'until [ -e /go ]; do sleep 0.02; done; probe refused ptrace; /usr/bin/python3 /listen.py; exec sleep 1000'
	start
	kill -KILL "$(monitor_of)"
	touch "$ROOTFS/go"
	eventually grep -q listener "$T/c.out"
	prints "ptrace ENOSYS listener ENOSYS" cat "$T/c.out"
	prints "ptrace EPERM" rt exec c probe refused ptrace
	refuses "monitor is dead" rt exec --timeout 5 c true
	PROFILE=oci prints "listener ok" inside '/usr/bin/python3 /listen.py'
}

@test "a deadline does not die with the monitor, or with its guard" {
	config '.annotations["sbx.timeout"] = "1000"'
	guarded() { (($(pgrep --count --exact sbx-monitor) == 2)); }
	start
	eventually guarded
	kill -KILL "$(monitor_of)"
	eventually no_process_left
	rt delete c

	start
	eventually guarded
	kill -KILL "$(pgrep --newest --exact sbx-monitor)" "$(monitor_of)"
	eventually has_status stopped
}

@test "a deadline holds for what outlives init in a shared pid namespace" {
	start
	config '.annotations["sbx.timeout"] = "1000" | (.linux.namespaces[] | select(.type == "pid")).path = $path' \
		--arg path "/proc/$(state_of pid)/ns/pid"
	script 'setsid sleep 2000 & echo forked'
	start other
	eventually has_status stopped other
	prints forked cat "$T/other.out"
	is_empty() { ! pgrep --exact --full "(setsid )?sleep 2000"; }
	eventually is_empty
}

@test "a container in the foreground dies with the runtime, even after a change of user" {
	printf 'root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n' >"$ROOTFS/etc/passwd"
	echo user:x:1000: >"$ROOTFS/etc/group"
	config '.process.capabilities = ({bounding, effective, permitted} | map_values(["CAP_SETUID", "CAP_SETGID"]))'
	script 'exec su user -c "exec sleep 2000"'
	background "${RT[@]}" --profile build run --bundle "$B" c
	eventually pgrep --exact --full "sleep 2000"
	kill -KILL "$!"
	nothing_left
}

@test "a sandbox dies with its monitor, and is cleaned up if its caller is killed" {
	background "${RT[@]}" sandbox --rootfs "$ROOTFS" sleep 2000 2>"$T/errors"
	eventually pgrep --exact sleep
	kill -KILL "$(monitor_of)"
	exits 125 wait "$!"
	contains "$(<"$T/errors")" "the monitor was killed"
	nothing_left

	background "${RT[@]}" sandbox --rootfs "$ROOTFS" sleep 2000
	eventually pgrep --exact --full "sleep 2000"
	kill -KILL "$!"
	nothing_left
	equal "$(find /run/sbx-runtime.shared -name 'ids-*')" ""
}
