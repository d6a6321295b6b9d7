/* Settings of a process that its program inherits: limits, priorities and placement. */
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

/* The kernel's struct sched_attr, which libc and the kernel's headers both claim. */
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

/* Only raises the hard limit, which a user namespace cannot; a low one would starve set-up. */
int tuning_raise_hard_limit(const struct tuning_rlimit *limit, struct error *err);
int tuning_set_rlimit(const struct tuning_rlimit *limit, struct error *err);

int tuning_set_scheduler(const struct tuning_scheduler *scheduler, struct error *err);
int tuning_set_io_priority(int io_class, int level, struct error *err);
int tuning_set_affinity(const cpu_set_t *cpus, struct error *err);
int tuning_set_memory_policy(const struct tuning_memory_policy *policy, struct error *err);

/* Leaves the caller's session keyring for an empty one. */
int tuning_new_keyring(struct error *err);
