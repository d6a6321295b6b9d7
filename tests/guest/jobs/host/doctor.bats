#!/usr/bin/env bats

load ../../lib/guest

@test "doctor: finds cgroup v2, systemd, AppArmor and gVisor, and no SELinux, prepared VM or wasmer" {
	exits 0 rt doctor --json
	holds '[.checks[] | select(.enforced | not) | .name] - ["speculation"]
		== ["selinux", "microvm", "wasm"]'
	holds '.checks[] | select(.name == "memory-limit") | .detail == "through cgroup v2"'
	exits 0 rt features
	holds '.linux.cgroup | .v2 and .systemd and .systemdUser'
}
