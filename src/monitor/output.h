/*
 * The pipes that lead a program's stdout and stderr through the container's monitor process, so
 * that the monitor can enforce the output limit.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Index 0 is stdout and 1 is stderr.  A read_fd is -1 if that stream has no pipe of its own. */
struct output_pipes {
	int read_fds[2];
	int to_fds[2]; /* where the monitor copies each pipe to; not owned */
};

#define OUTPUT_PIPES_INIT              \
	{                              \
		.read_fds = { -1, -1 } \
	}

/*
 * Creates the pipes, and stores their write ends in `write_fds` for the launch.  They lead to the
 * two `capture_fds` or, if that is NULL, to the caller's own stdout and stderr.  Fails for a
 * process that has a terminal, since its output would not pass through them.
 */
int output_open(struct output_pipes *pipes, const int *capture_fds, bool terminal,
		int write_fds[static 2], struct error *err);

/* Returns whether `fd` is a regular file or a named pipe, which has an owner and a mode. */
bool output_is_file(int fd);

/* Does as output_open(), but only for those of stdout and stderr that are files. */
int output_open_for_files(struct output_pipes *pipes, int write_fds[static 2], struct error *err);

/* Closes the read ends, once the monitor has its own copies. */
void output_close(struct output_pipes *pipes);
