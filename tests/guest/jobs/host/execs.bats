#!/usr/bin/env bats
# The monitor on cgroup v2 alone, where an exec's memory limit moves init into a leaf.
# shellcheck disable=SC2154

load ../../lib/guest

only_init() {
	[[ $(rt ps --format json c) != *,* ]]
}

@test "execs: one dies at its own limits, and the container's still hold for it" {
	start
	exits 137 rt exec --memory 32m c sh -c 'sleep 2000 & probe hog 100; wait'
	eventually only_init
	exits 137 rt exec --timeout 1 c sh -c 'setsid sleep 2000 & sleep 2000'
	eventually only_init
	prints ok rt exec c probe hog 60
	rt update --memory 48m c
	exits 137 rt exec c probe hog 100
	rt delete --force c
	exits 0 rt report c
	holds '.execs_ended == {timeout: 1, memory_limit: 1} and .usage.peak_memory_bytes > 60000000'
}

@test "execs: a sandbox's verdict comes from cgroup v2's own counters" {
	exits 0 rt sandbox --json --rootfs "$ROOTFS" --memory 32m --pids 8 sh -c 'probe fork 20; probe hog 100'
	holds '.verdict == "memory_limit" and .limits_hit == ["pids"]'
}
