#include "cmd/sbx-broker/websocket.h"

#include <sys/param.h>

/* The bits of a frame's first byte, and of its second. */
enum { FINAL = 0x80, RESERVED = 0x70, OPCODE = 0x0f, CONTROL = 0x08 };
enum { MASKED = 0x80 };

/* A second byte above MAX_SHORT_LENGTH says how many more bytes hold the length. */
enum { MAX_SHORT_LENGTH = 125, TWO_BYTES = 126, EIGHT_BYTES = 127 };

/* A frame up to this size is read whole, and so is not split. */
enum { MAX_HELD_FRAME = 64 << 10 };

static size_t length_bytes(unsigned second)
{
	if (second <= MAX_SHORT_LENGTH)
		return 0;
	return second == TWO_BYTES ? 2 : 8;
}

static void write_frame(struct peer *client, unsigned first, struct http_text payload)
{
	uint8_t header[10] = { (uint8_t)first, (uint8_t)payload.size };

	if (payload.size > MAX_SHORT_LENGTH)
		header[1] = payload.size > UINT16_MAX ? EIGHT_BYTES : TWO_BYTES;

	size_t more = length_bytes(header[1]);
	for (size_t i = 0; i < more; i++)
		header[2 + i] = (uint8_t)((uint64_t)payload.size >> 8 * (more - 1 - i));
	peer_write(client, (struct http_text){ (const char *)header, 2 + more });
	peer_write(client, payload);
}

static void pass_data(struct websocket *w, struct scrubber *scrubber, struct buffer *in,
		      struct peer *client)
{
	struct http_text piece = buffer_take(in, (size_t)MIN(in->size, w->left));

	w->left -= piece.size;
	bool last = w->final && !w->left;
	write_frame(client, (last ? FINAL : 0) | w->opcode, scrub_stream(scrubber, piece, last));
	w->opcode = 0; /* a continuation */
}

/* A control frame may come between the fragments of a message, and cannot be split itself. */
static void pass_control(const struct scrubber *scrubber, unsigned first, struct http_text payload,
			 struct peer *client)
{
	AUTO_BUFFER struct buffer clean = { 0 };

	scrub_text(scrubber, payload, &clean);
	write_frame(client, first, buffer_take(&clean, MIN(clean.size, MAX_SHORT_LENGTH)));
}

static bool start_frame(struct websocket *w, struct scrubber *scrubber, struct buffer *in,
			struct peer *client)
{
	const uint8_t *header = (const uint8_t *)buffer_text(in).data;

	if (in->size < 2)
		return false;
	unsigned first = header[0];
	if (first & RESERVED || header[1] & MASKED ||
	    (first & CONTROL && header[1] > MAX_SHORT_LENGTH)) {
		w->unframed = true;
		return true;
	}

	size_t more = length_bytes(header[1]);
	uint64_t length = more ? 0 : header[1];
	if (in->size < 2 + more)
		return false;
	for (size_t i = 0; i < more; i++)
		length = length << 8 | header[2 + i];
	if (length <= MAX_HELD_FRAME && in->size < 2 + more + length)
		return false;

	buffer_take(in, 2 + more);
	if (first & CONTROL) {
		pass_control(scrubber, first, buffer_take(in, (size_t)length), client);
		return true;
	}
	*w = (struct websocket){ length, first & OPCODE, first & FINAL };
	pass_data(w, scrubber, in, client);
	return true;
}

bool websocket_advance(struct websocket *w, struct scrubber *scrubber, struct buffer *in,
		       struct peer *client)
{
	if (!in->size)
		return false;
	if (w->unframed || !scrubber->patterns.count)
		peer_write(client,
			   scrub_stream(scrubber, buffer_take(in, in->size), false /* last */));
	else if (w->left)
		pass_data(w, scrubber, in, client);
	else
		return start_frame(w, scrubber, in, client);
	return true;
}
