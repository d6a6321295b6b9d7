/* Pieces of an HTTP message, and the classes of characters that RFC 9110 builds them from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Bytes within the buffer that a message was read from.  No NUL follows them. */
struct http_text {
	const char *data;
	size_t size;
};

/* Returns whether `text` is `word`, ignoring case. */
bool http_text_is(struct http_text text, const char *word);

/* Returns whether `text` is exactly `word`.  Methods are compared this way. */
bool http_text_equal(struct http_text text, const char *word);

/* Removes the first `count` bytes from `text`, which has at least that many, and returns them. */
struct http_text http_text_take(struct http_text *text, size_t count);

/* Removes the first bytes of `text` for which `accept` is true, and returns them. */
struct http_text http_text_take_while(struct http_text *text, bool accept(unsigned char));

/*
 * Removes all up to the first `separator` from `text`, or all of `text` if it has none.  Returns
 * the removed bytes without the separator, and without white space at either end.
 */
struct http_text http_text_take_item(struct http_text *text, char separator);

/* Returns whether `c` may be in a method or a field's name. */
bool http_is_token_char(unsigned char c);

/* Returns whether `c` may be in a field's value: a tab, or any byte that is not a control. */
bool http_is_value_char(unsigned char c);

/* Returns whether `c` is a decimal digit. */
bool http_is_digit(unsigned char c);
