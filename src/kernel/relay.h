/* Standing in for a process that runs in the foreground: its signals, terminal and exit status. */
#pragma once

#include "base/error.h"

/* Call it before making anything, so that no signal ends us with a container half made. */
void relay_hold_signals(void);
void relay_release_signals(void);

/*
 * Passes signals on to a child, and joins our streams to its terminal unless console_fd is
 * negative.  Kills it if the process behind monitor_fd ends first.  Returns its wait() status.
 */
int relay_wait(int pidfd, int console_fd, int monitor_fd, struct error *err);

/* Gives a terminal the size of ours, if we have one. */
void relay_copy_size(int console_fd);
