#include "kernel/copyup.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <unistd.h>

/* As many reads as empty a full queue of the default length.  The workload may be refilling it. */
enum { BUFFER_BYTES = 8192, MAX_READS = 64 };

void copyup_watch_add(int *fd, int place_fd)
{
	char path[48];

	if (*fd < 0)
		*fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	snprintf(path, sizeof path, "/proc/self/fd/%d/work/work", place_fd);
	inotify_add_watch(*fd, path, IN_CREATE | IN_ATTRIB | IN_CLOSE_WRITE);
}

/*
 * A tmpfs numbers its inodes upwards, so the highest number can replace a list of complete copies.
 * The price is that a failure is missed if a later copy completes first.
 */
static bool shows_failure(struct copyup_watch *watch, const struct inotify_event *event)
{
	if (event->mask & IN_Q_OVERFLOW)
		watch->last_complete = UINT64_MAX; /* any copy may have completed unseen */
	if (!event->len || event->name[0] != '#' || event->mask & IN_ISDIR)
		return false;

	uint64_t name = strtoull(event->name + 1, NULL, 16);
	uint64_t inode = strtoull(event->name + 1, NULL, 10);
	if (event->mask & IN_CREATE)
		watch->last_named = name;
	if (name == watch->last_named)
		return false;
	if (event->mask & IN_ATTRIB)
		watch->last_complete = MAX(watch->last_complete, inode);
	return event->mask & IN_CLOSE_WRITE && inode > watch->last_complete;
}

bool copyup_failed(struct copyup_watch *watch)
{
	_Alignas(struct inotify_event) char buffer[BUFFER_BYTES];
	bool failed = false;
	ssize_t size;

	for (int i = 0; i < MAX_READS && (size = read(watch->fd, buffer, sizeof buffer)) > 0; i++) {
		for (const char *at = buffer; at < buffer + size;) {
			const struct inotify_event *event = (const void *)at;

			failed |= shows_failure(watch, event);
			at += sizeof *event + event->len;
		}
	}
	return failed;
}
