/*
 * Named copies of a sandbox's writable directories.
 *
 * A name is a link to a folder that never changes, so saving is one rename, and a run that uses a
 * snapshot holds a shared lock on that folder.  A folder with neither link nor lock is swept away.
 */
#pragma once

#include "base/error.h"
#include "json/schema.h"

/* One of the directories: its path in a sandbox, and a descriptor of it. */
struct snapshot_part {
	const char *path;
	int fd;
};

struct snapshot {
	const char *name;
	uint32_t version;
	const char *created;
	uint64_t bytes;
};

typedef LIST(struct snapshot) snapshots;

/* $SBX_SNAPSHOT_DIR, or the default for this user. */
const char *snapshot_dir(struct arena *arena, bool rootless);

/* Fails unless a snapshot could be saved under that name. */
int snapshot_check(const char *dir, const char *name, struct error *err);

/* Returns a descriptor that keeps it in place.  Its parts are at their paths below *folder. */
int snapshot_hold(struct arena *arena, const char *dir, const char *name, const char **folder,
		  struct error *err);

/* Nothing may be writing to the parts.  An older snapshot of that name is replaced. */
int snapshot_save(struct arena *arena, const char *dir, const char *name,
		  const struct snapshot_part *parts, size_t count, struct error *err);

int snapshot_list(struct arena *arena, const char *dir, snapshots *list, struct error *err);
int snapshot_remove(struct arena *arena, const char *dir, const char *name, struct error *err);

/* Removes the folders with neither link nor lock, unless `dry`, and lists their paths. */
int snapshot_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		   struct error *err);
