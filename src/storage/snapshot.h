/*
 * Snapshots: named copies of a sandbox's writable directories, kept in the store directory `dir`.
 *
 * A snapshot's name is a symbolic link to a data directory that never changes, so replacing a
 * snapshot is one rename().  A run that uses a snapshot holds a shared flock() on the data
 * directory.  A data directory with neither link nor lock is unused, and snapshot_sweep() removes
 * it.
 */
#pragma once

#include "base/error.h"
#include "json/schema.h"

/* A directory to save: its absolute path in the sandbox, and an open descriptor of it. */
struct snapshot_part {
	const char *path;
	int fd;
};

struct snapshot {
	const char *name;
	uint32_t version;
	const char *created;
	uint64_t bytes;
	uint64_t largest; /* the bytes of the largest file, or 0 if that was not recorded */
};

typedef LIST(struct snapshot) snapshots;

/* Returns the path of the store: $SBX_SNAPSHOT_DIR, or the default for this user. */
const char *snapshot_dir(struct arena *arena, bool rootless);

/* Checks that `name` is valid and that the store can be opened, creating the store if needed. */
int snapshot_check(const char *dir, const char *name, struct error *err);

/*
 * Locks a snapshot's files against removal, and returns the descriptor that holds the lock.  Each
 * saved part is at its sandbox path below *data_dir.
 */
int snapshot_lock(struct arena *arena, const char *dir, const char *name, const char **data_dir,
		  struct error *err);

/* Reads the description of the snapshot in `data_dir`.  Leaves its name unchanged. */
int snapshot_describe(struct arena *arena, const char *data_dir, struct snapshot *snapshot,
		      struct error *err);

/*
 * Saves copies of `parts` as a snapshot, replacing any older one of that name.  No process may be
 * writing to the parts.
 */
int snapshot_save(struct arena *arena, const char *dir, const char *name,
		  const struct snapshot_part *parts, size_t count, struct error *err);

/* Appends the snapshots to `list`, sorted by name.  Skips unreadable ones with a warning. */
int snapshot_list(struct arena *arena, const char *dir, snapshots *list, struct error *err);

/* Removes a snapshot's name, and its files too unless a run is using them. */
int snapshot_remove(struct arena *arena, const char *dir, const char *name, struct error *err);

/* Removes the unused data directories, unless `dry`, and appends their paths to `swept`. */
int snapshot_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		   struct error *err);
