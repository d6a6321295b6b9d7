/*
 * Wrappers of the descriptor-based mount API.  A mount is created detached, given its attributes,
 * and only then attached.
 */
#pragma once

#include <linux/mount.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* MOUNT_ATTR_* bits to set and to clear.  Other bits stay as they are. */
struct mount_attrs {
	uint64_t set, clear;
	uint64_t clear_unlocked; /* cleared too, but for those that a user namespace has locked */
};

#define MOUNT_READ_ONLY ((struct mount_attrs){ .set = MOUNT_ATTR_RDONLY })
#define MOUNT_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

/*
 * Creates a filesystem and returns a descriptor of its detached mount.  `options` is NULL, or a
 * NULL-terminated array of "name" and "name=value".  `attrs` holds MOUNT_ATTR_* bits.
 */
int mount_new(const char *type, const char *source, const char *const *options, uint64_t attrs,
	      struct error *err);

/* Returns a descriptor of a detached bind mount of the file or directory at `fd`. */
int mount_clone(int fd, bool recursive, struct error *err);

/* Changes the options of the filesystem mounted at `fd`. */
int mount_reconfigure(int fd, const char *const *options, struct error *err);

/* Changes the attributes of a mount, and with `recursive` those of the mounts below it. */
int mount_set_attrs(int fd, struct mount_attrs attrs, bool recursive, struct error *err);

/* Sets a mount's propagation: MS_PRIVATE or the like, with or without MS_REC. 0 does nothing. */
int mount_set_propagation(int fd, uint32_t propagation, struct error *err);

/* Makes a detached mount idmapped, with the maps of the user namespace `userns_fd`. */
int mount_set_idmap(int tree_fd, int userns_fd, bool recursive, struct error *err);

/* Attaches a detached mount on `target_fd`.  Afterwards `tree_fd` refers to the attached mount. */
int mount_attach(int tree_fd, int target_fd, struct error *err);

/* Lazily unmounts the mount at `path`, whose last component must not be a symbolic link. */
int mount_detach(const char *path, struct error *err);

/* Makes `root_fd` the root and the working directory, and unmounts the old root. */
int mount_pivot(int root_fd, struct error *err);

/*
 * Returns the id of the mount that `path` is on, or 0 on failure.  The path "" means `dir_fd`
 * itself.
 */
uint64_t mount_id(int dir_fd, const char *path);

/* Returns the *_MAGIC number of the filesystem that `fd` is on, or 0 on failure. */
long mount_magic(int fd);
