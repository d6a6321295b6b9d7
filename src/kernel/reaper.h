/*
 * A minimal pid 1, for commands that were not written to be one.  Pid 1 ignores signals that it
 * does not handle and inherits every orphan, so the command runs as its child, as it would in a
 * shell.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Blocks all signals, as reaper_wait() requires. */
void reaper_block_signals(void);

/*
 * Forks, and returns the child's pid, or 0 in the child.  The child leads a new process group,
 * which with `terminal` becomes the foreground group.  The parent is left with all signals blocked,
 * for reaper_wait().
 */
pid_t reaper_start(bool terminal, struct error *err);

/*
 * Starts the command as reaper_start() does, but in a child that shares the caller's memory, which
 * saves 0.3 ms.  The child calls `run` with 0 or the error of its set-up, and `run` must end in
 * execve() or _exit().  The caller is suspended until then, and gets the child's pid.
 */
pid_t reaper_spawn(bool terminal, void (*run)(void *context, int result, struct error *err),
		   void *context, struct error *err);

/*
 * Forwards signals to the command's process group and reaps orphans, until the command ends.
 * Returns the command's wait() status.  The caller must be pid 1, and must exit afterwards.
 *
 * Unless `on_io` is NULL, it is called with `io_fd` at each SIGIO, which O_ASYNC on that descriptor
 * raises.  The signal is then forwarded only if a process sent it.
 */
int reaper_wait(pid_t command, void (*on_io)(int fd), int io_fd);
