/*
 * Notices when overlayfs fails to copy a file up to its tmpfs.
 *
 * Before the first change to a lower file, overlayfs copies all of it.  If the copy does not fit,
 * the call fails with ENOSPC and the partial copy is removed at once, so the tmpfs never stays full
 * for long enough to be seen.  The copy is an unnamed file in the work directory, which inotify
 * reports as "#INODE".  It gets its attributes only once it is complete.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct copyup_watch {
	int fd;                 /* a non-blocking inotify instance */
	uint64_t last_complete; /* the highest inode number of a complete copy */
	uint64_t last_named;    /* the latest temporary name, which is no inode number */
};

/*
 * Watches the overlay whose `workdir` is the directory "work" in `place_fd`.  Creates the inotify
 * instance *fd if it is negative.  Overlays that share an instance must share their tmpfs.  If the
 * user has no inotify instance or watch left, the overlay is not watched.
 */
void copyup_watch_add(int *fd, int place_fd);

/* Reads the waiting events, and returns whether they show a copy that was given up. */
bool copyup_failed(struct copyup_watch *watch);
