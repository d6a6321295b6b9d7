/*
 * What all runners share: how they start and how they exit.  A runner is our program that starts a
 * backend (gVisor, QEMU or wasmer), and runs the workload in it.
 */
#pragma once

#include "protocol/runner_spec.h"

/*
 * Exit codes for a workload that did not run: the runner or its backend failed, the program could
 * not be executed, or it was not found.
 */
enum { RUNNER_NO_BACKEND = 125, RUNNER_NOT_EXECUTABLE = 126, RUNNER_NOT_FOUND = 127 };

/*
 * Parses the command line that protocol/runner_spec.h describes, reads `spec` from the descriptor
 * FD, and closes FD.  Adds HOME to the process's environment if that has none.
 */
int runner_load_spec(struct arena *arena, int argc, char **argv, struct runner_spec *spec,
		     struct error *err);

/* Prints the error on stderr, and exits with `status`, one of RUNNER_*. */
_Noreturn void runner_fail(int status, const struct error *err);

/* Exits with the code, or dies by the signal, in the workload's wait() status. */
_Noreturn void runner_exit(int status);
