/*
 * The link carries frames between the host and the guest, over one virtio-serial port.  A frame is
 * a struct frame and then its payload.  A received frame reaches the handler only if its type is
 * known and its size is within that type's bounds.
 *
 * A session is one process in the guest, together with its streams.  The process may also have a
 * descriptor 3, a socket whose two directions are two more streams.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/poll.h"
#include "protocol/command_link.h"

/*
 * A saved VM keeps the init that it was prepared with, and a container keeps its runner, across an
 * upgrade.  So the numbers and layouts in this file must not change.  If they have to, raise this
 * version, and the host refuses an older guest.
 */
#define LINK_VERSION PACKAGE_VERSION "/2"

enum {
	LINK_MAX_PAYLOAD = 32 << 10,
	LINK_MAX_TEXT = sizeof((struct error){ 0 }).text - 1,
	LINK_PAGE_BYTES = 4096,
	LINK_SESSIONS = 256, /* 0 is the container's first process, and the others are execs */
};

/* A session's streams.  The first three are stdin, stdout and stderr. */
enum { STANDARD_STREAMS = 3, EXTRA_INPUT = STANDARD_STREAMS, EXTRA_OUTPUT, LINK_STREAMS };

/* Returns whether a stream runs from the host to the guest. */
static inline bool link_is_input(unsigned stream)
{
	return stream == 0 || stream == EXTRA_INPUT;
}

enum frame_type {
	FRAME_HELLO = 1, /* sent by the host; the guest replies with its LINK_VERSION */

	/* From the host. */
	FRAME_WAKE,   /* struct frame_wake */
	FRAME_SPEC,   /* a piece of the runner spec for the next FRAME_START */
	FRAME_START,  /* struct frame_start */
	FRAME_SIGNAL, /* `value` is the signal */
	FRAME_RESIZE, /* struct winsize */

	/* In either direction, about one stream. */
	FRAME_DATA,
	FRAME_END,    /* the writer has finished */
	FRAME_CREDIT, /* the reader has room for `value` more bytes */
	FRAME_REFUSE, /* the reader has closed the stream */

	/*
	 * From the guest, as the last frame of a session.  The payload is a struct frame_exit,
	 * truncated after its text.
	 */
	FRAME_EXIT,
	/*
	 * From the guest, with the payload of FRAME_EXIT.  A supervised exec's program has ended
	 * and its output has been sent, but processes that it left still have its stdout or stderr.
	 */
	FRAME_LEFT,
	FRAME_STARTED, /* from the guest; `value` is the program's pid in the container */
	FRAME_ORDER,   /* from the host; struct frame_order */
	FRAME_ANSWER,  /* from the guest; an order's int32_t errno or 0, and `value` is its exec */
	FRAME_LIMIT,   /* from the host; `value` is a new memory limit, in LINK_PAGE_BYTES */
	FRAME_TYPES,
};

struct frame {
	uint8_t type, stream;
	uint16_t session;
	uint32_t value;
	uint32_t size; /* of the payload that follows */
};

/* What a restored VM lacks: the current time, fresh entropy, and what differs between VMs. */
struct frame_wake {
	int64_t seconds, nanoseconds;
	uint8_t seed[64];
	uint32_t cpus;    /* how many are to be online */
	uint32_t network; /* true if a network device has been plugged in */
};

struct frame_start {
	struct winsize size;
	uint32_t exec;   /* a number that no other exec gets, or 0 for the first process */
	bool merged;     /* stdout and stderr are one file */
	bool extra;      /* the process gets a descriptor 3 */
	bool supervised; /* see FRAME_LEFT */
	bool unused;
};

/* A signal for an exec, whose session may be over: see protocol/command_link.h. */
struct frame_order {
	uint32_t exec;
	struct link_signal signal;
};

/* The limits that the workload ran into inside the guest. */
enum { EXIT_HIT_MEMORY = 1 << 0, EXIT_HIT_PIDS = 1 << 1 };

/* How a process in the guest ended. */
struct frame_exit {
	uint8_t code, signal;
	uint8_t hits;                 /* EXIT_HIT_* */
	char text[LINK_MAX_TEXT + 1]; /* why it failed to start; sent without the NUL */
};

/* Handles one received frame.  `payload` is valid only during the call. */
typedef int link_handler(void *context, const struct frame *frame, const void *payload,
			 struct error *err);

/* One end of the link.  Set `fd`, `handle` and `context`, and zero the rest. */
struct link {
	int fd; /* non-blocking */
	link_handler *handle;
	void *context;

	size_t received; /* bytes of `in` that have arrived */
	struct {
		struct frame frame;
		char payload[LINK_MAX_PAYLOAD];
	} in;
	char *out; /* the send queue; bytes `sent` to `queued` are still to be written */
	size_t sent, queued, capacity;
};

/*
 * Queues a frame with frame.size bytes of payload.  The queue has no limit, so check
 * link_has_room() before sending anything that the other end can provoke.
 */
void link_send(struct link *link, struct frame frame, const void *payload);

/* Returns whether the send queue is short enough to take more data. */
bool link_has_room(const struct link *link);

/*
 * Adds the link to `set`, whose next run then calls link_receive() if there is input.  That run
 * also returns when queued frames can be written, which the caller does with link_flush().
 */
void link_watch(struct link *link, struct poll_set *set);

/* Writes as much of the send queue as the descriptor accepts without blocking. */
int link_flush(struct link *link, struct error *err);

/* Reads once, and passes the bytes to link_feed().  Fails with EPIPE at the end of file. */
int link_receive(struct link *link, struct error *err);

/*
 * Parses received bytes, and calls the handler for each complete frame.  After a failure the link
 * must not be used again.
 */
int link_feed(struct link *link, const void *bytes, size_t size, struct error *err);

/* Frees the send queue.  Does not close the descriptor. */
void link_free(struct link *link);
