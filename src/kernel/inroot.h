/*
 * Resolves paths inside a container's root filesystem.  No other code may do that.
 *
 * A path is resolved once, to a descriptor, and everything after that acts on the descriptor.
 * Symbolic links are followed as the container will see them, and magic links in /proc not at all.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Calls openat2() with O_CLOEXEC and RESOLVE_* flags.  Returns a descriptor, or -1 with errno set.
 */
int open_resolved(int dir_fd, const char *path, int flags, uint64_t resolve);

/* Opens `path` as though root_fd were "/".  The caller owns the result. */
int inroot_open(int root_fd, const char *path, int flags, struct error *err);

/*
 * Opens `path` with O_PATH as inroot_open() does, first creating whatever is missing, including the
 * target of a dangling symbolic link.  Parents become directories, and the last component gets
 * `mode`, whose type is S_IFDIR or S_IFREG.
 */
int inroot_make(int root_fd, const char *path, mode_t mode, struct error *err);

/* Opens or makes the directory that holds `path`, and points `name` at the last component. */
int inroot_make_parent(int root_fd, const char *path, const char **name, struct error *err);
