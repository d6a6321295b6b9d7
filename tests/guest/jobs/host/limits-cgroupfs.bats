#!/usr/bin/env bats
# Each limit on cgroup v2, with the cgroupfs driver.

export DRIVER=cgroupfs
load ../../lib/guest
load ../../lib/limits

@test "cgroupfs: a hog is killed at the memory limit" {
	check_memory
}

@test "cgroupfs: there is no swap but what is asked for" {
	check_swap
}

@test "cgroupfs: the CPU quota throttles" {
	check_cpu
}

@test "cgroupfs: the cpuset binds" {
	check_cpuset
}

@test "cgroupfs: forks fail at the pids limit" {
	check_pids
}

@test "cgroupfs: writes are held to their rate" {
	check_io
}

@test "cgroupfs: unified keys take effect" {
	check_unified
}

@test "cgroupfs: an exec has a memory limit of its own" {
	check_exec_memory
}
