#!/usr/bin/env bats

load ../../lib/guest

@test "doctor: finds cgroup v2, systemd and AppArmor, and no SELinux or backend of a stronger level" {
	exits 0 rt doctor --json
	holds '[.checks[] | select(.enforced | not) | .name] - ["speculation"]
		== ["selinux", "gvisor", "microvm", "wasm"]'
	holds '.checks[] | select(.name == "memory-limit") | .detail == "through cgroup v2"'
	exits 0 rt features
	holds '.linux.cgroup | .v2 and .systemd and .systemdUser'
}
