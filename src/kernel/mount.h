/* Mounts as descriptors: made detached, given their attributes, and only then attached. */
#pragma once

#include <linux/mount.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* MOUNT_ATTR_* bits.  Whatever is in neither stays as it is. */
struct mount_attrs {
	uint64_t set, clear;
};

#define MOUNT_READ_ONLY ((struct mount_attrs){ .set = MOUNT_ATTR_RDONLY })
#define MOUNT_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

/* A new filesystem.  `options` holds "name" and "name=value", and ends with NULL, or is NULL. */
int mount_new(const char *type, const char *source, const char *const *options, uint64_t attrs,
	      struct error *err);

/* A copy of the mount at `fd`, to attach as a bind. */
int mount_clone(int fd, bool recursive, struct error *err);

/* Changes the options of the filesystem mounted at `fd`. */
int mount_reconfigure(int fd, const char *const *options, struct error *err);

int mount_set_attrs(int fd, struct mount_attrs attrs, bool recursive, struct error *err);

/* `propagation` is MS_PRIVATE or the like, with or without MS_REC. */
int mount_set_propagation(int fd, uint32_t propagation, struct error *err);

int mount_set_idmap(int tree_fd, int userns_fd, bool recursive, struct error *err);

/* Afterwards tree_fd refers to the attached mount. */
int mount_attach(int tree_fd, int target_fd, struct error *err);

/* Lazily unmounts what is at `path`, following no link at the end. */
int mount_detach(const char *path, struct error *err);

/* Makes root_fd the root and the working directory, and lets go of the old root. */
int mount_pivot(int root_fd, struct error *err);

/* The id of the mount that `path` is on, or 0.  The path "" is dir_fd itself. */
uint64_t mount_id(int dir_fd, const char *path);

/* The *_MAGIC number of the filesystem that `fd` is on, or 0. */
long mount_magic(int fd);
