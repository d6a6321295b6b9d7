#!/usr/bin/env bats
# The isolation levels where the host cannot test them: with KVM, and under AppArmor.
# shellcheck disable=SC2016,SC2154

load ../../lib/guest

export BATS_TEST_TIMEOUT=3000
export SBX_MICROVM_DIR=/var/tmp/microvm SBX_KVM_TIMEOUT=300

setup_file() {
	modprobe kvm_amd
	sbx-prepare-microvm --kernel /opt/sbx/kernel.deb --memory 512M >/run/prepared
}

teardown() {
	dmesg --read-clear | grep 'apparmor="DENIED"' || true # shown if the test has failed
	common_teardown
}

# holds_kvm PID: succeeds if the process has a virtual CPU of KVM.
holds_kvm() {
	[[ $(find "/proc/$1/fd" -lname 'anon_inode:kvm-vcpu*') ]]
}

# labels_of PID: prints the distinct AppArmor labels of the other processes in the cgroup of init.
labels_of() {
	local pid
	for pid in $(<"/sys/fs/cgroup$(cut -d: -f3 "/proc/$1/cgroup")/cgroup.procs"); do
		((pid == $1)) || cat "/proc/$pid/attr/apparmor/current"
	done | sort -u
}

# confines PROFILE: checks a denial of the profile, with a control outside it.
confines() {
	local write='echo 0 >/proc/sys/kernel/randomize_va_space'
	sh -c "$write"
	refuses 'Permission denied' aa-exec --profile "$1" -- sh -c "$write"
	refuses 'Permission denied' aa-exec --profile "$1" -- busybox mount -t sysfs none "$T"
}

@test "levels: a saved VM runs on KVM, confined by our AppArmor profile" {
	contains "$(</run/prepared)" "with KVM"
	profile '{"isolation": "microvm"}'
	start
	differ "$(within 'uname -r')" "$(uname -r)"
	holds_kvm "$(pgrep qemu-system)"
	contains "$(pgrep -a qemu-system)" "-incoming"
	prints "sbx-microvm (enforce)" labels_of "$(state_of pid)"
	confines sbx-microvm
}

@test "levels: with KVM a larger VM boots, and no two VMs share random numbers" {
	local random='head -c16 /dev/urandom | md5sum' box=(rt sandbox --isolation microvm --timeout 170)
	exits 0 "${box[@]}" --memory 700m -- awk '/MemTotal/ { print $2 }' /proc/meminfo
	((output > 700 << 10)) || unexpected "over 700 MiB"
	exits 0 "${box[@]}" -- sh -c "$random"
	differ "$output" "$("${box[@]}" -- sh -c "$random")"
}

@test "levels: doctor tells KVM from emulation" {
	local detail='.checks[] | select(.name == "microvm") | .detail'
	capture rt doctor --json --timeout 170
	contains "$(jq -r "$detail" <<<"$output")" "QEMU with KVM, from a saved VM"

	mkdir "$T/emulated"
	cp "$SBX_MICROVM_DIR"/{kernel,initramfs} "$T/emulated"
	SBX_MICROVM_DIR=$T/emulated capture rt doctor --json --timeout 1
	lacks "$(jq -r "$detail" <<<"$output")" "with KVM"
}

@test "levels: gVisor runs a workspace, confined by our AppArmor profile" {
	prints 4.4.0 rt sandbox --isolation gvisor --timeout 170 -- uname -r
	rt workspace start w --isolation gvisor --disk 16M --allow 192.0.2.1
	capture rt workspace exec w -- uname -r
	local labels
	labels=$(labels_of "$(jq .pid "$STATE"/*/init.json)")
	rt workspace stop w
	equal "$output" 4.4.0
	equal "$labels" "sbx-gvisor (enforce)"
	confines sbx-gvisor
}

@test "levels: the contract of the level microvm holds with KVM" {
	export SBX_BUILD=/opt/sbx/build SBX_LEVELS=/opt/sbx
	mkdir -p "$SBX_BUILD/tests/payload"
	cp /usr/local/libexec/sbx-runtime/sbx-* "$SBX_BUILD"
	cp /opt/sbx/probe "$SBX_BUILD/tests/payload"
	touch "$SBX_LEVELS/wasmer"
	cd /opt/sbx
	# Without the variables of this run of bats, which would confuse the next.
	env --ignore-environment LC_ALL=C.UTF-8 PATH=/usr/sbin:/usr/bin LEVEL=microvm \
		SBX_BUILD="$SBX_BUILD" SBX_LEVELS="$SBX_LEVELS" SBX_MICROVM_DIR="$SBX_MICROVM_DIR" \
		tests/integration/run tests/isolation/contract.bats >"$T/tap" 3>&- || fail "$(<"$T/tap")"
	prints "$(grep -c '^@test' tests/isolation/contract.bats)" grep -c '^ok' "$T/tap"
}
