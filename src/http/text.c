#include "http/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

bool http_text_is(struct http_text text, const char *word)
{
	return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

bool http_text_equal(struct http_text text, const char *word)
{
	return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

struct http_text http_text_take(struct http_text *text, size_t count)
{
	struct http_text taken = { text->data, count };

	text->data += count;
	text->size -= count;
	return taken;
}

struct http_text http_text_take_while(struct http_text *text, bool accept(unsigned char))
{
	size_t count = 0;

	while (count < text->size && accept((unsigned char)text->data[count]))
		count++;
	return http_text_take(text, count);
}

static bool is_space(unsigned char c)
{
	return isspace(c);
}

struct http_text http_text_take_item(struct http_text *text, char separator)
{
	const char *end = memchr(text->data, separator, text->size);
	struct http_text item = http_text_take(text, end ? (size_t)(end - text->data) : text->size);

	if (end)
		http_text_take(text, 1);
	http_text_take_while(&item, is_space);
	while (item.size && is_space((unsigned char)item.data[item.size - 1]))
		item.size--;
	return item;
}

bool http_is_token_char(unsigned char c)
{
	return isalnum(c) || (c && strchr("!#$%&'*+-.^_`|~", c));
}

bool http_is_value_char(unsigned char c)
{
	return c == '\t' || !iscntrl(c);
}

bool http_is_digit(unsigned char c)
{
	return isdigit(c);
}
