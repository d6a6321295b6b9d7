#include "kernel/forwarder.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/poll.h"

struct pollfd forwarder_pollfd(const struct forwarder *forwarder)
{
	if (forwarder->start < forwarder->end)
		return (struct pollfd){ .fd = forwarder->to_fd, .events = POLLOUT };
	return (struct pollfd){ .fd = forwarder->from_fd, .events = POLLIN };
}

static void write_once(struct forwarder *forwarder)
{
	ssize_t written = write(forwarder->to_fd, forwarder->data + forwarder->start,
				forwarder->end - forwarder->start);

	if (written < 0 && errno != EAGAIN && errno != EINTR) {
		forwarder->broken = true;
		forwarder->failure = errno == EPIPE ? 0 : errno;
		forwarder->start = forwarder->end;
	} else if (written > 0) {
		forwarder->start += (size_t)written;
	}
}

static void read_once(struct forwarder *forwarder)
{
	ssize_t got = read(forwarder->from_fd, forwarder->data, FORWARDER_BUFFER);

	if (got < 0 && errno != EAGAIN && errno != EINTR)
		forwarder->failure = errno;
	forwarder->start = 0;
	forwarder->end = got > 0 ? (size_t)got : 0;
	if (forwarder->limit && forwarder->end > forwarder->limit - forwarder->total) {
		forwarder->end = forwarder->limit - forwarder->total;
		forwarder->overflowed = true;
	}
	forwarder->total += forwarder->end;
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR) || forwarder->overflowed)
		forwarder->from_fd = -1;
}

void forwarder_step(struct forwarder *forwarder)
{
	if (forwarder->start < forwarder->end)
		write_once(forwarder);
	else
		read_once(forwarder);
}

/*
 * Other processes share to_fd, so it cannot be made non-blocking, and a timer interrupts the write
 * instead.  The timer repeats, in case the first signal comes before write() has begun.
 */
void forwarder_step_briefly(struct forwarder *forwarder)
{
	static const struct itimerval every_10_ms = { { 0, 10000 }, { 0, 10000 } }, disarmed;

	if (forwarder->start == forwarder->end) {
		read_once(forwarder);
		return;
	}
	setitimer(ITIMER_REAL, &every_10_ms, NULL);
	write_once(forwarder);
	setitimer(ITIMER_REAL, &disarmed, NULL);
	if (forwarder->broken)
		forwarder->from_fd = -1;
}

uint64_t forwarder_received(const struct forwarder *forwarder)
{
	int unread = 0;

	if (forwarder->from_fd >= 0)
		ioctl(forwarder->from_fd, FIONREAD, &unread);
	return forwarder->total + (uint64_t)unread;
}

bool forwarder_will_overflow(const struct forwarder *forwarder)
{
	return forwarder->overflowed ||
	       (forwarder->limit && forwarder_received(forwarder) > forwarder->limit);
}

void forwarder_drain(struct forwarder *forwarder, int reads)
{
	do {
		while (forwarder->start < forwarder->end) {
			poll_until((struct pollfd[]){ forwarder_pollfd(forwarder) }, 1,
				   0 /* no deadline */);
			write_once(forwarder);
		}
		if (forwarder->from_fd < 0 || forwarder->broken || reads-- == 0)
			return;
		read_once(forwarder);
	} while (forwarder->end);
}
