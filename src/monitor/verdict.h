/* Deciding why a run ended.  This makes no system call: the monitor gathers the facts first. */
#pragma once

#include "protocol/result.h"

/* What the monitor knows when a run's program has ended. */
struct run_facts {
	bool started;            /* the program was about to be executed */
	int status;              /* as wait() gives it, or -1 if it could not be read */
	enum verdict killed_for; /* the limit at which the monitor killed the run, or 0 */
	bool overflowed;         /* it wrote more than its output limit */
	uint64_t oom_kills;      /* in its cgroup, during the run */
	uint64_t old_oom_kills;  /* those of them that are known not to have ended it */
	bool killed_by_command;  /* `kill` or `delete` sent it SIGKILL after an OOM kill */
	int oom_exit_code;       /* as in struct run_limits */
};

/*
 * Sets the result's verdict, exit code and signal, and HIT_MEMORY if there was an OOM kill that did
 * not end the run.
 */
void verdict_decide(const struct run_facts *facts, struct result *result);
