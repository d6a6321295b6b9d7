/* The descriptors that a process inherits and passes on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The descriptors that a program can be given: the three standard streams, and one more. */
enum { PROGRAM_EXTRA_FD = 3, PROGRAM_FDS = 4 };

/* Opens /dev/null on each closed standard stream, so that no later open() gets that number. */
int fds_open_closed_streams(struct error *err);

/* Points an open standard stream at /dev/null, so that whoever reads the old one sees its end. */
int fds_open_null(int stream_fd, struct error *err);

/* Creates a pipe whose ends are closed on execve(). */
int fds_open_pipe(int *read_fd, int *write_fd, struct error *err);

/* Checks that `count` descriptors after the standard streams are open. */
int fds_check_preserved(int count, struct error *err);

/*
 * Prepares the standard streams for a container: refuses a directory, and sets pipes to mode 0666
 * so that the container's user can reopen them, as through /dev/stdout.
 */
int fds_prepare_streams(struct error *err);

/* Closes every descriptor from `first` up, except those in `keep`, which may hold negative ones. */
int fds_close_from(int first, const int *keep, size_t count, struct error *err);

/* Returns whether the caller's stdout and stderr are the same file, as after 2>&1. */
bool fds_stdout_is_stderr(void);
