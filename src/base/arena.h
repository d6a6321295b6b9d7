/*
 * Memory that is freed all at once.
 *
 * Every input is bounded before it is parsed, so running out of memory is not an error that
 * callers could act on: these functions abort instead of returning NULL.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

/* Zero it to start. */
struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* Returns `count` zeroed elements, aligned for any type. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *data,
						  size_t size);
__attribute__((returns_nonnull)) char *arena_strndup(struct arena *arena, const char *text,
						     size_t length);
__attribute__((returns_nonnull, format(printf, 2, 3))) char *arena_printf(struct arena *arena,
									  const char *fmt, ...);
__attribute__((returns_nonnull, format(printf, 2, 0))) char *
arena_vprintf(struct arena *arena, const char *fmt, va_list args);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

/*
 * A growable array.  One zeroed element always follows the last, so a list of strings serves as
 * an argv.  A copy of the struct shares the items: set its `capacity` to 0 before pushing to it.
 */
#define LIST(type)               \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Returns storage for the list's items with room for one more. */
__attribute__((returns_nonnull)) void *arena_grow(struct arena *arena, const void *items,
						  size_t count, size_t *capacity, size_t size);

/* Appends a zeroed element and yields its address. */
#define LIST_PUSH(arena, list)                                                              \
	((list)->items = arena_grow(arena, (list)->items, (list)->count, &(list)->capacity, \
				    sizeof(__typeof__(*(list)->items))),                    \
	 &(list)->items[(list)->count++])

#define LIST_EACH(item, list) \
	for (__auto_type item = (list).items; item && item < (list).items + (list).count; item++)

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))

#define ARRAY_EACH(item, array) \
	for (__typeof__(&(array)[0]) item = (array); item < (array) + COUNT_OF(array); item++)

struct pair {
	const char *key, *value;
};

typedef LIST(const char *) string_list;
typedef LIST(struct pair) pair_list;
