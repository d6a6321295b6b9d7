/*
 * A pid 1 for commands that were not written to be one.  Pid 1 ignores signals that it does not
 * handle and inherits every orphan, so the command runs as its child, as it would in a shell.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Like fork().  The child leads a process group, which gets the terminal if there is one. */
pid_t reaper_start(bool terminal, struct error *err);

/*
 * Passes signals on and reaps orphans.  Returns the command's status as wait() gives it.
 *
 * SIGURG from the command itself counts as its exit with 0, which a pool's answer then need not
 * wait for.  The caller's own exit kills it, so it gains nothing that _exit(0) would not give it.
 */
int reaper_wait(pid_t command);
