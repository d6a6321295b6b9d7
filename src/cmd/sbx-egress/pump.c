/*
 * Bytes from one socket to another.  The fast way is through a pipe, with no copy.  Pipes count
 * against a quota of the whole user's, so most streams go the other way, which holds nothing.
 */
#include <fcntl.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/stream.h"

enum { PIPE_BYTES = 512 << 10, SPLICE_BYTES = 1 << 20, COPY_BYTES = 64 << 10 };

static bool open_pipe(struct pump *pump)
{
	if (pipe2(pump->pipe_fds, O_NONBLOCK) < 0)
		return false;
	/* Past the user's quota this fails, which only costs speed. */
	fcntl(pump->pipe_fds[0], F_SETPIPE_SZ, PIPE_BYTES);
	return true;
}

void pump_close(struct pump *pump)
{
	fd_drop(&pump->pipe_fds[0]);
	fd_drop(&pump->pipe_fds[1]);
}

static enum step stalled(void)
{
	return errno == EAGAIN ? STEP_BLOCKED : STEP_FAILED;
}

static enum step took(struct pump *pump, ssize_t count, int to_fd)
{
	if (count < 0)
		return stalled();
	pump->allowance -= (size_t)count;
	pump->ended = count == 0;
	if (pump->ended)
		shutdown(to_fd, SHUT_WR);
	return STEP_MOVED;
}

/*
 * What the other side does not take stays where it was.  A packet that is not closed with MSG_EOR
 * can be filled far past the size of its buffer.
 */
static enum step copy(struct pump *pump, int from_fd, int to_fd, size_t portion)
{
	static char buffer[COPY_BYTES];
	ssize_t count = recv(from_fd, buffer, MIN(portion, pump->allowance), MSG_PEEK);

	if (count > 0 && (count = send(to_fd, buffer, (size_t)count, MSG_EOR)) > 0) {
		if (recv(from_fd, buffer, (size_t)count, MSG_TRUNC) != count)
			return STEP_FAILED;
		pump->passed += (size_t)count;
	}
	return took(pump, count, to_fd);
}

static enum step fill(struct pump *pump, int from_fd, int to_fd)
{
	if (pump->pipe_fds[0] < 0 && !open_pipe(pump))
		return STEP_FAILED;

	ssize_t got = splice(from_fd, NULL, pump->pipe_fds[1], NULL,
			     MIN(SPLICE_BYTES, pump->allowance), SPLICE_F_NONBLOCK);
	pump->held = (size_t)MAX(got, 0);
	return took(pump, got, to_fd);
}

static enum step drain(struct pump *pump, int to_fd)
{
	ssize_t sent = splice(pump->pipe_fds[0], NULL, to_fd, NULL, pump->held, SPLICE_F_NONBLOCK);

	if (sent < 0)
		return stalled();
	pump->held -= (size_t)sent;
	pump->passed += (size_t)sent;
	return STEP_MOVED;
}

enum step pump_step(struct pump *pump, int from_fd, int to_fd, size_t portion)
{
	enum step step = STEP_BLOCKED;

	if (!pump->held && !pump->ended && pump->allowance)
		step = portion > COPY_BYTES ? fill(pump, from_fd, to_fd) :
					      copy(pump, from_fd, to_fd, portion);
	if (pump->held)
		step = drain(pump, to_fd);
	return step;
}
