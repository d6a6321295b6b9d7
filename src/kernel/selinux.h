/* Queries of the loaded SELinux policy.  All contexts are raw, that is, not translated. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/* Looks up the policy's contexts for a container's processes and files, and gives them `level`. */
int selinux_container_contexts(struct arena *arena, const char *level, const char **process,
			       const char **files, struct error *err);

/* Returns a context's level, or "": "s0:c1,c2" for "system_u:system_r:container_t:s0:c1,c2". */
const char *selinux_level(const char *context);

/*
 * Returns whether the policy confines a context.  It does not if the type is permissive, or may
 * create files in the host's /etc, as spc_t may.
 */
bool selinux_confines(const char *context);

/* Returns whether SELinux is in enforcing mode. */
bool selinux_is_enforcing(void);

/* Checks that the runtime could start a program in this context, and that it would be confined. */
int selinux_check_enforced(const char *context, struct error *err);

/*
 * Checks that `context` may use `fd` as the standard stream number `stream`; if not, execve() would
 * silently replace it with /dev/null.  A forbidden anonymous pipe is relabelled, and a forbidden
 * file is an error.
 */
int selinux_check_stream(const char *context, int stream, int fd, struct error *err);

/* Sets the context of the directory at `fd`, which may be the descriptor of a detached mount. */
int selinux_label_directory(int fd, const char *context, struct error *err);
