#!/usr/bin/env bats
# SELinux in enforcing mode, with our policy module.
# shellcheck disable=SC2016,SC2154

load ../../lib/guest

LABEL='tr -d "\0" </proc/self/attr/current'
TYPE=system_u:system_r:container_t FILES=system_u:object_r:container_file_t

setup_file() {
	sysctl --quiet kernel.printk_ratelimit=0
	mkdir -p "$SBX_TESTS"
	chcon "$FILES:s0" "$SBX_TESTS"
	setenforce 1
}

setup() {
	dmesg --clear
	common_setup
}

teardown() {
	setenforce 1
	[[ ${BATS_TEST_COMPLETED:-} ]] || dmesg | grep --only-matching 'avc: .*' | sort -u | tail --lines 30
	common_teardown
}

ask_for() {
	config '.process.selinuxLabel = $process | .linux.mountLabel = $files' \
		--arg process "$1" --arg files "${2:-}"
}

@test "the runtime has the type of an engine, and doctor tells enforcing from permissive" {
	contains "$(stat --format %C "$RUNTIME")" :container_engine_exec_t:
	exits 0 rt doctor --json
	holds '[.checks[] | select(.name == "apparmor" or .name == "selinux") | .enforced] == [false, true]'
	setenforce 0
	exits 0 rt doctor --json
	holds '.checks[] | select(.name == "selinux") | (.enforced | not) and (.fix | contains("setenforce 1"))'
}

@test "with no label, a container gets categories of its own, for exec and its files too" {
	local level
	config 'mount("mqueue"; "/dev/mqueue"; "")'
	start
	exits 0 within "$LABEL"
	[[ $output =~ ^$TYPE:(s0:c[0-9]+,c[0-9]+)$ ]]
	level=${BASH_REMATCH[1]}
	prints "$TYPE:$level" within "$LABEL" --process-label system_u:system_r:spc_t:s0

	cd "/proc/$(state_of pid)"
	equal "$(tr -d '\0' <attr/current)" "$TYPE:$level"
	equal "$(stat --format %C root/dev/{,null,shm,mqueue,pts} | sort -u)" "$FILES:$level"
	cd "$T"

	equal "$(readlink /run/sbx-runtime.*/level-*)" "$STATE/c"
	rt delete --force c
	equal "$(compgen -G '/run/sbx-runtime.*/level-*')" ""
}

@test "one container cannot read another's files, as it can when SELinux is permissive" {
	mkdir "$T/shared"
	config 'bind(own("shared"); "/shared")'
	start
	prints secret within 'echo secret >/shared/mine; cat /shared/mine'
	refuses 'Permission denied' inside 'cat /shared/mine'
	setenforce 0
	prints secret inside 'cat /shared/mine'
}

@test "the bundle's labels are applied if they confine, and one that the policy lacks fails" {
	ask_for "$TYPE:s0:c1,c2" "$FILES:s0:c1,c2"
	prints "$TYPE:s0:c1,c2 1" inside "$LABEL; echo; grep -c '/dev/shm.*$FILES:s0:c1,c2' /proc/mounts"

	ask_for system_u:system_r:spc_t:s0 "$FILES:s0:c3,c4"
	prints "$TYPE:s0:c3,c4" inside "$LABEL"
	PROFILE=oci prints system_u:system_r:spc_t:s0 inside "$LABEL"

	ask_for system_u:system_r:missing_t:s0
	create_fails 'the SELinux policy has no context'
}

@test "the session keyring has the container's label" {
	ask_for "$TYPE:s0:c1,c2"
	start
	# /proc/keys lists only what the reader's context may view.
	prints 1 runcon "$TYPE:s0:c1,c2" "$ROOTFS/bin/grep" -c ' _ses:' /proc/keys
	exits 1 runcon "$TYPE:s0:c3,c4" "$ROOTFS/bin/grep" -c ' _ses:' /proc/keys
}

@test "a stream that SELinux would drop fails the command, and a pipe gets through" {
	echo input >/root/input
	refuses 'keeps standard input*use a pipe' inside cat </root/input
	prints input inside cat <<<input
}

@test "a sandbox runs the host's programs, confined, and its refusals are reported" {
	exits 0 rt sandbox --json -- python3 -c 'import ctypes, pathlib
ctypes.CDLL(None).ptrace(0, 0, 0, 0)
pathlib.Path("made").write_text(pathlib.Path("/proc/self/attr/current").read_text())
print(pathlib.Path("made").read_text())'
	holds ".stderr == \"\" and (.stdout | startswith(\"$TYPE:s0:c\")) and .denied[0].name == \"ptrace\""
}

@test "a sandbox's disk and overlays have its label" {
	modprobe loop
	mkdir "$T/shared"
	exits 0 rt sandbox --disk 1g --overlay "$T/shared:/shared" -- \
		sh -c 'touch file /shared/file; stat -f -c %T .; stat -c %C file /shared/file'
	contains "$output" "ext2/ext3*$FILES:s0:c*$FILES:s0:c"
}

@test "a service can start a sandbox, in a scope" {
	systemd-run --quiet --wait -p "StandardOutput=file:$T/result" \
		"$RUNTIME" --systemd-cgroup sandbox --json -- sh -c "$LABEL" || fail "$(<"$T/result")"
	holds ".stdout | startswith(\"$TYPE:s0:c\")" "$(<"$T/result")"
}

@test "Podman's labels are kept, and --privileged is confined" {
	local run=(podman run --rm --runtime "$RUNTIME" --network none)
	tar --create -C "$ROOTFS" . | podman import --quiet - busybox:test
	prints "$TYPE:s0:c5,c6" "${run[@]}" --security-opt label=level:s0:c5,c6 busybox:test sh -c "$LABEL"
	exits 0 "${run[@]}" --privileged busybox:test sh -c "$LABEL"
	contains "$output" "$TYPE:s0:c"
}
