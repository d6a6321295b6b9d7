/* How the caller of create, run or exec is connected to the new process, and what it gets back. */
#pragma once

#include "protocol/result.h"

struct attachment {
	/* runc's options of the same names.  Each may be NULL. */
	const char *console_socket, *pidfd_socket, *pid_file;
	bool detach; /* the caller will not wait for the process, which outlives it */
	/*
	 * The caller's signals are blocked from the start, and sent on to the process while the
	 * caller waits for it.  So no signal can end the caller with a container half made.
	 */
	bool relay_signals;
	/* The monitor copies stdout and stderr where they are files, so the program gets pipes. */
	bool pipes_files;

	/* Replacements for the caller's streams.  Each may be NULL, and the caller closes them. */
	const int *input_fd;
	const int *capture_fds; /* two files, into which the monitor copies stdout and stderr */
	const int *output_fds;  /* stdout and stderr themselves, which nothing copies or limits */
	const int *extra_fd;    /* becomes descriptor 3, and cannot go with preserved descriptors */
	bool repeats;           /* extra_fd is a channel for MESSAGE_RUN: see launch/repeat.c */
};

/* How a process that ran in the foreground has ended. */
struct outcome {
	int status;           /* as a shell shows it */
	struct result result; /* left as it was if no monitor was asked for one */
};
