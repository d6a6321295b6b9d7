#include "microvm/flow.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"

/* The most that a pipe holds.  More data than this means that another process is still writing. */
enum { MAX_DRAIN_BYTES = 1 << 20 };

struct flow flow_open(struct link *link, unsigned session, unsigned stream, enum flow_kind kind,
		      int fd)
{
	struct frame address = { .session = (uint16_t)session, .stream = (uint8_t)stream };

	return (struct flow){ link, address, kind, fd, .credit = FLOW_WINDOW };
}

void flow_open_extra(struct flow flows[static LINK_STREAMS], bool in_guest, int fd)
{
	int fds[] = { fd, fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0) };

	if (fd >= 0)
		fcntl(fd, F_SETFL, O_NONBLOCK);
	for (unsigned i = EXTRA_INPUT; i <= EXTRA_OUTPUT; i++)
		flows[i] = flow_open(flows->link, flows->address.session, i,
				     link_is_input(i) == in_guest ? FLOW_SINK : FLOW_SOURCE,
				     fds[i - EXTRA_INPUT]);
	flows[EXTRA_OUTPUT].follows = &flows[STDOUT_FILENO];
}

static size_t count_waiting(const struct flow *flow)
{
	int unread = 0;

	if (flow->kind != FLOW_SOURCE)
		return flow->buffered;
	ioctl(flow->fd, FIONREAD, &unread);
	return (size_t)unread;
}

struct flow_marks flow_mark(const struct flow output[static 2])
{
	return (struct flow_marks){ { output[0].total + count_waiting(&output[0]),
				      output[1].total + count_waiting(&output[1]) } };
}

bool flow_reached(const struct flow output[static 2], struct flow_marks marks)
{
	return (output[0].fd < 0 || output[0].total >= marks.at[0]) &&
	       (output[1].fd < 0 || output[1].total >= marks.at[1]);
}

void flow_close(struct flow *flow)
{
	/* The other direction has a copy of the socket, so closing it would give no end of file. */
	if (flow->address.stream >= STANDARD_STREAMS && flow->kind == FLOW_SINK && flow->fd >= 0)
		shutdown(flow->fd, SHUT_WR);
	fd_drop(&flow->fd);
	free(flow->buffer);
	flow->buffer = NULL;
	flow->start = flow->buffered = 0;
}

static void send_frame(struct flow *flow, enum frame_type type, size_t value, const void *data,
		       size_t size)
{
	struct frame frame = flow->address;

	frame.type = type;
	frame.value = (uint32_t)value;
	frame.size = (uint32_t)size;
	link_send(flow->link, frame, data);
}

static void append_to_buffer(struct flow *flow, const void *data, size_t size)
{
	if (!flow->buffer && !(flow->buffer = malloc(FLOW_WINDOW)))
		abort();
	if (flow->start + flow->buffered + size > FLOW_WINDOW) {
		memmove(flow->buffer, flow->buffer + flow->start, flow->buffered);
		flow->start = 0;
	}
	memcpy(flow->buffer + flow->start + flow->buffered, data, size);
	flow->buffered += size;
}

void flow_end(struct flow *flow)
{
	flow->ended = true;
	if (!flow->buffered)
		flow_close(flow);
}

int flow_accept(struct flow *flow, const struct frame *frame, const void *payload,
		struct error *err)
{
	bool source = flow->kind == FLOW_SOURCE, receives = !source && !flow->ended;

	if (frame->type == FRAME_DATA && receives && frame->size <= flow->credit) {
		flow->credit -= frame->size;
		if (flow->fd >= 0)
			append_to_buffer(flow, payload, frame->size);
	} else if (frame->type == FRAME_END && receives) {
		flow_end(flow);
	} else if (frame->type == FRAME_CREDIT && source &&
		   frame->value <= FLOW_WINDOW - flow->credit) {
		flow->credit += frame->value;
	} else if (frame->type == FRAME_REFUSE && source) {
		flow_close(flow);
	} else {
		return error_set(err, EPROTO, "a frame of type %u is out of turn on stream %u",
				 frame->type, frame->stream);
	}
	return 0;
}

static bool waits_for_others(const struct flow *flow)
{
	return (flow->gate && !flow->gate->total && flow->gate->fd >= 0) ||
	       (flow->follows && !flow_reached(flow->follows, flow->marks));
}

/* Returns how many of `size` bytes the flow may move now. */
static size_t within_batch(const struct flow *flow, size_t size)
{
	return flow->follows ? MIN(size, flow->batch) : size;
}

static void count_moved(struct flow *flow, size_t size)
{
	flow->total += size;
	flow->batch -= MIN(size, flow->batch);
}

/* Returns what to poll for.  The descriptor is negative if the flow is idle. */
static struct pollfd flow_poll(const struct flow *flow)
{
	bool source = flow->kind == FLOW_SOURCE;
	bool ready = (source ? flow->credit : flow->buffered) && link_has_room(flow->link) &&
		     !waits_for_others(flow);

	return (struct pollfd){ ready ? flow->fd : -1, source ? POLLIN : POLLOUT };
}

static void close_and_notify(struct flow *flow, enum frame_type last_frame)
{
	if (!flow->ended)
		send_frame(flow, last_frame, 0, NULL, 0);
	flow_close(flow);
}

/* Returns the number of bytes sent. */
static size_t pump_source(struct flow *flow)
{
	char data[LINK_MAX_PAYLOAD];
	ssize_t got = read(flow->fd, data, within_batch(flow, MIN(sizeof data, flow->credit)));

	if (got > 0) {
		flow->credit -= (size_t)got;
		count_moved(flow, (size_t)got);
		send_frame(flow, FRAME_DATA, 0, data, (size_t)got);
		return (size_t)got;
	}
	if (got == 0 || errno != EAGAIN) /* a terminal reports its end as EIO */
		close_and_notify(flow, FRAME_END);
	return 0;
}

static void pump_sink(struct flow *flow)
{
	/* A pipe that polls as writable accepts PIPE_BUF bytes without blocking. */
	size_t size =
		flow->kind == FLOW_SHARED_SINK ? MIN(flow->buffered, PIPE_BUF) : flow->buffered;
	ssize_t done = write(flow->fd, flow->buffer + flow->start, within_batch(flow, size));

	if (done < 0) {
		if (errno != EAGAIN)
			close_and_notify(flow, FRAME_REFUSE);
		return;
	}
	count_moved(flow, (size_t)done);
	flow->start += (size_t)done;
	flow->buffered -= (size_t)done;
	flow->unacknowledged += (size_t)done;
	if (flow->ended) {
		flow_end(flow);
	} else if (flow->unacknowledged >= FLOW_WINDOW / 2) {
		send_frame(flow, FRAME_CREDIT, flow->unacknowledged, NULL, 0);
		flow->credit += flow->unacknowledged;
		flow->unacknowledged = 0;
	}
}

void flow_pump(struct flow *flow)
{
	if (flow->follows && !flow->batch && flow_poll(flow).fd >= 0) {
		flow->batch =
			MAX(count_waiting(flow), 1); /* a read of 0 bytes finds no end of file */
		flow->marks = flow_mark(flow->follows);
	}
	if (flow_poll(flow).fd < 0)
		return;
	if (flow->kind == FLOW_SOURCE)
		pump_source(flow);
	else
		pump_sink(flow);
}

static int on_flow(void *context, void *flow, short revents, struct error *err)
{
	(void)context, (void)revents, (void)err;
	flow_pump(flow);
	return 0;
}

void flow_watch(struct flow *flow, struct poll_set *set)
{
	poll_set_add(set, flow_poll(flow), on_flow, flow);
}

void flow_drain(struct flow *flow)
{
	flow->follows = NULL;
	while (flow_poll(flow).fd >= 0) {
		size_t sent = pump_source(flow);

		flow->drained += sent;
		if (!sent || flow->drained > MAX_DRAIN_BYTES)
			flow_close(flow);
	}
}
