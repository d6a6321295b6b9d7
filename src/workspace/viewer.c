#include "workspace/viewer.h"

#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"

enum { CHUNK_BYTES = 64 << 10 };

struct viewer *viewer_add(struct viewers *list, struct call *call, struct running_command *command)
{
	struct viewer *viewer = malloc(sizeof *viewer);

	if (!viewer)
		abort();
	*viewer = (struct viewer){ .call = call_take(call), .command = command };
	TAILQ_INSERT_TAIL(list, viewer, link);
	return viewer;
}

struct viewer *viewer_accept(struct viewers *list, int listen_fd, struct running_command *command)
{
	AUTO_CALL struct call call = { CALL_INIT };
	int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);

	/* Only the supervisor's children connect, and they send the whole call at once, or none. */
	if (fd < 0 || call_receive(&call, fd, &(struct error){ 0 }) < 0)
		return NULL;
	return viewer_add(list, &call, command);
}

static void queue(struct viewer *viewer, enum message_type type, int32_t value, const void *body,
		  size_t size)
{
	struct frame_header header = frame_header(type, value, size);

	viewer->outbox = realloc(viewer->outbox, viewer->queued + sizeof header + size);
	if (!viewer->outbox)
		abort();
	memcpy(mempcpy(viewer->outbox + viewer->queued, &header, sizeof header), body, size);
	viewer->queued += sizeof header + size;
	viewer->answered |= type == MESSAGE_REPLY || type == MESSAGE_FAILED;
}

void viewer_send(struct viewer *viewer, enum message_type type, struct json_writer *out)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = json_finish(out, &arena);

	queue(viewer, type, 0, text, strlen(text));
}

void viewer_finish(struct viewer *viewer, int result, const struct error *err)
{
	if (result < 0)
		queue(viewer, MESSAGE_FAILED, frame_failure_value(err), err->text,
		      strlen(err->text));
	else
		queue(viewer, MESSAGE_REPLY, 0, "{}", 2);
}

/* Returns whether the outbox is empty afterwards.  What a client that has gone is owed is lost. */
static bool flush(struct viewer *viewer)
{
	while (viewer->sent < viewer->queued && !viewer->gone) {
		ssize_t put = send(viewer->call.fd, viewer->outbox + viewer->sent,
				   viewer->queued - viewer->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (put < 0 && errno == EAGAIN)
			return false;
		viewer->gone = put < 0;
		viewer->sent += (size_t)put;
	}
	viewer->sent = viewer->queued = 0;
	return true;
}

static void report_skipped(struct viewer *viewer, int index, uint64_t bytes)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	json_put_string(out, "event", "skipped");
	json_put_signed(out, "stream", index + 1);
	json_put_unsigned(out, "bytes", bytes);
	json_close_object(out);
	viewer_send(viewer, MESSAGE_NOTICE, out);
}

/* Queues the next piece of one stream.  Returns false if there is none yet. */
static bool queue_output(struct viewer *viewer, int index)
{
	const struct backlog *stream = &viewer->command->streams[index];
	uint64_t *offset = &viewer->offsets[index], end = MIN(viewer->ends[index], stream->total);
	uint64_t oldest = MIN(stream->total - MIN(stream->total, BACKLOG_BYTES), end);

	if (*offset >= end)
		return false;
	if (*offset < oldest) {
		report_skipped(viewer, index, oldest - *offset);
		*offset = oldest;
		return true;
	}

	size_t at = *offset % BACKLOG_BYTES;
	size_t size = MIN(MIN(end - *offset, BACKLOG_BYTES - at), CHUNK_BYTES);
	queue(viewer, MESSAGE_DATA, index + 1, stream->ring + at, size);
	*offset += size;
	return true;
}

bool viewer_advance(struct viewer *viewer)
{
	for (bool more = true; flush(viewer) && more && !viewer->answered;) {
		more = queue_output(viewer, 0);
		more |= queue_output(viewer, 1);
	}
	return viewer->offsets[0] >= viewer->ends[0] && viewer->offsets[1] >= viewer->ends[1];
}

bool viewer_pass_to_marks(struct viewer *viewer)
{
	for (;;) {
		for (int i = 0; i < 2; i++)
			viewer->command->streams[i].needed = viewer->offsets[i];

		bool reached = running_read_to_marks(viewer->command);
		viewer_advance(viewer);
		if (reached || viewer->queued)
			return !viewer->queued;
	}
}

/* Passes the inbox to the command.  If that has closed its stdin, the input is dropped. */
static int on_room_for_input(void *context, void *item, short revents, struct error *err)
{
	struct viewer *viewer = item;
	ssize_t put = write(viewer->command->input_fd, viewer->inbox + viewer->passed,
			    viewer->received - viewer->passed);

	(void)context, (void)err;
	if (put >= 0)
		viewer->passed += (size_t)put;
	else if (errno != EAGAIN || revents & POLLHUP)
		viewer->passed = viewer->received;
	return 0;
}

static void begin_frame(struct viewer *viewer)
{
	struct error err;
	int result = frame_check_for_stream(&viewer->header, &err);

	if (result == 0 && viewer->header.type != MESSAGE_DATA)
		result = error_set(&err, EPROTO, "expected the command's input");
	if (result < 0 && !viewer->answered)
		viewer_finish(viewer, result, &err);
	viewer->header_size = 0;
	viewer->body_left = viewer->header.size;
	viewer->input_complete = result == 0 && !viewer->body_left;
	viewer->takes_input = result == 0 && viewer->body_left;
}

static void receive_input(struct viewer *viewer)
{
	if (!viewer->inbox)
		viewer->inbox = arena_alloc(&viewer->call.arena, 1, CHUNK_BYTES);

	bool in_body = viewer->body_left;
	ssize_t got = in_body ? recv(viewer->call.fd, viewer->inbox,
				     MIN(viewer->body_left, CHUNK_BYTES), MSG_DONTWAIT) :
				recv(viewer->call.fd, (char *)&viewer->header + viewer->header_size,
				     sizeof viewer->header - viewer->header_size, MSG_DONTWAIT);
	if (got <= 0) {
		viewer->takes_input = got < 0 && errno == EAGAIN;
	} else if (in_body) {
		viewer->body_left -= (size_t)got;
		viewer->passed = 0;
		viewer->received = (size_t)got;
		on_room_for_input(NULL, viewer, 0, NULL);
	} else if ((viewer->header_size += (size_t)got) == sizeof viewer->header) {
		begin_frame(viewer);
	}
}

static int on_client(void *context, void *item, short revents, struct error *err)
{
	struct viewer *viewer = item;

	(void)context, (void)err;
	/* A client may send input and close at once, so the input comes first. */
	if (revents & POLLIN)
		receive_input(viewer);
	else if (revents & (POLLHUP | POLLERR))
		viewer->gone = true;
	return 0;
}

void viewer_poll(struct viewer *viewer, struct poll_set *polls)
{
	if (viewer->command->input_fd < 0)
		viewer->passed = viewer->received;

	bool holds_input = viewer->passed < viewer->received;
	short events = (short)((viewer->takes_input && !holds_input ? POLLIN : 0) |
			       (viewer->queued ? POLLOUT : 0));
	if (!viewer->gone)
		poll_set_add(polls, (struct pollfd){ viewer->call.fd, events }, on_client, viewer);
	if (holds_input)
		poll_set_add(polls, (struct pollfd){ viewer->command->input_fd, POLLOUT },
			     on_room_for_input, viewer);
}

bool viewer_is_done(const struct viewer *viewer)
{
	return viewer->gone || (viewer->answered && !viewer->queued);
}

void viewer_remove(struct viewers *list, struct viewer *viewer)
{
	TAILQ_REMOVE(list, viewer, link);
	call_close(&viewer->call);
	free(viewer->outbox);
	free(viewer);
}
