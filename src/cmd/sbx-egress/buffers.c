/*
 * What a stream may queue.  The kernel's buffers are nearly all the memory that we cause, and no
 * cgroup of the container's pays for them.  So a stream begins with small ones, and earns larger
 * ones by its traffic while there are places for them.
 */
#include <linux/socket.h>
#include <netinet/tcp.h>

#include "cmd/sbx-egress/stream.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* The kernel doubles each size.  Outside, where round trips are long, the largest is its choice. */
static const struct {
	size_t places;
	unsigned earned_at; /* bytes passed */
	int inside, outside;
} grades[GRADES] = {
	[GRADE_SMALL] = { .inside = 8 * KIB, .outside = 8 * KIB },
	[GRADE_MEDIUM] = { 96, 8 * KIB, 32 * KIB, 64 * KIB },
	[GRADE_LARGE] = { 8, MIB, MIB },
};

enum { GROWS_UNTIL = 4 * MIB, MOST_UNSENT = MIB };

static size_t taken[GRADES];

/* The window's bound does not follow the buffer by itself. */
static void set_receiving(int fd, int bytes)
{
	socket_set(fd, SOL_SOCKET, SO_RCVBUF, bytes);
	socket_set(fd, IPPROTO_TCP, TCP_WINDOW_CLAMP, 2 * bytes);
}

static void set_both(int fd, int bytes)
{
	set_receiving(fd, bytes);
	socket_set(fd, SOL_SOCKET, SO_SNDBUF, bytes);
}

void buffers_offer_little(int fd)
{
	socket_set(fd, SOL_SOCKET, SO_RCVBUF, grades[GRADE_SMALL].outside);
	socket_set(fd, SOL_SOCKET, SO_BUF_LOCK, 0);
}

void buffers_size(const struct stream *s, int fd)
{
	int bytes = fd == s->inside_fd ? grades[s->grade].inside : grades[s->grade].outside;

	if (bytes) {
		set_both(fd, bytes);
		return;
	}
	socket_set(fd, SOL_SOCKET, SO_BUF_LOCK, 0);
	socket_set(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, MOST_UNSENT);
}

void buffers_hold_head(const struct stream *s)
{
	if (s->grade == GRADE_SMALL)
		set_receiving(s->inside_fd, grades[GRADE_MEDIUM].inside);
}

size_t buffers_portion(const struct stream *s)
{
	return 2 * (size_t)grades[s->grade].inside;
}

static void stop_growth(int fd)
{
	int bytes = 0;

	getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &bytes, &(socklen_t){ sizeof bytes });
	if (bytes >= GROWS_UNTIL)
		socket_set(fd, SOL_SOCKET, SO_BUF_LOCK, SOCK_RCVBUF_LOCK);
}

void buffers_review(struct stream *s)
{
	if (s->grade == GRADE_LARGE)
		stop_growth(s->outside_fd);
	for (enum grade grade = GRADE_LARGE; grade > s->grade; grade--) {
		if (s->up.passed + s->down.passed < grades[grade].earned_at ||
		    taken[grade] == grades[grade].places)
			continue;
		buffers_release(s);
		taken[grade]++;
		s->grade = grade;
		buffers_size(s, s->inside_fd);
		buffers_size(s, s->outside_fd);
	}
}

void buffers_take_rest(const struct stream *s)
{
	socket_set(s->outside_fd, SOL_SOCKET, SO_SNDBUF, MOST_UNSENT);
}

void buffers_release(const struct stream *s)
{
	taken[s->grade] -= s->grade != GRADE_SMALL;
}
