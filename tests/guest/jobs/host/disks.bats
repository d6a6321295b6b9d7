#!/usr/bin/env bats
# A sandbox's disk on cgroup v2, which also charges the loop device's cache to the sandbox.
# shellcheck disable=SC2016,SC2154

load ../../lib/guest

setup_file() {
	modprobe loop
	"$RUNTIME" doctor # which loads the AppArmor profile
}

@test "disks: a writer of several times the memory limit is stopped only by the quota" {
	exits 0 rt sandbox --json --memory 32m --disk 150m -- sh -c 'cat /dev/zero >big; wc -c <big'
	equal "$stderr" ""
	holds '.verdict == "exited" and (.limits_hit | index("disk") != null)'
	holds '.stdout | tonumber > 145 * 1048576'
}
