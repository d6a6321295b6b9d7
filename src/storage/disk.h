/*
 * Disks: space on the host's disk for a sandbox's files, which is thrown away with the sandbox.
 *
 * A disk with a quota is an ext4 filesystem on a loop device, in a sparse file that has no name.
 * The kernel removes all three when the last descriptor and mount are gone, even after a crash.
 * A disk without a quota is a plain directory, which disk_sweep() removes after a crash.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

struct disk {
	int mount_fd;     /* a detached mount of the disk, or -1 */
	int lock_fd;      /* keeps the directory from disk_sweep(), or -1 */
	const char *path; /* the directory, or NULL for a filesystem */
};

#define DISK_INIT      \
	{              \
		-1, -1 \
	}

/* Returns the directory for disks: $SBX_DISK_DIR, or the default for this user. */
const char *disk_dir(struct arena *arena, bool rootless);

/*
 * Creates a filesystem with room for `bytes` of data, and for at least `inodes` files, or if that
 * is 0, for as many as can have data.  Needs root.  An empty filesystem of each size is kept in
 * `cache_dir`, to be copied.  With `direct_io`, the loop device's file bypasses the page cache.
 */
int disk_create(struct arena *arena, const char *dir, const char *cache_dir, uint64_t bytes,
		uint64_t inodes, bool direct_io, struct disk *disk, struct error *err);

/* Creates a disk that has no quota.  Only `with_mount`, which needs root, gives it a mount_fd. */
int disk_create_unlimited(struct arena *arena, const char *dir, bool with_mount, struct disk *disk,
			  struct error *err);

/* Creates an empty file with no name among the disks, and returns its descriptor. */
int disk_create_file(const char *dir, struct error *err);

/* Closes a disk, if it is open, and deletes its files. */
void disk_close(struct disk *disk);

/* Removes the unused directories, unless `dry`, and appends their paths to `swept`. */
int disk_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
	       struct error *err);
