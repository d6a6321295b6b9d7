/* Bytes from one socket to another through a pipe, so that they never pass through our memory. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "gateway/stream.h"

enum { PIPE_BYTES = 1 << 20 };

static int spare_fds[2] = { -1, -1 };

static bool borrow_pipe(struct pump *pump)
{
	memcpy(pump->pipe_fds, spare_fds, sizeof spare_fds);
	spare_fds[0] = spare_fds[1] = -1;
	if (pump->pipe_fds[0] >= 0)
		return true;
	if (pipe2(pump->pipe_fds, O_NONBLOCK) < 0)
		return false;
	/* Past the user's quota this fails, which only costs speed. */
	fcntl(pump->pipe_fds[0], F_SETPIPE_SZ, PIPE_BYTES);
	return true;
}

void pump_close(struct pump *pump)
{
	if (!pump->held && spare_fds[0] < 0) {
		spare_fds[0] = fd_take(&pump->pipe_fds[0]);
		spare_fds[1] = fd_take(&pump->pipe_fds[1]);
	}
	fd_drop(&pump->pipe_fds[0]);
	fd_drop(&pump->pipe_fds[1]);
}

static enum step stalled(void)
{
	return errno == EAGAIN ? STEP_BLOCKED : STEP_FAILED;
}

static enum step fill(struct pump *pump, int from_fd, int to_fd, size_t most)
{
	if (!borrow_pipe(pump))
		return STEP_FAILED;

	ssize_t got = splice(from_fd, NULL, pump->pipe_fds[1], NULL, MIN(most, pump->allowance),
			     SPLICE_F_NONBLOCK);
	if (got < 0)
		return stalled();
	pump->held = (size_t)got;
	pump->allowance -= (size_t)got;
	pump->ended = got == 0;
	if (pump->ended)
		shutdown(to_fd, SHUT_WR);
	return STEP_MOVED;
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

enum step pump_step(struct pump *pump, int from_fd, int to_fd, size_t most)
{
	enum step step = STEP_BLOCKED;

	if (!pump->held && !pump->ended && pump->allowance)
		step = fill(pump, from_fd, to_fd, most);
	if (pump->held)
		step = drain(pump, to_fd);
	if (!pump->held)
		pump_close(pump);
	return step;
}
