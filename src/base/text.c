#include "base/text.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

bool text_has_word(const char *words, const char *word)
{
	size_t wanted = strlen(word);

	while (*(words += strspn(words, " ,\n"))) {
		size_t length = strcspn(words, " ,\n");
		if (length == wanted && memcmp(words, word, length) == 0)
			return true;
		words += length;
	}
	return false;
}

const char *text_join(struct arena *arena, const char *const *items, size_t count,
		      const char *separator)
{
	size_t size = 1;
	for (size_t i = 0; i < count; i++)
		size += strlen(items[i]) + strlen(separator);

	char *text = arena_alloc(arena, 1, size), *end = text;
	for (size_t i = 0; i < count; i++)
		end = stpcpy(stpcpy(end, i ? separator : ""), items[i]);
	return text;
}

/* Decodes one non-ASCII UTF-8 character.  Returns its length, or 0 if it is invalid. */
static size_t decode(const char *text, size_t size, wchar_t *wide)
{
	if (MB_CUR_MAX == 1)
		setlocale(LC_CTYPE, "C.UTF-8"); /* loaded late: ASCII text never needs it */
	size_t length = mbrtowc(wide, text, size, &(mbstate_t){ 0 });
	return length <= 4 && *wide <= 0x10ffff ? length : 0;
}

/* Returns the length of the character at `text`, or 0 if it is not printable. */
static size_t printable_length(const char *text)
{
	if ((unsigned char)*text < 0x80)
		return *text >= ' ' && *text != 0x7f;

	wchar_t wide = 0;
	size_t length = decode(text, strnlen(text, 4), &wide);
	return iswprint((wint_t)wide) ? length : 0;
}

const char *text_printable(struct arena *arena, const char *text)
{
	char *copy = arena_alloc(arena, strlen(text) + 1, 4), *end = copy;

	while (*text) {
		size_t length = printable_length(text);
		if (length)
			end = mempcpy(end, text, length);
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*text);
		text += length ?: 1;
	}
	return copy;
}

const char *text_valid(struct arena *arena, const char *bytes, size_t *size)
{
	char *copy = arena_alloc(arena, *size + 1, 3), *end = copy;
	wchar_t wide = 0;

	for (size_t at = 0, length; at < *size; at += length ?: 1) {
		length =
			(unsigned char)bytes[at] < 0x80 ? 1 : decode(bytes + at, *size - at, &wide);
		end = length ? mempcpy(end, bytes + at, length) : stpcpy(end, "\xef\xbf\xbd");
	}
	*size = (size_t)(end - copy);
	return copy;
}
