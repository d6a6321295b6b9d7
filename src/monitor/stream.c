#include "monitor/stream.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "base/cleanup.h"

struct pollfd stream_wish(const struct stream *stream)
{
	if (stream->start < stream->end)
		return (struct pollfd){ .fd = stream->to_fd, .events = POLLOUT };
	return (struct pollfd){ .fd = stream->from_fd, .events = POLLIN };
}

static void write_once(struct stream *stream)
{
	ssize_t written =
		write(stream->to_fd, stream->data + stream->start, stream->end - stream->start);

	if (written < 0 && errno != EAGAIN && errno != EINTR) {
		stream->broken = true;
		stream->failure = errno == EPIPE ? 0 : errno;
		stream->start = stream->end;
	} else if (written > 0) {
		stream->start += (size_t)written;
	}
}

static void read_once(struct stream *stream)
{
	ssize_t got = read(stream->from_fd, stream->data, STREAM_BUFFER);

	if (got < 0 && errno != EAGAIN && errno != EINTR)
		stream->failure = errno;
	stream->start = 0;
	stream->end = got > 0 ? (size_t)got : 0;
	if (stream->limit && stream->end > stream->limit - stream->total) {
		stream->end = stream->limit - stream->total;
		stream->overflowed = true;
	}
	stream->total += stream->end;
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR) || stream->overflowed)
		stream->from_fd = -1;
}

void stream_step(struct stream *stream)
{
	if (stream->start < stream->end)
		write_once(stream);
	else
		read_once(stream);
}

/* to_fd is shared with our caller's other processes, so it cannot be made non-blocking. */
void stream_step_briefly(struct stream *stream)
{
	static const struct itimerval soon = { { 0, 10000 }, { 0, 10000 } }, never;

	if (stream->start == stream->end) {
		read_once(stream);
		return;
	}
	setitimer(ITIMER_REAL, &soon, NULL);
	write_once(stream);
	setitimer(ITIMER_REAL, &never, NULL);
	if (stream->broken)
		fd_drop(&stream->from_fd);
}

bool stream_will_overflow(const struct stream *stream)
{
	int waiting = 0;

	if (stream->limit && stream->from_fd >= 0)
		ioctl(stream->from_fd, FIONREAD, &waiting);
	return stream->overflowed ||
	       (stream->limit && stream->total + (uint64_t)waiting > stream->limit);
}

void stream_drain(struct stream *stream, int reads)
{
	do {
		while (stream->start < stream->end) {
			poll((struct pollfd[]){ stream_wish(stream) }, 1, -1);
			write_once(stream);
		}
		if (stream->from_fd < 0 || stream->broken || reads-- == 0)
			return;
		read_once(stream);
	} while (stream->end);
}

bool stream_outputs_are_one(void)
{
	struct stat output, errors;

	return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
	       output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}
