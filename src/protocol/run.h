/*
 * What a container's monitor, the process that enforces its limits, is sent about a run.  A run is
 * one execution with limits and a result of its own: a container's program, an exec, or the request
 * that a warm sandbox answers.
 */
#pragma once

#include "json/schema.h"

/* In each member, 0 means no limit. */
struct run_limits {
	uint64_t timeout_ms;  /* of wall-clock time, from the start */
	uint64_t cpu_time_ms; /* of all its processes together */
	uint64_t memory;      /* in bytes */
	uint64_t output;      /* in bytes, on each of stdout and stderr */
	/* The exit code, besides 137, that the memory limit can cause.  An exec has none. */
	int oom_exit_code;
};

/* The body of MESSAGE_EXEC, which is the first message on an exec's connection. */
struct exec_announcement {
	const char *cgroup_name; /* of the cgroup that it is about to get, below the container's */
	bool own_memory;         /* that cgroup has the memory controller */
	struct run_limits limits;
	bool supervised; /* its parent enforces limits too, so it is killed if that parent dies */
};

/* The body of MESSAGE_BEGIN.  The sender takes the readings, as the monitor may wake up late. */
struct run_beginning {
	uint64_t timeout_ms, cpu_time_ms; /* as in struct run_limits */
	int64_t now_us;                   /* from clock_now_us() */
	uint64_t cpu_used_us; /* by the container so far, which does not count for this run */
};

extern const struct schema exec_announcement_schema, run_beginning_schema;
