/* Replaces keys in what a server sends, before the workload gets it. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "cmd/sbx-broker/buffer.h"

enum { SCRUB_FILTER_BITS = 15 };

struct scrub_pattern {
	struct http_text secret, replacement;
};

/* A zeroed struct replaces nothing. */
struct scrubber {
	struct arena arena;
	LIST(struct scrub_pattern) patterns;
	size_t shortest, longest; /* among the patterns' secrets, in bytes */
	/* Has a bit set for the hash of each four bytes near the start of a secret. */
	uint8_t filter[(1 << SCRUB_FILTER_BITS) / 8];
	struct buffer held;   /* the end of the input so far, which may be the start of a secret */
	struct buffer output; /* for the result of scrub_stream() */
};

/* Makes the scrubber replace `secret`, which is not empty.  Both texts are copied. */
void scrub_add(struct scrubber *s, struct http_text secret, struct http_text replacement);

/* Makes the scrubber replace a key, both as it is and within any text that is in base64. */
void scrub_add_key(struct scrubber *s, struct http_text key, struct http_text replacement);

/* Appends a scrubbed copy of a complete text to `out`. */
void scrub_text(const struct scrubber *s, struct http_text text, struct buffer *out);

/*
 * Scrubs the next piece of a body, and returns the bytes that may be passed on, which are valid
 * until the next call.  Unless the piece is the `last`, an end that may start a secret is held
 * back.
 */
struct http_text scrub_stream(struct scrubber *s, struct http_text piece, bool last);

/* Frees the scrubber's memory, which leaves it zeroed. */
void scrub_free(struct scrubber *s);
