/* Standing in for a process that runs in the foreground: its signals, terminal and exit status. */
#pragma once

#include "base/error.h"

/* Call it before making anything, so that no signal ends us with a container half made. */
void relay_hold_signals(void);

/*
 * Passes signals on to a child, and joins our streams to its terminal unless console_fd is
 * negative.  Returns its status as a shell shows it.
 */
int relay_wait(int pidfd, int console_fd, struct error *err);

/* Gives a terminal the size of ours, if we have one. */
void relay_copy_size(int console_fd);
