/*
 * Snapshots: named copies of what a sandbox has written, kept in the store directory `dir`.
 *
 * A snapshot's name is a symbolic link to a data directory that never changes, so replacing a
 * snapshot is one rename().  A data directory has snapshot.json, and a directory for each part.
 *
 * In format 1, the parts are whole copies.  In format 2, they are overlayfs layers on top of the
 * `parents`, which are other data directories, and of the `image`.  A snapshot with neither is
 * written in format 1.
 *
 * A run that uses a snapshot holds a shared flock() on its data directory.  A data directory is in
 * use if it has a link or a lock, or is a parent of one that has.  snapshot_sweep() removes the
 * rest.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "json/schema.h"

/* How the names of the runtime's own files in a root start.  No snapshot has those. */
#define SNAPSHOT_OWN_PREFIX ".sbx"

/* The one part of a snapshot that has an image. */
#define SNAPSHOT_ROOT "/root"

struct snapshot {
	const char *name;
	uint32_t version;
	const char *created;
	uint64_t bytes;       /* with those of its parents */
	uint64_t largest;     /* the bytes of the largest file, or 0 if that was not recorded */
	string_list parents;  /* the nearest first */
	const char *image;    /* the id of its image, or NULL */
	bool has_image_files; /* it was copied from a whole root, and needs no layer of the image */

	const char *store, *data_dir; /* from snapshot_lock(): a real path, and a name in it */
};

/* A directory to save: SNAPSHOT_ROOT or its path in the sandbox, and an open descriptor of it. */
struct snapshot_part {
	const char *path;
	int fd;
	LIST(ino_t) mount_points; /* the inodes of empty files to leave out */
};

/* What to save.  With a parent or an image, the parts are usually overlays' upper directories. */
struct snapshot_source {
	LIST(struct snapshot_part) parts;
	const struct snapshot *parent; /* locked by the caller; or NULL */
	const char *image;             /* as in struct snapshot.  The rest applies only with it. */
	bool has_image_files;
	int image_fd;      /* from image_lock() */
	uint32_t first_id; /* the host's id of the sandbox's root, or 0 to keep no owners */
};

typedef LIST(struct snapshot) snapshots;

/* Returns the path of the store: $SBX_SNAPSHOT_DIR, or the default for this user. */
const char *snapshot_dir(struct arena *arena, bool rootless);

/* Checks that `name` is valid and that the store can be opened, creating the store if needed. */
int snapshot_check(const char *dir, const char *name, struct error *err);

/* Reads a snapshot, and returns a descriptor that keeps its files in the store. */
int snapshot_lock(struct arena *arena, const char *dir, const char *name, struct snapshot *snapshot,
		  struct error *err);

/* Does the same for a data directory that some process has locked, by its name. */
int snapshot_lock_data(struct arena *arena, const char *dir, const char *data_dir,
		       struct snapshot *snapshot, struct error *err);

/* Returns the layers of one part of a locked snapshot, the topmost first, relative to the store. */
string_list snapshot_layers(struct arena *arena, const struct snapshot *snapshot, const char *part);

/* Returns false if the snapshot has so many layers that the next one must be a whole copy. */
bool snapshot_can_be_parent(const struct snapshot *snapshot);

/* Saves a snapshot, replacing any older one of that name.  No process may write to the parts. */
int snapshot_save(struct arena *arena, const char *dir, const char *name,
		  const struct snapshot_source *source, struct error *err);

/*
 * The first step of snapshot_save(): creates an empty data directory, which lasts while it is
 * locked.  Returns a descriptor that has the lock, and stores the directory's path.
 */
int snapshot_reserve(struct arena *arena, const char *dir, const char **path, struct error *err);

/* The second step: copies the parts.  snapshot_lock_data() can then use the directory. */
int snapshot_fill(struct arena *arena, const char *path, int data_fd,
		  const struct snapshot_source *source, struct error *err);

/* The last step: syncs the directory, and gives it its name. */
int snapshot_name(const char *dir, const char *name, const char *path, int data_fd,
		  struct error *err);

/* Calls snapshot_sweep() if the store exists, and logs a failure as a warning. */
void snapshot_tidy(struct arena *arena, const char *dir);

/* Appends the snapshots to `list`, sorted by name.  Skips unreadable ones with a warning. */
int snapshot_list(struct arena *arena, const char *dir, snapshots *list, struct error *err);

/* Removes a snapshot's name, and its files too unless a run is using them. */
int snapshot_remove(struct arena *arena, const char *dir, const char *name, struct error *err);

/* Removes the unused data directories, unless `dry`, and appends their paths to `swept`. */
int snapshot_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		   struct error *err);
