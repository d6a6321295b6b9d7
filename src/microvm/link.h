/*
 * Frames between the host and the guest, over one virtio-serial port.  Both ends are built from
 * this file.  Whatever arrives has a known type and a size within that type's bounds.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Raise the number with any change to this file, so that an init that is out of date is noticed. */
#define LINK_VERSION PACKAGE_VERSION "/1"

enum {
	LINK_MAX_PAYLOAD = 32 << 10,
	LINK_MAX_TEXT = sizeof((struct error){ 0 }).text - 1,
	LINK_SESSIONS = 64, /* 0 is the container's first process, and the others are execs */
	LINK_STREAMS = 3,
};

enum frame_type {
	FRAME_HELLO = 1, /* the host asks, and the guest answers with its LINK_VERSION */

	/* From the host. */
	FRAME_WAKE,   /* struct frame_wake */
	FRAME_SPEC,   /* a piece of the job for the next start */
	FRAME_START,  /* struct winsize; `value` is true if stdout and stderr are one file */
	FRAME_SIGNAL, /* `value` */
	FRAME_RESIZE, /* struct winsize */

	/* About one stream, either way. */
	FRAME_DATA,
	FRAME_END,    /* the writer has finished */
	FRAME_CREDIT, /* the reader has room for `value` more bytes */
	FRAME_REFUSE, /* the reader has gone */

	/* From the guest, and its last word on a session: struct frame_exit, cut after its text. */
	FRAME_EXIT,
	FRAME_TYPES,
};

struct frame {
	uint8_t type, stream;
	uint16_t session;
	uint32_t value;
	uint32_t size; /* of the payload that follows */
};

/* What a VM that was saved cannot know. */
struct frame_wake {
	int64_t seconds, nanoseconds;
	uint8_t seed[64];
};

enum { EXIT_HIT_MEMORY = 1 << 0, EXIT_HIT_PIDS = 1 << 1 };

struct frame_exit {
	uint8_t code, signal;
	uint8_t hits;                 /* EXIT_HIT_* */
	char text[LINK_MAX_TEXT + 1]; /* why it did not run; sent without its NUL */
};

/* `payload` lasts until this returns. */
typedef int link_handler(void *context, const struct frame *frame, const void *payload,
			 struct error *err);

/* Set the first three, and zero the rest. */
struct link {
	int fd; /* does not block */
	link_handler *handle;
	void *context;

	size_t received;
	struct {
		struct frame frame;
		char payload[LINK_MAX_PAYLOAD];
	} in;
	char *out;
	size_t sent, queued, capacity;
};

/* Queues a frame.  Whoever sends at the other end's bidding asks link_has_room() first. */
void link_send(struct link *link, struct frame frame, const void *payload);
bool link_has_room(const struct link *link);

/* What to poll `fd` for. */
short link_events(const struct link *link);

/* Writes what the descriptor takes. */
int link_flush(struct link *link, struct error *err);

/* Reads what has come, and hands each whole frame on.  The end of the link is EPIPE. */
int link_receive(struct link *link, struct error *err);

/* The same for bytes that are here already.  After a failure the link is of no more use. */
int link_feed(struct link *link, const void *bytes, size_t size, struct error *err);

void link_free(struct link *link);
