/* A program that a keeper has started in the workspace, with the latest of its output. */
#pragma once

#include "base/poll.h"
#include "workspace/internal.h"

enum { BACKLOG_BYTES = 1 << 20 };

#define NO_OFFSET UINT64_MAX

/* The last BACKLOG_BYTES of stdout or stderr.  An offset counts all bytes since the start. */
struct backlog {
	int fd;          /* to read from, or -1 at the end of the stream */
	char *ring;      /* byte N is at N % BACKLOG_BYTES */
	uint64_t total;  /* the offset of the next byte */
	uint64_t needed; /* bytes from here on are not overwritten; or NO_OFFSET */
	uint64_t limit;  /* bytes from here on are dropped; or NO_OFFSET */
	uint64_t mark;   /* see running_mark_output(); or NO_OFFSET */
};

struct running_command {
	struct exec_handle exec;
	int input_fd; /* non-blocking; -1 if stdin is closed */
	bool has_terminal;
	struct backlog streams[2];
	bool overflowed; /* output has been dropped at its limit */
};

#define BACKLOG_INIT                                         \
	{                                                    \
		-1, NULL, 0, NO_OFFSET, NO_OFFSET, NO_OFFSET \
	}
#define RUNNING_INIT                                                                 \
	{                                                                            \
		EXEC_INIT, .input_fd = -1, .streams = { BACKLOG_INIT, BACKLOG_INIT } \
	}

/*
 * Starts a program with the user, directory, variables, terminal and limits of `args`, which the
 * profile completes and caps.  `extra_fd` may be NULL.  The caller enforces the timeout.
 */
int running_start(struct workspace *w, const struct call_args *args, const int *extra_fd,
		  struct running_command *command, struct error *err);

/* Returns the deadline of a command or cell that starts now, or 0. */
int64_t running_deadline(const struct workspace *w, const struct call_args *args);

/* Limits the output from here on, as the call and the profile ask.  NULL lifts the limit. */
void running_limit_output(const struct workspace *w, const struct call_args *args,
			  struct running_command *command);

/* Adds the streams that have room to `polls`, with a callback that reads them. */
void running_poll_output(struct running_command *command, struct poll_set *polls);

/*
 * Sets each stream's mark to the end of what the program has written so far, read or not, and sets
 * `overflowed` if that is past the limit.
 */
void running_mark_output(struct running_command *command);

/* Reads the streams as far as their marks, if there is room.  Returns whether both are reached. */
bool running_read_to_marks(struct running_command *command);

/* Closes the program's stdin.  A terminal gets its end-of-file character instead. */
void running_end_input(struct running_command *command);

/* Reaps the program, which has ended, and gives its result. */
int running_reap(struct running_command *command, struct result *result, struct error *err);

/* Closes the command's descriptors, frees its output, and leaves it as RUNNING_INIT. */
void running_close(struct running_command *command);
