/* What the loaded SELinux policy has for containers.  Contexts are raw throughout. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/* The policy's contexts for a container's processes and its files, at `level`. */
int selinux_container_contexts(struct arena *arena, const char *level, const char **process,
			       const char **files, struct error *err);

/* "s0:c1,c2" of "system_u:system_r:container_t:s0:c1,c2", or "". */
const char *selinux_level(const char *context);

/* False for a context that is permissive, or may write to the host's /etc, as spc_t may. */
bool selinux_confines(const char *context);

bool selinux_is_enforcing(void);

/* Checks that the runtime could start a program in this context, and that it would be confined. */
int selinux_check_enforced(const char *context, struct error *err);

/*
 * execve() swaps a stream that the new context may not use for the null device.  So if `fd`, the
 * future `stream`, is such a one, this relabels it if it is a pipe, and else fails.
 */
int selinux_check_stream(const char *context, int stream, int fd, struct error *err);

/* Labels the directory that `fd`, which may be a mount's, is open on. */
int selinux_label_directory(int fd, const char *context, struct error *err);
