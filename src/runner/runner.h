/* What the runners of all isolation levels share: how they start and how they exit. */
#pragma once

#include "protocol/runner_spec.h"

enum { RUNNER_NO_BACKEND = 125, RUNNER_NOT_EXECUTABLE = 126, RUNNER_NOT_FOUND = 127 };

/* Closes FD.  The process gets HOME if it has none. */
int runner_load_spec(struct arena *arena, int argc, char **argv, struct runner_spec *job,
		     struct error *err);

/* Says why on stderr, and exits with one of JOB_*. */
_Noreturn void runner_fail(int status, const struct error *err);

/* Ends the runner as the workload ended.  `status` is as wait() gives it. */
_Noreturn void runner_exit(int status);
