/*
 * Copies a directory tree of any depth, with a fixed number of descriptors.
 *
 * The copy keeps holes, hard links, symbolic links, special files, modes and times.  It keeps no
 * ACLs, and other extended attributes only if asked.  The source may be hostile and changing:
 * symbolic links are never followed, and the walk fails rather than leave the tree.  The
 * destination must be an empty directory that no other process changes.  A failure leaves a partial
 * copy there.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

/* The disk space of regular files, in bytes. */
struct copytree_sizes {
	uint64_t total, largest;
};

struct copytree_options {
	bool drop_owners;    /* the copies belong to the caller, which needs no privilege */
	bool drop_set_id;    /* clear the set-user-ID and set-group-ID bits */
	bool one_filesystem; /* a mounted directory is copied as an empty one, a mounted file not */
	bool links; /* make a hard link to each file, and no copy; a mount point is then EXDEV */
	bool top_metadata; /* the destination itself gets the source's owner, mode and times */
	struct copytree_sizes *sizes; /* if not NULL, the copied files are added to it */
	bool overlay_marks;   /* keep the attributes that make a directory opaque or redirected */
	bool overlay_origins; /* keep overlayfs's references to lower files too */
	bool attributes;      /* keep file capabilities, and user.* attributes */
	uint32_t first_id; /* subtracted from each owner and group, to undo a container's id map */
	/* If not NULL, returns whether to leave an entry out.  `depth` is 1 in the top. */
	bool (*skips)(const void *context, const char *name, size_t depth, const struct stat *st);
	const void *context;
};

/*
 * Copies the contents of the directory `from_fd` into `to_fd`.  Either may be O_PATH.  A file whose
 * owner has no id in the caller's user namespace becomes the caller's.
 */
int copytree_with(int from_fd, int to_fd, const struct copytree_options *options,
		  struct error *err);

/* Calls copytree_with() with no option set. */
int copytree(int from_fd, int to_fd, struct error *err);
