#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { BLOCK_SIZE = 0 }; /* makes every allocation a large one, so that ASan sees overruns */
#else
enum { BLOCK_SIZE = 32 * 1024 };
#endif

struct arena_block {
	struct arena_block *next;
	alignas(max_align_t) char data[];
};

/* Adds a block from malloc() to the arena and returns its data.  Aborts if `block` is NULL. */
static char *add_block(struct arena *arena, struct arena_block *block)
{
	if (!block)
		abort();
	block->next = arena->blocks;
	arena->blocks = block;
	return block->data;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;
	/* The bound keeps the additions below from overflowing. */
	if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
		abort();
	if (bytes > BLOCK_SIZE / 4) /* a large allocation gets a block of its own */
		return add_block(arena, calloc(1, sizeof(struct arena_block) + bytes));

	bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
	if (!arena->next || bytes > arena->left) {
		/* Not calloc(): zeroing the whole block would fault in pages that stay unused. */
		arena->next = add_block(arena, malloc(sizeof(struct arena_block) + BLOCK_SIZE));
		arena->left = BLOCK_SIZE;
	}
	char *start = arena->next;
	arena->next += bytes;
	arena->left -= bytes;
	return memset(start, 0, bytes);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, 1, size);
	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_copy_text(arena, text, strlen(text)) : NULL;
}

char *arena_copy_text(struct arena *arena, const char *text, size_t length)
{
	return memcpy(arena_alloc(arena, 1, length + 1), text, length);
}

char *arena_vprintf(struct arena *arena, const char *fmt, va_list args)
{
	char *text;

	int length = vasprintf(&text, fmt, args);
	if (length < 0)
		abort();
	char *copy = arena_copy_text(arena, text, (size_t)length);
	free(text);
	return copy;
}

char *arena_printf(struct arena *arena, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	char *text = arena_vprintf(arena, fmt, args);
	va_end(args);
	return text;
}

void *arena_make_room(struct arena *arena, const void *items, size_t count, size_t *capacity,
		      size_t size)
{
	if (count < *capacity)
		return (void *)items;
	*capacity = count * 2 + 4;
	/* The extra element is the zeroed one that follows the last item of every LIST. */
	void *grown = arena_alloc(arena, *capacity + 1, size);
	return count ? memcpy(grown, items, count * size) : grown;
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){ 0 };
}
