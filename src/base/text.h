/* Comparing and joining strings, and making untrusted strings safe to show. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/arena.h"

/* Returns whether two strings are equal.  Either may be NULL, which equals only NULL. */
static inline bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Returns whether `text` starts with `prefix`. */
static inline bool text_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns the length of the UTF-8 byte order mark that `size` bytes start with, or 0. */
static inline size_t text_mark_length(const char *bytes, size_t size)
{
	return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* Returns whether `word` is in `words`, a list separated by spaces, commas or newlines. */
bool text_has_word(const char *words, const char *word);

/* Returns whether one of the items is equal to `text`. */
bool text_listed(const string_list *list, const char *text);

/* Returns the items as one string, with `separator` between them. */
const char *text_join(struct arena *arena, const char *const *items, size_t count,
		      const char *separator);

/*
 * Returns the length of the control character that `text` starts with, and stores its code point,
 * or returns 0.  Those are C0, DEL, C1, and the line and paragraph separators U+2028 and U+2029.
 */
size_t text_control_length(const char *text, unsigned *code);

/* Returns a one-line UTF-8 copy, in which control characters and invalid bytes become \xNN. */
const char *text_printable(struct arena *arena, const char *text);

/*
 * Returns a valid UTF-8 copy of *size bytes, with U+FFFD for each invalid byte, and sets *size to
 * the length of the copy.  NUL bytes are kept.
 */
const char *text_valid(struct arena *arena, const char *bytes, size_t *size);
