#include "cmd/sbx-egress/pump.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"

enum { PIPE_BYTES = 512 << 10, SPLICE_BYTES = 1 << 20, COPY_BYTES = 64 << 10 };

static bool open_pipe(struct pump *pump)
{
	if (pipe2(pump->pipe_fds, O_NONBLOCK) < 0)
		return false;
	/* This fails once the user's pipe quota is used up, which only costs speed. */
	fcntl(pump->pipe_fds[0], F_SETPIPE_SZ, PIPE_BYTES);
	return true;
}

void pump_close(struct pump *pump)
{
	fd_drop(&pump->pipe_fds[0]);
	fd_drop(&pump->pipe_fds[1]);
}

static enum step step_from_errno(void)
{
	return errno == EAGAIN ? STEP_BLOCKED : STEP_FAILED;
}

/* Accounts for a read that returned `count`, and passes end of file on to `to_fd`. */
static enum step finish_read(struct pump *pump, ssize_t count, int to_fd)
{
	if (count < 0)
		return step_from_errno();
	pump->allowance -= (size_t)count;
	pump->ended = count == 0;
	if (pump->ended)
		shutdown(to_fd, SHUT_WR);
	return STEP_PROGRESS;
}

/*
 * Peeks at the source, sends, and then discards only the bytes that were sent.  Without MSG_EOR,
 * the kernel could keep appending to a queued packet, far past the size of the send buffer.
 */
static enum step copy(struct pump *pump, int from_fd, int to_fd, size_t chunk_size)
{
	static char buffer[COPY_BYTES];
	ssize_t count = recv(from_fd, buffer, MIN(chunk_size, pump->allowance), MSG_PEEK);

	if (count > 0 && (count = send(to_fd, buffer, (size_t)count, MSG_EOR)) > 0) {
		if (recv(from_fd, buffer, (size_t)count, MSG_TRUNC) != count)
			return STEP_FAILED;
		pump->forwarded += (size_t)count;
	}
	return finish_read(pump, count, to_fd);
}

static enum step fill_pipe(struct pump *pump, int from_fd, int to_fd)
{
	if (pump->pipe_fds[0] < 0 && !open_pipe(pump))
		return STEP_FAILED;

	ssize_t got = splice(from_fd, NULL, pump->pipe_fds[1], NULL,
			     MIN(SPLICE_BYTES, pump->allowance), SPLICE_F_NONBLOCK);
	pump->in_pipe = (size_t)MAX(got, 0);
	return finish_read(pump, got, to_fd);
}

static enum step drain_pipe(struct pump *pump, int to_fd)
{
	ssize_t sent =
		splice(pump->pipe_fds[0], NULL, to_fd, NULL, pump->in_pipe, SPLICE_F_NONBLOCK);

	if (sent < 0)
		return step_from_errno();
	pump->in_pipe -= (size_t)sent;
	pump->forwarded += (size_t)sent;
	return STEP_PROGRESS;
}

enum step pump_step(struct pump *pump, int from_fd, int to_fd, size_t chunk_size)
{
	enum step step = STEP_BLOCKED;

	if (!pump->in_pipe && !pump->ended && pump->allowance)
		step = chunk_size > COPY_BYTES ? fill_pipe(pump, from_fd, to_fd) :
						 copy(pump, from_fd, to_fd, chunk_size);
	if (pump->in_pipe)
		step = drain_pipe(pump, to_fd);
	return step;
}
