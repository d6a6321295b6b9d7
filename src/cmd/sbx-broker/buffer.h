/* A queue of bytes that grows as needed.  A zeroed struct is empty. */
#pragma once

#include "base/error.h"
#include "http/text.h"

struct buffer {
	char *memory;
	size_t start, size, capacity; /* the queued bytes are `size` from memory[start] */
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

/* Returns the queued bytes, which stay in place until the buffer is added to or freed. */
struct http_text buffer_text(const struct buffer *b);

/* Returns room for `size` more bytes.  The caller adds what it stores there to b->size. */
char *buffer_room(struct buffer *b, size_t size);

/* Appends bytes. */
void buffer_add(struct buffer *b, struct http_text bytes);

/* Appends text, formatted as by printf(). */
PRINTF(2) void buffer_printf(struct buffer *b, const char *fmt, ...);

/* Removes the first `size` bytes and returns them.  They stay in place as for buffer_text(). */
struct http_text buffer_take(struct buffer *b, size_t size);

/* Frees the buffer's memory, which leaves it empty. */
void buffer_free(struct buffer *b);

/* Returns a string's bytes, without the NUL. */
struct http_text text_of(const char *string);

/* The arguments for "%.*s". */
#define TEXT_ARGS(text) (int)(text).size, (text).data
