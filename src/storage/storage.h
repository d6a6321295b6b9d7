/*
 * What the stores of snapshots, images and disks have in common.  A store is a private directory.
 * A subdirectory that is in use has a shared flock() on it, so a crash leaves no stale lock.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/*
 * Returns the path of a store: the value of the environment variable `variable`, or the directory
 * `name` in this user's data directory.
 */
const char *storage_path(struct arena *arena, bool rootless, const char *variable,
			 const char *name);

/*
 * Opens a store, creating it if needed, and returns it with the flock() `lock`.  An error names
 * `variable` as the way to choose another directory.
 */
int storage_open(const char *dir, const char *variable, int lock, struct error *err);

/* Opens the directory `path`, and returns it with the flock() `lock`. */
int storage_lock_dir(const char *path, int lock, struct error *err);

/*
 * Creates a directory with a random name that starts with `prefix`, and returns it with a shared
 * lock.  The caller must hold the store's lock, or a sweep could find the directory still unlocked.
 */
int storage_make_dir(struct arena *arena, const char *prefix, const char **path, struct error *err);

/* Appends the names in a directory to `names`.  A missing directory counts as empty. */
int storage_list(struct arena *arena, const char *dir, string_list *names, struct error *err);

/* Removes a directory with all that is in it, whatever its depth and modes. */
int storage_remove_tree(const char *path, struct error *err);
