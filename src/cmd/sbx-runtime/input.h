/*
 * A sandbox's standard input, where the caller's is a file.
 *
 * Opening /dev/stdin opens that file anew, with its mode and through the host's own mount.  So the
 * sandbox could not read a private file by that name, and could write to some others.  Such a file
 * is replaced: by a sealed copy in memory, or if it is large or a named pipe, by a pipe.
 */
#pragma once

#include "prepare/runtime.h"

struct input {
	int fd; /* what the sandbox gets in place of stdin, or -1 to give it stdin itself */
	int feeder_pidfd; /* the child process that fills the pipe, or -1 */
};

#define AUTO_INPUT __attribute__((cleanup(input_close)))
#define INPUT_INIT     \
	{              \
		-1, -1 \
	}

/* Prepares a replacement for stdin, if it needs one. */
int input_open(const struct runtime *rt, struct input *input, struct error *err);

/* Closes the replacement.  After a copy in memory, moves stdin to where the sandbox stopped. */
void input_close(struct input *input);
