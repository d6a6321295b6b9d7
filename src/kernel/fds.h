/* The descriptors that a process inherits and passes on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Opens the null device on closed standard streams, so that no file of ours lands there. */
int fds_fill_streams(struct error *err);

/* Checks that `count` descriptors after the standard streams are open. */
int fds_check_preserved(int count, struct error *err);

/* Readies the standard streams for a container, whose user may reopen them as /dev/stdout. */
int fds_share_streams(struct error *err);

/* Closes every descriptor from `first` up, but those in `keep`, where negative ones are skipped. */
int fds_close_from(int first, const int *keep, size_t count, struct error *err);

/* Whether our stdout and stderr are one file, as after 2>&1. */
bool fds_outputs_are_one(void);
