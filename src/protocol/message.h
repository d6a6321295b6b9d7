/*
 * The one protocol that the runtime's processes speak to each other, over SOCK_SEQPACKET sockets.
 *
 * Each packet is a frame: a header with the protocol's version, and then a body.  A descriptor may
 * come with it.  A container's monitor process, or its first process while that waits to be
 * started, can outlive the binary that created it.  So a type's number never changes, a structured
 * body is JSON whose unknown keys are ignored, and any other change raises PROTOCOL_VERSION.
 */
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "protocol/frame.h"
#include "json/schema.h"

/* One end of a socket that carries messages. */
struct channel {
	int fd;
	bool unframed; /* the peer is from a release before this protocol: see unframed.h */
};

#define CHANNEL(fd) ((struct channel){ (fd) })

/* Declares a `struct message` whose descriptor is closed at the end of the scope. */
#define AUTO_MESSAGE(name) \
	__attribute__((cleanup(message_close))) struct message name = { .fd = -1 }

/*
 * Sends a message with no body.  `passed_fd` goes with it unless it is negative.
 * This allocates no memory, so it works under any rlimit.
 */
int message_send(struct channel channel, enum message_type type, int32_t value, int passed_fd,
		 struct error *err);

/* Sends a message with a body.  One that is too large for the frame is passed as a memfd. */
int message_send_body(struct channel channel, enum message_type type, int32_t value,
		      const void *body, size_t size, struct error *err);

/* Sends a message with both a body, which must fit in the frame, and a descriptor. */
int message_send_with(struct channel channel, enum message_type type, const void *body, size_t size,
		      int passed_fd, struct error *err);

/* Sends a message whose body is `object` as JSON. */
int message_send_object(struct channel channel, enum message_type type, const struct schema *schema,
			const void *object, struct error *err);

/* Sends `failure` as MESSAGE_FAILED, without allocating memory.  The peer may be gone already. */
void message_send_error(struct channel channel, const struct error *failure);

/*
 * Waits for the next message.  When the peer has closed its end, the type is MESSAGE_END.
 *
 * MESSAGE_FAILED is returned as the peer's error, with its code and kind.  A packet that is not a
 * frame is EPROTO, and a frame of a later version EPROTONOSUPPORT.
 */
int message_receive(struct channel channel, struct message *message, struct error *err);

/* Receives a message that must be of `type`.  The end of the channel is EPIPE. */
int message_expect(struct channel channel, enum message_type type, struct message *message,
		   struct error *err);

/* Copies a received message's body into the arena, with a NUL after it. */
int message_body(struct arena *arena, const struct message *message, struct file_text *body,
		 struct error *err);

/* Decodes a received message's JSON body into `object`, which starts zeroed. */
int message_object(struct arena *arena, const struct message *message, const struct schema *schema,
		   void *object, struct error *err);

/* Closes the descriptor that came with a message, unless fd_take() has taken it. */
void message_close(struct message *message);
