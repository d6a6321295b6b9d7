/*
 * Fuzzes the HTTP/1 reader.  The first byte of the input picks a request or a response, and the
 * second is the size of the pieces in which the body arrives.
 */
#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "fuzz.h"
#include "http/body.h"
#include "http/host.h"

/* What reading a body gave.  It must not depend on the size of the pieces. */
struct totals {
	size_t valid, ended, sizes[HTTP_PART_TRAILER + 1];
};

static struct totals read_body(struct http_body body, struct http_text rest, size_t piece)
{
	struct totals totals = { .valid = true };
	struct http_part part;

	while (rest.size && !http_body_ended(&body)) {
		if (!http_read_body(&body, rest.data, MIN(piece, rest.size), &part))
			return (struct totals){ 0 };
		assert(part.size > 0 && part.size <= MIN(piece, rest.size));
		totals.sizes[part.kind] += http_text_take(&rest, part.size).size;
	}
	totals.ended = http_body_ended(&body);
	return totals;
}

/* A field that is written out again must not start a new line, or get another name. */
static void check_fields(struct http_text rest)
{
	for (struct http_field field; http_next_field(&rest, &field);) {
		assert(http_text_take_while(&field.name, http_is_token_char).size);
		http_text_take_while(&field.value, http_is_value_char);
		assert(!field.name.size && !field.value.size);
	}
}

void fuzz_one(const char *data, size_t size)
{
	struct http_text rest = { data, size }, host;
	struct http_head head, shorter;
	struct http_body body;

	if (size < 2)
		return;
	http_text_take(&rest, 2);
	bool response = data[0] & 1;
	typeof(http_read_request) *read_head = response ? http_read_response : http_read_request;
	if (read_head(rest.data, rest.size, &head) != HTTP_COMPLETE)
		return;
	assert(head.size <= rest.size);
	assert(read_head(rest.data, head.size - 1, &shorter) == HTTP_INCOMPLETE);
	check_fields(head.fields);
	if (!response && http_request_host(&head, &host))
		assert(!memchr(host.data, '@', host.size) && !memchr(host.data, '/', host.size));
	if (!(response ? http_response_body(&head, data[0] & 2, &body) :
			 http_request_body(&head, &body)))
		return;

	http_text_take(&rest, head.size);
	struct totals whole = read_body(body, rest, SIZE_MAX);
	struct totals pieces = read_body(body, rest, 1 + (size_t)(uint8_t)data[1]);
	assert(memcmp(&whole, &pieces, sizeof whole) == 0);
}
