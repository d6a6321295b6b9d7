#include "cmd/sbx-broker/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"

enum { MIN_CAPACITY = 1024 };

struct http_text buffer_text(const struct buffer *b)
{
	return (struct http_text){ b->memory ? b->memory + b->start : "", b->size };
}

char *buffer_room(struct buffer *b, size_t size)
{
	if (b->memory && b->start + b->size + size <= b->capacity)
		return b->memory + b->start + b->size;

	if (b->memory)
		memmove(b->memory, b->memory + b->start, b->size);
	b->start = 0;
	if (!b->memory || b->size + size > b->capacity) {
		b->capacity = MAX(MAX(MIN_CAPACITY, 2 * b->size), b->size + size);
		b->memory = realloc(b->memory, b->capacity);
		if (!b->memory)
			abort();
	}
	return b->memory + b->size;
}

void buffer_add(struct buffer *b, struct http_text bytes)
{
	memcpy(buffer_room(b, bytes.size), bytes.data, bytes.size);
	b->size += bytes.size;
}

void buffer_printf(struct buffer *b, const char *fmt, ...)
{
	AUTO_FREE char *text = NULL;
	va_list args;

	va_start(args, fmt);
	if (vasprintf(&text, fmt, args) < 0)
		abort();
	va_end(args);
	buffer_add(b, text_of(text));
}

struct http_text buffer_take(struct buffer *b, size_t size)
{
	struct http_text taken = { buffer_text(b).data, size };

	b->size -= size;
	b->start = b->size ? b->start + size : 0;
	return taken;
}

void buffer_free(struct buffer *b)
{
	free(b->memory);
	*b = (struct buffer){ 0 };
}

struct http_text text_of(const char *string)
{
	return (struct http_text){ string, strlen(string) };
}
