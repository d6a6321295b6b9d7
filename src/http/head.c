#include "http/head.h"

#include <ctype.h>
#include <string.h>

/*
 * A position in a head.  The first step that fails or runs out of bytes sets `result`, and the
 * later steps then do nothing.
 */
struct reader {
	struct http_text rest;
	enum http_result result;
};

static bool is_reading(const struct reader *r)
{
	return r->result == HTTP_COMPLETE;
}

/* Stops reading, because the next byte is wrong or has not arrived. */
static void stop(struct reader *r)
{
	if (is_reading(r))
		r->result = r->rest.size ? HTTP_INVALID : HTTP_INCOMPLETE;
}

/* Takes the next byte if it is `c`, and returns whether it was. */
static bool skip(struct reader *r, char c)
{
	bool found = is_reading(r) && r->rest.size && *r->rest.data == c;

	if (found)
		http_text_take(&r->rest, 1);
	return found;
}

static void expect(struct reader *r, const char *text)
{
	for (; *text; text++)
		if (!skip(r, *text))
			stop(r);
}

/* Takes one or more bytes for which `accept` is true. */
static struct http_text read_word(struct reader *r, bool accept(unsigned char))
{
	struct http_text word = http_text_take_while(&r->rest, accept);

	if (!word.size)
		stop(r);
	return word;
}

static unsigned read_digit(struct reader *r, int lowest)
{
	for (int digit = lowest; digit <= '9'; digit++)
		if (skip(r, (char)digit))
			return (unsigned)(digit - '0');
	stop(r);
	return 0;
}

static unsigned read_version(struct reader *r)
{
	expect(r, "HTTP/1.");
	return read_digit(r, '0');
}

/* Takes CRLF or a bare LF, and returns the one that it was. */
static const char *read_line_end(struct reader *r)
{
	const char *end = skip(r, '\r') ? "\r\n" : "\n";

	expect(r, "\n");
	return end;
}

static bool at_line_end(const struct reader *r)
{
	return r->rest.size && (*r->rest.data == '\r' || *r->rest.data == '\n');
}

/* Reads the rest of a head.  Each field must end with `line_end`, unless that is NULL. */
static enum http_result read_fields(struct reader *r, const char *line_end, const char *start,
				    struct http_head *head)
{
	if (!is_reading(r))
		return r->result;
	head->fields.data = r->rest.data;
	while (is_reading(r) && !at_line_end(r)) {
		read_word(r, http_is_token_char);
		expect(r, ":");
		http_text_take_while(&r->rest, http_is_value_char);
		if (line_end)
			expect(r, line_end);
		else
			read_line_end(r);
	}
	head->fields.size = (size_t)(r->rest.data - head->fields.data);
	read_line_end(r);
	head->size = (size_t)(r->rest.data - start);
	return r->result;
}

/* Bytes above 127 are not valid in a URL, but curl and others send them unescaped. */
static bool is_target_char(unsigned char c)
{
	return c != ' ' && !iscntrl(c);
}

enum http_result http_read_request(const void *bytes, size_t size, struct http_head *head)
{
	struct reader r = { { bytes, size }, HTTP_COMPLETE };

	*head = (struct http_head){ 0 };
	while (is_reading(&r) && at_line_end(&r))
		read_line_end(&r);
	head->method = read_word(&r, http_is_token_char);
	expect(&r, " ");
	head->target = read_word(&r, is_target_char);
	expect(&r, " ");
	head->minor_version = read_version(&r);
	/* A server that ends lines only at CRLF would miss a field that follows a bare LF. */
	const char *line_end = read_line_end(&r);
	return read_fields(&r, line_end, bytes, head);
}

enum http_result http_read_response(const void *bytes, size_t size, struct http_head *head)
{
	struct reader r = { { bytes, size }, HTTP_COMPLETE };

	*head = (struct http_head){ 0 };
	head->minor_version = read_version(&r);
	expect(&r, " ");
	for (int i = 0; i < 3; i++)
		head->status = 10 * head->status + read_digit(&r, i ? '0' : '1');
	head->reason = skip(&r, ' ') ? http_text_take_while(&r.rest, http_is_value_char) :
				       http_text_take(&r.rest, 0);
	read_line_end(&r);
	return read_fields(&r, NULL /* line_end */, bytes, head);
}

bool http_next_field(struct http_text *rest, struct http_field *field)
{
	if (!rest->size)
		return false;
	field->name = http_text_take_item(rest, ':');
	field->value = http_text_take_item(rest, '\n');
	return true;
}

size_t http_find_field(const struct http_head *head, const char *name, struct http_text *value)
{
	struct http_field field;
	size_t count = 0;

	for (struct http_text rest = head->fields; http_next_field(&rest, &field);)
		if (http_text_is(field.name, name)) {
			*value = field.value;
			count++;
		}
	return count;
}

bool http_has_token(const struct http_head *head, const char *name, const char *token)
{
	struct http_field field;

	for (struct http_text rest = head->fields; http_next_field(&rest, &field);)
		while (http_text_is(field.name, name) && field.value.size)
			if (http_text_is(http_text_take_item(&field.value, ','), token))
				return true;
	return false;
}
