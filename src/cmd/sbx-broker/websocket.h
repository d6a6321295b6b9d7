/*
 * Scrubs what a server sends on a WebSocket (RFC 6455).  A frame states its length, which scrubbing
 * changes, so each frame is written anew, and a large one becomes several fragments.
 */
#pragma once

#include "cmd/sbx-broker/peer.h"
#include "cmd/sbx-broker/scrub.h"

/* A zeroed struct is at the start of a connection. */
struct websocket {
	uint64_t left;  /* the payload bytes that the current frame still has */
	uint8_t opcode; /* for the next fragment that is written */
	bool final;     /* the current frame is the last of its message */
	bool unframed;  /* the server sent something else than a plain frame: scrub mere bytes */
};

/* Moves the next frame, or a part of it, from `in` to the client.  Returns whether it did. */
bool websocket_advance(struct websocket *w, struct scrubber *scrubber, struct buffer *in,
		       struct peer *client);
