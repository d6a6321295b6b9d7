#!/usr/bin/env bats
# What is particular to the microvm level.  A start takes a second, so each checks several things.
# shellcheck disable=SC2016,SC2034,SC2154

LEVEL=microvm
load helpers
load kernel

QEMU=/usr/bin/qemu-system-x86_64

# jailed NAME: the pid of the container's process with that name.
jailed() {
	pgrep --ns "$(state_of pid)" --nslist pid --newest "$1"
}

# host_status PID FIELD...
host_status() {
	local IFS='|'
	grep -E "^(${*:2}):" "/proc/$1/status" | cut -f2
}

# copy_prepared FILE...: switches to a copy of the prepared directory with only those files.
copy_prepared() {
	mkdir "$T/vm"
	(cd "$SBX_MICROVM_DIR" && cp "$@" "$T/vm")
	export SBX_MICROVM_DIR=$T/vm
}

@test "Python runs a sample of HumanEval" {
	runs_humaneval
}

@test "init and exec see another kernel, the same processes, and the profile" {
	local look='uname -r; hostname; id -u; umask; ulimit -n; cat /sys/class/net/*/flags
		grep -E "CapBnd|NoNewPrivs" /proc/self/status | cut -f2; head -c1 /proc/kallsyms | wc -c
		unshare -U true 2>&1; mkdir /tmp/new 2>&1; /inert/true 2>&1 | grep -o "Permission.*"'
	local seen='inner 7 0027 4096 0x9 0000000000000000 1 0'
	seen+=' unshare: unshare(0x10000000): Operation not permitted'
	seen+=" mkdir: can't create directory '/tmp/new': Link has been severed Permission denied"
	mkdir "$T/inert"
	cp "$ROOTFS/bin/busybox" "$T/inert/true"
	config 'user(7) | .process.user.umask = 23 | every_capability | .hostname = "inner"
		| .mounts += [{destination: "/inert", source: own("inert"), options: ["bind", "noexec"]}]
		| .linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [
			{names: ["mkdir", "mkdirat"], action: "SCMP_ACT_ERRNO", errnoRet: 67}]}'
	script "$look; echo ready; exec sleep 1000"
	start
	eventually has_printed ready
	kernel=$(head -1 "$T/c.out")
	differ "$kernel" "$(uname -r)"
	prints "$kernel $seen ready" cat "$T/c.out"
	prints "$kernel $seen sleep" rt exec c sh -c "$look; cat /proc/1/comm"

	# The control: it is the profile that refuses, and not the guest's kernel.
	profile '{"extends": "oci", "isolation": "microvm", "network": "none"}'
	config 'user(0) | del(.linux.seccomp) | .mounts[-1].options = ["bind"]'
	prints "1" inside 'unshare -U true && mkdir /tmp/new && /inert/true && head -c1 /proc/kallsyms | wc -c'
}

@test "the backends hold the least privilege, and an exec ends with its runner" {
	script 'echo ready; exec sleep 1000'
	start
	eventually has_printed ready
	for name in qemu-system sbx-microvm; do
		prints "65534 0000000000000000 0000000000000000 1 2" \
			host_status "$(jailed "$name")" Uid CapPrm CapBnd NoNewPrivs Seccomp
	done
	prints 2 host_status "$(jailed qemu-system)" Seccomp_filters
	# CHOWN, DAC_OVERRIDE, FOWNER, SETGID and SETUID, and a root that is the guest's.
	prints "00000000000000cb 2" host_status "$(jailed virtiofsd)" CapPrm Seccomp
	[[ -e /proc/$(jailed virtiofsd)/root/script ]]
	[[ ${BACKENDS:-} != newer ]] || cmp "/proc/$(jailed virtiofsd)/exe" "$SBX_LEVELS/newer/bin/virtiofsd"

	background "${RT[@]}" exec --pid-file "$T/exec.pid" c sh -c 'setsid sleep 77 & echo ready; wait' >"$T/exec.out"
	eventually has_printed ready exec
	kill -KILL "$(<"$T/exec.pid")"
	wait "$!" || equal "$?" 137
	eventually prints "sleep 1000" rt exec c sh -c 'ps -o stat,args | grep -v ^Z | grep -o "sleep [0-9]\+$"'
}

@test "each start from the saved VM has its own randomness, and the time" {
	exits 0 rt doctor
	contains "$output" 'emulating the CPU*from a saved VM'
	for run in 0 1; do
		before=$(date +%s)
		exits 0 inside 'head -c16 /dev/urandom | md5sum; cat /proc/sys/kernel/random/boot_id; date +%s'
		mapfile -t "said$run" <<<"$output"
		((before - 1 <= ${output##*$'\n'} && ${output##*$'\n'} <= $(date +%s) + 1)) || unexpected "the time"
	done
	differ "${said0[0]}" "${said1[0]}"
	differ "${said0[1]}" "${said1[1]}"
}

@test "an emulated kernel does without cmpxchg16b, which old QEMUs get wrong" {
	exits 0 at_level -- grep ^flags /proc/cpuinfo
	contains "$output" " cx8 "
	[[ $output != *cx16* ]]
}

@test "an idle VM stops its timer's tick" {
	profile '{"extends": "oci", "isolation": "microvm", "network": "none"}'
	config 'user(0) | .linux.maskedPaths = []'
	prints hrtimer_interrupt inside 'grep -m1 -o hrtimer_interrupt /proc/timer_list'
}

@test "a limit beyond the saved VM boots a larger one" {
	exits 0 at_level --memory 3g -- awk '/MemTotal/ { print $2 }' /proc/meminfo
	((output > 3 << 20)) || unexpected "over 3 GiB"
	equal "$stderr" ''
}

@test "a VM has the CPUs of --cpus, from the saved VM too" {
	(($(nproc) > 1)) || skip "the host has one CPU"
	prints 1 at_level --cpus 0.5 -- nproc
	prints "2 1" at_level --cpus 1.5 -- sh -c 'nproc; taskset -c 1 cut -d" " -f39 /proc/self/stat'

	copy_prepared kernel initramfs
	prints 2 at_level --cpus 2 -- nproc
}

# uses_memory COMPARISON MIB: compares what the VM's memory takes on the host.
uses_memory() {
	test "$(stat -Lc %b "$(find "/proc/$(jailed qemu-system)/fd" -lname '/memfd:memory*' | head -1)")" \
		"$1" $(($2 << 11))
}

@test "a VM gives back the memory that its workload has freed" {
	start
	background "${RT[@]}" exec c "/bin/$WORKLOAD" hog:300 wait >"$T/exec.out"
	eventually has_printed hog-worked exec
	uses_memory -gt 300
	kill -TERM "$!"
	eventually uses_memory -lt 200
}

@test "the memory limit can be changed, within the size of the VM" {
	profile '{"isolation": "microvm", "limits": {"memory": "256m"}, "max_limits": {"memory": "8g"}}'
	start
	prints hog-worked rt exec c "/bin/$WORKLOAD" hog:100
	refuses cpuset rt update --memory 64m --memory-swap 64m --cpuset-cpus 4000 c
	refuses checkBeforeUpdate rt update --resources - c \
		<<<'{"memory": {"limit": 67108864, "swap": 67108864, "checkBeforeUpdate": true}}'
	prints hog-worked rt exec c "/bin/$WORKLOAD" hog:100
	rt update --memory 64m --memory-swap 64m c
	exits 137 rt exec c "/bin/$WORKLOAD" hog:100
	rt update --memory 512m --memory-swap 512m c
	prints hog-worked rt exec c "/bin/$WORKLOAD" hog:300
	refuses "the VM is too small" rt update --memory 4g --memory-swap 4g c
}

@test "a bind below a tmpfs is seen" {
	echo seen >"$T/file"
	config 'bind(own("file"); "/dev/file")'
	prints seen inside 'cat /dev/file'
}

@test "what a process that was left running has written to a mapped file reaches the host" {
	mkdir "$T/rw"
	truncate --size 8M "$T/rw/mapped"
	at_level --bind "$T/rw:/rw" -- python3 -IS -c 'import mmap, os, time
ready, written = os.pipe()
if not os.fork():
    mapped = mmap.mmap(os.open("/rw/mapped", os.O_RDWR), 0)
    mapped.write(b"x" * len(mapped))
    os.closerange(0, 3)  # or the result would wait for its streams
    os.write(written, b".")
    time.sleep(1000)
os.read(ready, 1)'
	equal "$(tr --delete --complement x <"$T/rw/mapped" | wc --bytes)" $((8 << 20))
}

@test "the limits of processes and disk hold, and the result names them" {
	exits 0 at_level --json --pids 6 --disk 1m -- sh -c \
		'head -c 2M /dev/zero >/tmp/big; for i in 1 2 3 4 5 6; do sleep 1000 & echo $i; done'
	holds '.stdout == "1\n2\n3\n4\n" and (.limits_hit | sort) == ["disk", "pids"]'
}

@test "a terminal carries typing, its size and ^C, for init and for exec" {
	check_terminals
}

@test "a stream that is stuck holds up no other, and one that is closed gives SIGPIPE" {
	script 'trap "echo caught; exit 5" USR1; echo ready; while :; do sleep 0.1; done'
	start
	mkfifo "$T/stuck"
	exec {stuck}<>"$T/stuck"
	background "${RT[@]}" exec c yes >"$T/stuck"
	read -ru "$stuck"
	prints "1 2 3" sh -c '"$@" 2>&1' - "${RT[@]}" exec c sh -c 'echo 1; echo 2 >&2; echo 3'
	rt exec c yes | head -1
	equal "${PIPESTATUS[0]}" 141

	echo 'not a program' >"$ROOTFS/bin/text"
	chmod +x "$ROOTFS/bin/text"
	exits 126 rt exec c /bin/text
	contains "$stderr" 'exec format error'

	eventually has_printed ready
	rt kill c USR1
	eventually has_status stopped
	has_printed caught
}

@test "a guest that lies ends the VM, and reaches no stream" {
	local lie
	copy_prepared initramfs
	: >"$T/vm/kernel"
	install "$BATS_TEST_DIRNAME/payload/qemu.py" "$T/qemu"
	mount --bind "$T/qemu" "$QEMU"
	host_mounts+=("$QEMU")

	exits 7 at_level -- true none
	equal "$output|$stderr" 'honest|'
	echo kept >"$T/in"
	for lie in huge stranger stdin; do
		exits 125 at_level -- true "$lie" <>"$T/in"
		contains "$stderr" 'the guest broke the protocol'
		lacks "$output$stderr$(<"$T/in")" planted
	done
	exits 127 at_level -- true escape
	equal "$stderr" 'sbx-runtime: \x1b[2J\x0aforged'
	exits 125 at_level -- true vanish
	contains "$stderr" 'the VM has stopped; its last words: *chatter  '
}

@test "a VM that cannot start says why, and what is missing says how to get it" {
	copy_prepared initramfs
	create_fails 'kernel is missing; run sbx-prepare-microvm'
	echo 'not a kernel' >"$T/vm/kernel"
	exits 125 at_level -- true
	contains "$stderr" 'start the microVM: QEMU has stopped; its last words: *qemu*kernel'
	lacks "$stderr" deprecated
}

@test "virtiofsd is found where distributions put it, and doctor reports one that complains" {
	local place
	doctor_finds '.enforced'
	PATH=$PATH:/usr/libexec:/usr/lib/qemu hide_program virtiofsd
	host_mount -t tmpfs -o mode=755 none /usr/libexec
	doctor_finds '.detail == "virtiofsd is missing"'
	for place in /usr/libexec/virtiofsd{,/virtiofsd}; do
		fake_backend "$place" "echo 'complaint of $place' >&2; exit 1"
		doctor_finds "(.enforced | not) and (.detail | contains(\"complaint of $place \"))"
		rm "$place"
	done
}

@test "prepare-microvm replaces no directory but its own, and keeps that when it fails" {
	local prepare=("$BATS_TEST_DIRNAME/../../contrib/prepare-microvm" --programs "$SBX_TESTS/bin")
	SBX_MICROVM_DIR=$B refuses 'holds other files' "${prepare[@]}"
	copy_prepared initramfs
	refuses 'not a Debian format archive' "${prepare[@]}" --kernel "$POLICY"
	equal "$(echo "$T"/vm*/*)" "$T/vm/initramfs"
}

@test "what the level cannot honour is refused by name" {
	refuses 'no loopback or IPv6 address, such as 127.0.0.1' at_level --allow 127.0.0.1:80 -- true
	refuses 'no loopback or IPv6 address, such as 2001:db8::1' at_level --allow '[2001:db8::1]:80' -- true
	profile '{"isolation": "microvm", "network": "engine"}'
	create_fails "cannot use the engine's network"
	profile '{"isolation": "microvm"}'
	create
	refuses "start the container first" rt update --memory 100m c
	refuses "cannot honour an exec's memory limit" rt exec --memory 100m c true

	PROFILE=strict start first
	config ".linux.namespaces |= map(select(.type == \"network\").path = \"/proc/$(state_of pid first)/ns/net\")"
	refuses "a network shared with another container" rt create --bundle "$B" second
}
