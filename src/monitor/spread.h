/*
 * Moves a pinned sandbox away from a CPU that it has to share while another CPU is idle.  A sandbox
 * is pinned so that its programs count the right number of CPUs, which keeps the kernel's own load
 * balancing from moving it.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* What happened during one interval.  All times are in milliseconds. */
struct spread_sample {
	int64_t length_ms;
	int64_t used_ms;              /* the sandbox's CPU time */
	int64_t idle_ms[CPU_SETSIZE]; /* of each CPU */
};

/*
 * Replaces the busiest of `cpus` by the idlest other CPU in `allowed`, if the sandbox was competing
 * with other processes and that CPU was mostly idle.  Returns whether it did.
 */
bool spread_choose(const struct spread_sample *sample, const cpu_set_t *allowed, cpu_set_t *cpus);
