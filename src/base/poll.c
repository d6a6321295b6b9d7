#include "base/poll.h"

#include "base/clock.h"

int poll_until(struct pollfd *fds, size_t count, int64_t deadline_ms)
{
	for (;;) {
		int ready = poll(fds, count, clock_timeout(deadline_ms));

		/*
		 * EINTR and ENOMEM can pass, and are retried.  EINVAL means too many descriptors.
		 */
		if (ready > 0 || (ready < 0 && errno == EINVAL))
			return ready;
		if (clock_timeout(deadline_ms) == 0)
			return 0;
	}
}

bool poll_readable(int fd, int64_t deadline_ms)
{
	return poll_until(&(struct pollfd){ fd, POLLIN }, 1, deadline_ms) > 0;
}

void poll_set_add(struct poll_set *set, struct pollfd wanted, poll_callback *callback, void *item)
{
	if (wanted.fd < 0)
		return;
	*LIST_PUSH(set->arena, &set->fds) = (struct pollfd){ wanted.fd, wanted.events };
	*LIST_PUSH(set->arena, &set->handlers) = (struct poll_handler){ callback, item };
}

int poll_set_run(struct poll_set *set, int64_t deadline_ms, void *context, struct error *err)
{
	size_t count = set->fds.count;

	set->fds.count = set->handlers.count = 0;
	if (poll_until(set->fds.items, count, deadline_ms) < 0)
		return error_sys(err, "wait for events");

	for (size_t i = 0; i < count; i++) {
		const struct poll_handler *handler = &set->handlers.items[i];
		short revents = set->fds.items[i].revents;

		if (revents)
			TRY(handler->callback(context, handler->item, revents, err));
	}
	return 0;
}
