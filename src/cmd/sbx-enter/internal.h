/*
 * Declarations shared by the files of sbx-enter.
 *
 * gVisor has no cgroups, and older releases have no subreapers either.  So the processes of one
 * supervised exec are recognised by a mark: a value of RLIMIT_RSS, which limits nothing, and which
 * every child process inherits.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* mark.c */

/* Gives the caller `mark`, and a seccomp filter that keeps the mark and protects pid 1. */
int mark_set(uint64_t mark, struct error *err);

/* Returns the mark of a process, or 0 if there is no such process. */
uint64_t mark_of(pid_t pid);

/* Sends a signal to every process with `mark`.  Repeats SIGKILL until none is left. */
int mark_signal(uint64_t mark, int signal, struct error *err);

/* idle.c */

/*
 * Acts as the init of a workspace.  Takes each struct enter_command from `commands_fd`, and serves
 * the link that comes with it.  Returns only if it fails.
 */
int idle_serve(int commands_fd, struct error *err);
