/* Keeping a sandbox from writing to the file that is its standard input. */
#pragma once

#include "prepare/runtime.h"

/*
 * If stdin is a file that the sandbox's user could change, sets *input_fd to a pipe that a child
 * process fills from it.  Otherwise it leaves *input_fd as it is.
 */
int input_protect(const struct runtime *rt, int *input_fd, struct error *err);
