/* Access to /proc through a descriptor that a container's mounts cannot cover. */
#pragma once

#include "base/error.h"

/*
 * Returns a descriptor of a proc filesystem, for the caller to close.  Call it before entering any
 * namespace.
 */
int procfs_open(struct error *err);

/*
 * Returns the caller's /proc if its sysctls are writable, and otherwise what procfs_open() does.
 * This saves 0.15 ms, but is only for a launch in which nobody untrusted can change a mount.
 */
int procfs_open_own(struct error *err);

/* Writes to `path`, such as "self/oom_score_adj", crossing no mount and no magic link. */
int procfs_write(int proc_fd, const char *path, const char *text, struct error *err);
