/*
 * A trial is one run of a tiny workload in a sandbox.  It is how `doctor` checks an isolation
 * level: process, gvisor, microvm or wasm.
 */
#pragma once

#include "prepare/runtime.h"
#include "sandbox/options.h"

/*
 * Runs the workload at `level` under the profile that `rt` selects, and with `limits` (as in struct
 * sandbox_options).  Returns 0 if the workload ran to its end.  Otherwise the error quotes what the
 * level's backend, such as runsc, wrote to stderr.
 */
int trial_run(const struct runtime *rt, enum isolation level, const char *const limits[LIMIT_KINDS],
	      struct error *err);
