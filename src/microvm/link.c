#include "microvm/link.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { QUEUE_LIMIT = 4 * LINK_MAX_PAYLOAD, EXIT_HEADER_SIZE = offsetof(struct frame_exit, text) };

/* The allowed payload sizes.  A type that is not listed has no payload. */
static const struct {
	uint32_t min, max;
} payload_sizes[FRAME_TYPES] = {
	[FRAME_HELLO] = { 0, 64 },
	[FRAME_WAKE] = { sizeof(struct frame_wake), sizeof(struct frame_wake) },
	[FRAME_SPEC] = { 1, LINK_MAX_PAYLOAD },
	[FRAME_START] = { sizeof(struct frame_start), sizeof(struct frame_start) },
	[FRAME_RESIZE] = { sizeof(struct winsize), sizeof(struct winsize) },
	[FRAME_DATA] = { 1, LINK_MAX_PAYLOAD },
	[FRAME_EXIT] = { EXIT_HEADER_SIZE, EXIT_HEADER_SIZE + LINK_MAX_TEXT },
	[FRAME_LEFT] = { EXIT_HEADER_SIZE, EXIT_HEADER_SIZE },
	[FRAME_ORDER] = { sizeof(struct frame_order), sizeof(struct frame_order) },
	[FRAME_ANSWER] = { sizeof(int32_t), sizeof(int32_t) },
};

void link_send(struct link *link, struct frame frame, const void *payload)
{
	size_t size = sizeof frame + frame.size;

	if (link->sent) {
		link->queued -= link->sent;
		memmove(link->out, link->out + link->sent, link->queued);
		link->sent = 0;
	}
	if (link->queued + size > link->capacity) {
		link->capacity = 2 * (link->queued + size);
		link->out = realloc(link->out, link->capacity);
		if (!link->out)
			abort();
	}
	memcpy(link->out + link->queued, &frame, sizeof frame);
	if (frame.size)
		memcpy(link->out + link->queued + sizeof frame, payload, frame.size);
	link->queued += size;
}

bool link_has_room(const struct link *link)
{
	return link->queued - link->sent < QUEUE_LIMIT;
}

static int on_link(void *context, void *link, short revents, struct error *err)
{
	(void)context;
	return revents & ~POLLOUT ? link_receive(link, err) : 0;
}

void link_watch(struct link *link, struct poll_set *set)
{
	short events = link->sent < link->queued ? POLLIN | POLLOUT : POLLIN;

	poll_set_add(set, (struct pollfd){ link->fd, events }, on_link, link);
}

int link_flush(struct link *link, struct error *err)
{
	while (link->sent < link->queued) {
		ssize_t done = write(link->fd, link->out + link->sent, link->queued - link->sent);
		if (done < 0)
			return errno == EAGAIN ? 0 : error_sys(err, "write to the VM's port");
		link->sent += (size_t)done;
	}
	return 0;
}

int link_receive(struct link *link, struct error *err)
{
	char bytes[2 * LINK_MAX_PAYLOAD];
	ssize_t got = read(link->fd, bytes, sizeof bytes);

	if (got == 0 || (got < 0 && errno == ECONNRESET))
		return error_set(err, EPIPE, "the VM has stopped");
	if (got < 0)
		return errno == EAGAIN ? 0 : error_sys(err, "read from the VM's port");
	return link_feed(link, bytes, (size_t)got, err);
}

static int check_header(const struct frame *frame, struct error *err)
{
	if (frame->type < FRAME_HELLO || frame->type >= FRAME_TYPES)
		return error_set(err, EPROTO, "a frame has the unknown type %u", frame->type);
	if (frame->size < payload_sizes[frame->type].min ||
	    frame->size > payload_sizes[frame->type].max)
		return error_set(err, EPROTO, "a frame of type %u cannot hold %u bytes",
				 frame->type, frame->size);
	if (frame->session >= LINK_SESSIONS || frame->stream >= LINK_STREAMS)
		return error_set(err, EPROTO, "there is no session %u with a stream %u",
				 frame->session, frame->stream);
	return 0;
}

int link_feed(struct link *link, const void *bytes, size_t size, struct error *err)
{
	const struct frame *frame = &link->in.frame;

	for (size_t used = 0; used < size;) {
		size_t wanted = sizeof *frame + (link->received < sizeof *frame ? 0 : frame->size);
		size_t part = MIN(wanted - link->received, size - used);

		memcpy((char *)&link->in + link->received, (const char *)bytes + used, part);
		link->received += part;
		used += part;
		if (link->received == sizeof *frame)
			TRY(check_header(frame, err));
		if (link->received == sizeof *frame + frame->size) {
			link->received = 0;
			TRY(link->handle(link->context, frame, link->in.payload, err));
		}
	}
	return 0;
}

void link_free(struct link *link)
{
	free(link->out);
	link->out = NULL;
	link->sent = link->queued = link->capacity = 0;
}
