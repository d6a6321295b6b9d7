#include "base/text.h"

#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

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

/* Decodes one UTF-8 character, in any locale.  Returns its length, or 0 if it is invalid. */
static size_t decode(const char *text, size_t size, wchar_t *wide)
{
	static iconv_t converter; /* opened late: ASCII text never needs it */

	*wide = (unsigned char)*text;
	if (*wide < 0x80)
		return 1;
	/* The C library has this conversion built in, so only a lack of memory makes it fail. */
	if (!converter && (intptr_t)(converter = iconv_open("WCHAR_T", "UTF-8")) == -1)
		abort();

	char *in = (char *)text, *out = (char *)wide;
	size_t in_left = MIN(size, 4), out_left = sizeof *wide;
	iconv(converter, &in, &in_left, &out, &out_left);
	return out_left == 0 && *wide <= 0x10ffff ? (size_t)(in - text) : 0;
}

size_t text_control_length(const char *text, unsigned *code)
{
	const unsigned char *byte = (const unsigned char *)text;

	if (byte[0] < ' ' || byte[0] == 0x7f) {
		*code = byte[0];
		return 1;
	}
	/* C1, which is U+0080 to U+009F, in UTF-8. */
	if (byte[0] == 0xc2 && byte[1] >= 0x80 && byte[1] <= 0x9f) {
		*code = byte[1];
		return 2;
	}
	/* U+2028 and U+2029 in UTF-8. */
	if (byte[0] == 0xe2 && byte[1] == 0x80 && (byte[2] == 0xa8 || byte[2] == 0xa9)) {
		*code = 0x2028 + (byte[2] & 1U);
		return 3;
	}
	return 0;
}

/* Returns the length of the character at `text`, or 0 if it is invalid or a control character. */
static size_t printable_length(const char *text)
{
	if (text_control_length(text, &(unsigned){ 0 }))
		return 0;
	return decode(text, strnlen(text, 4), &(wchar_t){ 0 });
}

const char *text_printable(struct arena *arena, const char *text)
{
	/* At worst, each byte becomes the four of \xNN. */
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
	/* At worst, each byte becomes the three of U+FFFD. */
	char *copy = arena_alloc(arena, *size + 1, 3), *end = copy;
	wchar_t wide = 0;

	for (size_t at = 0, length; at < *size; at += length ?: 1) {
		length = decode(bytes + at, *size - at, &wide);
		end = length ? mempcpy(end, bytes + at, length) : stpcpy(end, "\xef\xbf\xbd");
	}
	*size = (size_t)(end - copy);
	return copy;
}

bool text_listed(const string_list *list, const char *text)
{
	LIST_EACH(item, *list)
		if (text_equal(*item, text))
			return true;
	return false;
}
