#include "kernel/duplex.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/forwarder.h"

enum { STEP_BYTES = 1 << 20, LAST_BYTES_MS = 5000 };

struct direction {
	int from_fd, to_fd;
	bool blocked; /* the source has bytes, and the destination has no room for them */
	bool ended;
	struct forwarder copy; /* used in place of splice() once it has a buffer */
};

/* Fills in the source's pollfd and then the destination's, which always reports its own end. */
static void want(const struct direction *d, struct pollfd fds[static 2])
{
	fds[0] = (struct pollfd){ d->ended || d->blocked ? -1 : d->from_fd, POLLIN };
	fds[1] = (struct pollfd){ d->ended ? -1 : d->to_fd, d->blocked ? POLLOUT : 0 };
}

/* Goes over to read() and write(), since gVisor cannot splice a pipe of the host. */
static void start_copying(struct arena *arena, struct direction *d)
{
	d->copy =
		(struct forwarder){ d->from_fd, d->to_fd, arena_alloc(arena, 1, FORWARDER_BUFFER) };
	d->blocked = d->ended = false;
	fcntl(d->to_fd, F_SETFL, O_NONBLOCK);
}

static void step(struct arena *arena, struct direction *d, const struct pollfd fds[static 2])
{
	if (fds[1].revents & (POLLERR | POLLHUP)) {
		d->ended = true;
	} else if ((fds[0].revents || fds[1].revents) && d->copy.data) {
		forwarder_step(&d->copy);
		d->blocked = d->copy.start < d->copy.end;
		d->ended = d->copy.from_fd < 0 || d->copy.broken;
	} else if (fds[0].revents || fds[1].revents) {
		ssize_t moved =
			splice(d->from_fd, NULL, d->to_fd, NULL, STEP_BYTES, SPLICE_F_NONBLOCK);

		/* EAGAIN is about the side that poll() has not just reported. */
		d->blocked = moved < 0 && errno == EAGAIN && !d->blocked;
		d->ended = moved == 0 || (moved < 0 && errno != EAGAIN);
		if (moved < 0 && errno == EINVAL)
			start_copying(arena, d);
	}
}

void duplex_run(int socket_fd, int *to_pipe_fd, int *from_pipe_fd)
{
	struct direction in = { socket_fd, *to_pipe_fd }, out = { *from_pipe_fd, socket_fd };
	AUTO_ARENA struct arena arena = { 0 };
	bool peer_gone = false;

	fcntl(socket_fd, F_SETFL, O_NONBLOCK);
	while (!in.ended || !out.ended) {
		struct pollfd fds[5] = { [4] = { peer_gone ? -1 : socket_fd } };

		want(&in, &fds[0]);
		want(&out, &fds[2]);
		if (poll_until(fds, COUNT_OF(fds),
			       peer_gone ? clock_now_ms() + LAST_BYTES_MS : 0) <= 0)
			break;
		peer_gone |= fds[4].revents != 0;
		step(&arena, &in, &fds[0]);
		step(&arena, &out, &fds[2]);
		if (in.ended)
			fd_drop(to_pipe_fd);
		if (out.ended && *from_pipe_fd >= 0) {
			fd_drop(from_pipe_fd);
			shutdown(socket_fd, SHUT_WR);
		}
	}
	fd_drop(to_pipe_fd);
	fd_drop(from_pipe_fd);
}
