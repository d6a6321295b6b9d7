#!/usr/bin/env bats
# Each limit on cgroup v2, with the systemd driver.

export DRIVER=systemd
load ../../lib/guest
load ../../lib/limits

@test "systemd: a hog is killed at the memory limit" {
	check_memory
}

@test "systemd: there is no swap but what is asked for" {
	check_swap
}

@test "systemd: the CPU quota throttles" {
	check_cpu
}

@test "systemd: the cpuset binds" {
	check_cpuset
}

@test "systemd: forks fail at the pids limit" {
	check_pids
}

@test "systemd: writes are held to their rate" {
	check_io
}

@test "systemd: unified keys take effect" {
	check_unified
}

@test "systemd: an exec has a memory limit of its own" {
	check_exec_memory
}
