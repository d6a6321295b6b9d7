/* Small questions about strings, and making strings of unknown origin safe to show. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/arena.h"

/* Either may be NULL. */
static inline bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool text_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether `word` is one of `words`, which blanks, commas or newlines separate. */
bool text_has_word(const char *words, const char *word);

const char *text_join(struct arena *arena, const char *const *items, size_t count,
		      const char *separator);

/* A copy that is valid UTF-8 on one line: control characters and stray bytes become \xNN. */
const char *text_printable(struct arena *arena, const char *text);

/* A copy that is valid UTF-8, with U+FFFD for each stray byte.  *size may count NULs. */
const char *text_valid(struct arena *arena, const char *bytes, size_t *size);
