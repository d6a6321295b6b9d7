#!/usr/bin/env bats
# Workspaces on cgroup v2 under systemd and AppArmor, where init leaves the container's cgroup.
# shellcheck disable=SC2016,SC2154

load ../../lib/guest

works_within_its_limits() {
	"$@" workspace start w --rootfs "$ROOTFS" --memory 64m
	"$@" workspace cp - w:file <<<kept
	"$@" workspace exec w sh -c 'sleep 2000 &'
	exits 0 "$@" workspace exec w --json probe hog 100
	holds '.verdict == "memory_limit" and .container_limit'
	exits 124 "$@" workspace exec w --timeout 1 sh -c 'setsid sleep 2001 & sleep 2001'
	"$@" workspace pause w
	"$@" workspace resume w
	prints "kept 1" "$@" workspace exec w sh -c 'cat file; ps | grep -c "[s]leep 200"'
	lacks "$(<"/proc/$(pgrep -x sbx-init)/cgroup")" sandbox-
	exits 0 "$@" workspace exec w cat /proc/self/attr/current
	contains "$output" "sbx-default"
	"$@" workspace stop w
	exits 1 pgrep 'sbx-(init|workspace|call)'
}

@test "workspaces: commands have their own limits, and init is under no memory limit" {
	works_within_its_limits rt
}

@test "workspaces: the same for a user who has logged in" {
	log_in
	works_within_its_limits as_user "$RUNTIME"
}
