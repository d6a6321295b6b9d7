/*
 * Settings of the calling process that survive execve(): limits, priorities, CPUs and memory nodes.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

#include "base/error.h"

struct tuning_rlimit {
	const char *name;
	int resource;
	struct rlimit value;
};

/* The kernel's struct sched_attr, redeclared because libc's and the kernel's headers clash. */
struct tuning_scheduler {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
	uint32_t util_min, util_max;
};

struct tuning_memory_policy {
	int mode; /* MPOL_* with its MPOL_F_* flags */
	cpu_set_t nodes;
};

/*
 * Raises the hard limit to that of `limit` if it is lower, and changes nothing else.  Call it
 * before entering a user namespace, where a hard limit cannot be raised.  tuning_set_rlimit() comes
 * later, since a low limit could make set-up fail.
 */
int tuning_raise_hard_limit(const struct tuning_rlimit *limit, struct error *err);

/* Sets the soft and the hard limit. */
int tuning_set_rlimit(const struct tuning_rlimit *limit, struct error *err);

/* Sets the scheduling policy and its parameters with sched_setattr(). */
int tuning_set_scheduler(const struct tuning_scheduler *scheduler, struct error *err);

/* Sets the I/O scheduling class, and the level within it, with ioprio_set(). */
int tuning_set_io_priority(int io_class, int level, struct error *err);

/* Restricts the caller to `cpus`. */
int tuning_set_affinity(const cpu_set_t *cpus, struct error *err);

/* Sets the NUMA memory policy with set_mempolicy(). */
int tuning_set_memory_policy(const struct tuning_memory_policy *policy, struct error *err);

/* Replaces the caller's session keyring with an empty one, if the kernel has keyrings. */
int tuning_new_keyring(struct error *err);

/* Lets the caller run on every CPU of its cpuset, whatever affinity it has inherited. */
int tuning_reset_affinity(struct error *err);

/*
 * Gives default values to the inherited settings that were chosen for another program, such as an
 * engine: memory policy, personality, timer slack, the transparent huge page flag, and
 * SECBIT_NO_SETUID_FIXUP.  A setting stays if the kernel lacks it or forbids the change.
 */
int tuning_reset_inherited(struct error *err);

/*
 * Gives up any inherited priority over ordinary processes: a real-time CPU or I/O class, a negative
 * nice value, and the rlimits that would allow either.  A lowered priority stays.
 */
int tuning_drop_priority(struct error *err);
