#!/usr/bin/env bats
# What is particular to the gvisor level.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

LEVEL=gvisor
load helpers
load kernel

@test "Python runs a sample of HumanEval" {
	runs_humaneval
}

@test "init and exec see another kernel, the same processes, and the profile" {
	local look='uname -r; id -u; umask; ulimit -n; grep CapBnd /proc/self/status; unshare -U true 2>&1'
	local seen='4.4.0 7 0027 4096 CapBnd: 0000000000000000 unshare: unshare(0x10000000): Operation not permitted'
	config 'user(7) | .process.user.umask = 23 | every_capability'
	script "$look; echo ready; exec sleep 1000"
	start
	eventually has_printed ready
	prints "$seen ready" cat "$T/c.out"
	prints "$seen sleep" rt exec c sh -c "$look; cat /proc/1/comm"
	differ "$(uname -r)" 4.4.0
	rt delete --force c

	# The control: it is our filter that refuses, and not gVisor.
	profile '{"extends": "oci", "isolation": "gvisor"}'
	create_fails 'runsc would hold CAP_LINUX_IMMUTABLE on the host'
	config 'user(0) | capabilities("")'
	prints "4.4.0" inside 'unshare -U uname -r'
}

@test "the limit of processes holds inside, and the backend survives it" {
	exits 0 at_level --pids 20 -- python3 -ISc '
import os, time
for made in range(100):
    try:
        os.fork() or time.sleep(1000)
    except BlockingIOError:
        break
print(made)'
	((output > 10 && output < 20)) || unexpected "about 18"
}

@test "the disk limit holds, and what is saved comes back" {
	export SBX_SNAPSHOT_DIR=$T/snapshots
	exits 0 at_level --disk 1m --save kept -- sh -c 'echo kept >file; ! head -c 2M /dev/zero >/tmp/big'
	contains "$stderr" 'No space left'
	prints kept at_level --from kept -- cat file
}

@test "a terminal carries typing, its size and ^C, for init and for exec" {
	check_terminals
}

@test "kill reaches init's handler, even just after the start, and a signal reaches an exec" {
	script 'trap "echo caught; exit 5" USR1; echo ready; while :; do sleep 0.1; done'
	start
	background "${RT[@]}" exec c sh -c 'trap "exit 6" TERM; echo ready; while :; do sleep 0.1; done' \
		>"$T/exec.out"
	eventually has_printed ready exec
	kill -TERM "$!"
	wait "$!" || equal "$?" 6
	eventually has_printed ready
	rt kill c USR1
	eventually has_status stopped
	has_printed caught
}

@test "the caller's streams keep their owner, and the image's variables do not reach the backend" {
	: >"$T/out"
	config '.process.env += ["GODEBUG=inittrace=1", "GOMAXPROCS=x"]'
	inside 'echo $GODEBUG' >"$T/out" 2>&1
	equal "$(stat -c %u "$T/out") $(<"$T/out")" "0 inittrace=1"
}

@test "a link in the image does not lead to the runner's files" {
	rmdir "$ROOTFS/tmp"
	ln -s /run "$ROOTFS/tmp"
	mkdir "$ROOTFS/run"
	prints "/tmp/" inside 'find /tmp/'
}

@test "what the level cannot honour is refused by name" {
	refuses 'level gvisor cannot honour --deterministic' at_level --deterministic -- true
	config 'hook("startContainer"; "true")'
	create_fails 'level gvisor cannot honour startContainer hooks'
	config 'del(.hooks) | .linux.sysctl = {"kernel.shmmax": "1"}'
	create_fails 'cannot honour linux.sysctl.kernel.shmmax'
	config 'del(.linux.sysctl)'
	create_fails 'cannot honour preserved descriptors' --preserve-fds 1 3<"$POLICY"
	create
	refuses "cannot honour an exec's timeout" rt exec --timeout 5 c true
	refuses "cannot honour a new limit of processes" rt update --pids-limit 50 c
	rt update --memory 100m c
	equal "$(limit_of memory)" $((132 << 20))
}

@test "without runsc it fails, and says what to install" {
	hide_program runsc
	create_fails 'isolation level gvisor: gVisor is missing; install the package runsc'
	exits 1 rt doctor --json
	holds '.checks[] | select(.name == "gvisor") | .required and (.enforced | not)'
}

@test "doctor starts runsc, and reports one that complains, runs nothing or hangs" {
	doctor_finds ".enforced and .detail == \"$(realpath "$(command -v runsc)")\""
	PATH=$T/fake:$PATH
	fake_backend "$T/fake/runsc" 'echo "one; two" >&2; exit 1'
	doctor_finds '(.enforced | not) and (.detail | contains("one, two")) and (.fix | test("^repair"))'
	fake_backend "$T/fake/runsc" 'exit 0'
	doctor_finds '.enforced | not'
	fake_backend "$T/fake/runsc" 'exec sleep 1000'
	doctor_finds '.detail | contains("did not end in time")' --timeout 1
}

@test "a runsc that keeps programs in gvisor-bin beside it finds them" {
	mkdir -p "$T/release/gvisor-bin"
	cp "$(command -v runsc)" "$T/release/gvisor-bin/sentry"
	fake_backend "$T/release/runsc" 'exec "${0%/*}/gvisor-bin/sentry" "$@"'
	PATH=$T/release:$PATH prints 4.4.0 at_level -- uname -r

	rm "$T/release/gvisor-bin/sentry"
	PATH=$T/release:$PATH refuses 'gvisor-bin/sentry' at_level -- uname -r
}

@test "an annotation raises the level and never lowers it, and neither does --isolation" {
	config '.annotations = {"sbx.isolation": "process"}'
	prints 4.4.0 inside 'uname -r'
	refuses 'asks for at least gvisor' rt sandbox --isolation process -- true
	config '.annotations = {"sbx.isolation": "gvisor"}'
	PROFILE=strict prints 4.4.0 inside 'uname -r'
	PROFILE=strict exits 0 rt explain --json --bundle "$B"
	holds '.applied.isolation == "gvisor"'
}
