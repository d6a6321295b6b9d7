/* A handle on /proc that no mount of a container's can cover. */
#pragma once

#include "base/error.h"

/* Call it before entering any namespace.  The caller owns the result. */
int procfs_open(struct error *err);

/* Writes to `path`, such as "self/oom_score_adj", crossing no mount and no magic link. */
int procfs_write(int proc_fd, const char *path, const char *text, struct error *err);
