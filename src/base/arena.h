/*
 * Arenas, which hand out memory that is freed all at once, and lists that grow in an arena.
 *
 * Every input is bounded before it is parsed, so running out of memory is not an error that callers
 * could act on: these functions abort instead of returning NULL.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

/* A zeroed struct is an empty arena. */
struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

/* Frees a local arena when it goes out of scope. */
#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* Allocates `count` zeroed elements of `size` bytes, aligned for any type. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t count, size_t size);

/* Returns a copy of `size` bytes. */
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *data,
						  size_t size);

/* Returns a copy of a string, or NULL if it is NULL. */
char *arena_strdup(struct arena *arena, const char *text);

/* Returns a copy of exactly `length` bytes of `text`, followed by a NUL. */
__attribute__((returns_nonnull)) char *arena_copy_text(struct arena *arena, const char *text,
						       size_t length);

/* Returns a newly allocated string, formatted as by printf(). */
__attribute__((returns_nonnull, format(printf, 2, 3))) char *arena_printf(struct arena *arena,
									  const char *fmt, ...);

/* Does the same as arena_printf(), with a va_list. */
__attribute__((returns_nonnull, format(printf, 2, 0))) char *
arena_vprintf(struct arena *arena, const char *fmt, va_list args);

/* Frees everything that was allocated from the arena, which can then be used again. */
void arena_free(struct arena *arena);

/* Allocates one zeroed `type`. */
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))

/*
 * Declares a growable array, which is empty when zeroed.  One zeroed element always follows the
 * last, so a list of strings serves as an argv.  A copy of the struct shares the items: set the
 * copy's `capacity` to 0 before pushing to it.
 */
#define LIST(type)               \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Returns `items`, or a larger copy if there is no room for one more.  Used by LIST_PUSH. */
__attribute__((returns_nonnull)) void *arena_make_room(struct arena *arena, const void *items,
						       size_t count, size_t *capacity, size_t size);

/* Appends a zeroed element and returns its address, which is valid until the next push. */
#define LIST_PUSH(arena, list)                                                                   \
	((list)->items = arena_make_room(arena, (list)->items, (list)->count, &(list)->capacity, \
					 sizeof(__typeof__(*(list)->items))),                    \
	 &(list)->items[(list)->count++])

/* Loops over a LIST, with `item` pointing at each element in turn. */
#define LIST_EACH(item, list) \
	for (__auto_type item = (list).items; item && item < (list).items + (list).count; item++)

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))

/* Loops over a C array, with `item` pointing at each element in turn. */
#define ARRAY_EACH(item, array) \
	for (__typeof__(&(array)[0]) item = (array); item < (array) + COUNT_OF(array); item++)

struct pair {
	const char *key, *value;
};

typedef LIST(const char *) string_list;
typedef LIST(struct pair) pair_list;
