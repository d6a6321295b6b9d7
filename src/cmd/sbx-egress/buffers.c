#include "cmd/sbx-egress/buffers.h"

#include <linux/socket.h>
#include <netinet/tcp.h>

#include "cmd/sbx-egress/sockopt.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

/*
 * The buffer sizes of each tier, which the kernel doubles.  The large tier has no outside size:
 * round trips are long there, so the kernel tunes those buffers itself.
 */
static const struct {
	size_t slots;         /* how many connections may be in the tier at once */
	unsigned min_traffic; /* bytes forwarded, in both directions together */
	int inside, outside;  /* bytes, for the socket to the workload and to the server */
} tiers[TIERS] = {
	[TIER_SMALL] = { .inside = 8 * KIB, .outside = 8 * KIB },
	[TIER_MEDIUM] = { 96, 8 * KIB, 32 * KIB, 64 * KIB },
	[TIER_LARGE] = { 8, MIB, MIB },
};

enum { MAX_RECEIVE_BUFFER = 4 * MIB, MAX_UNSENT = MIB, LONG_HEAD = 24 * KIB };

static size_t slots_used[TIERS];

/* Sets the receive buffer and the window clamp, which does not follow the buffer by itself. */
static void set_receive_buffer(int fd, int bytes)
{
	socket_set(fd, SOL_SOCKET, SO_RCVBUF, bytes);
	socket_set(fd, IPPROTO_TCP, TCP_WINDOW_CLAMP, 2 * bytes);
}

static void set_both_buffers(int fd, int bytes)
{
	set_receive_buffer(fd, bytes);
	socket_set(fd, SOL_SOCKET, SO_SNDBUF, bytes);
}

void buffers_before_handshake(int fd)
{
	socket_set(fd, SOL_SOCKET, SO_RCVBUF, tiers[TIER_SMALL].outside);
	/* SO_RCVBUF has locked the size, which would also limit the window scale.  Unlock it. */
	socket_set(fd, SOL_SOCKET, SO_BUF_LOCK, 0);
}

void buffers_apply_tier(const struct connection *c, int fd)
{
	int bytes = fd == c->inside_fd ? tiers[c->tier].inside : tiers[c->tier].outside;

	if (bytes) {
		set_both_buffers(fd, bytes);
		return;
	}
	socket_set(fd, SOL_SOCKET, SO_BUF_LOCK, 0);
	socket_set(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MAX_UNSENT);
}

void buffers_fit_head(const struct connection *c, size_t queued)
{
	if (c->tier != TIER_LARGE)
		set_receive_buffer(c->inside_fd, queued < LONG_HEAD ? tiers[TIER_MEDIUM].inside :
								      PARSE_MAX_BYTES);
}

size_t buffers_chunk_size(const struct connection *c)
{
	return 2 * (size_t)tiers[c->tier].inside;
}

/* Turns off the kernel's tuning of a receive buffer that has reached MAX_RECEIVE_BUFFER. */
static void stop_growth(int fd)
{
	int bytes = 0;

	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, &(socklen_t){ sizeof bytes });
	if (bytes >= MAX_RECEIVE_BUFFER)
		socket_set(fd, SOL_SOCKET, SO_BUF_LOCK, SOCK_RCVBUF_LOCK);
}

void buffers_promote(struct connection *c)
{
	if (c->tier == TIER_LARGE)
		stop_growth(c->outside_fd);
	for (enum tier tier = TIER_LARGE; tier > c->tier; tier--) {
		if (c->up.forwarded + c->down.forwarded < tiers[tier].min_traffic ||
		    slots_used[tier] == tiers[tier].slots)
			continue;
		buffers_release(c);
		slots_used[tier]++;
		c->tier = tier;
		buffers_apply_tier(c, c->inside_fd);
		buffers_apply_tier(c, c->outside_fd);
	}
}

void buffers_before_exit(const struct connection *c)
{
	socket_set(c->outside_fd, SOL_SOCKET, SO_SNDBUF, MAX_UNSENT);
}

void buffers_release(const struct connection *c)
{
	if (c->tier != TIER_SMALL)
		slots_used[c->tier]--;
}
