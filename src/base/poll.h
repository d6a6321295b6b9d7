/* Waiting for descriptors.  A deadline is a time of clock_now_ms(), or 0 to wait without limit. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/*
 * Calls poll() until a descriptor is ready or the deadline passes, retrying after a signal or a
 * shortage of memory.  Returns how many are ready, 0 at the deadline, or -1 with errno set.
 */
int poll_until(struct pollfd *fds, size_t count, int64_t deadline_ms);

/* Waits until `fd` is readable or hung up.  Returns false if the deadline passes first. */
bool poll_readable(int fd, int64_t deadline_ms);

/* Handles a ready descriptor.  `context` is from poll_set_run(), and `item` from poll_set_add(). */
typedef int poll_callback(void *context, void *item, short revents, struct error *err);

struct poll_handler {
	poll_callback *callback;
	void *item;
};

/*
 * One round of an event loop whose descriptors come and go.  The loop adds those that it wants
 * now, and then runs the set, which empties it again.  Set `arena` and zero the rest to start.
 */
struct poll_set {
	struct arena *arena;
	LIST(struct pollfd) fds;
	LIST(struct poll_handler) handlers;
};

/* Adds a descriptor for the next run, unless it is negative.  `item` must outlast that run. */
void poll_set_add(struct poll_set *set, struct pollfd wanted, poll_callback *callback, void *item);

/*
 * Waits once, and calls the callbacks of the ready descriptors in the order in which they were
 * added.  The first callback that fails ends the run, and its error is returned.
 */
int poll_set_run(struct poll_set *set, int64_t deadline_ms, void *context, struct error *err);
