#include "http/body.h"

#include <ctype.h>
#include <sys/param.h>

/* The positions in a chunked body.  Each is named for what the next byte may be. */
enum state {
	SIZE_START,
	SIZE,
	SEMICOLON, /* after a size and blanks */
	EXTENSION,
	QUOTED, /* in an extension's quoted string */
	ESCAPED,
	SIZE_LF,
	DATA_CR, /* once `left` is 0 */
	DATA_LF,
	TRAILER_START,
	TRAILER_NAME,
	TRAILER_VALUE,
	TRAILER_LF,
	LAST_LF,
	ENDED,
	MALFORMED,
};

/* Appends a digit to a length.  Fails past INT64_MAX, where other programs' integers wrap. */
static bool add_digit(uint64_t *length, unsigned base, unsigned char c)
{
	unsigned digit = isdigit(c) ? c - (unsigned)'0' : (unsigned)(tolower(c) - 'a' + 10);

	if (!isxdigit(c) || digit >= base || *length > ((uint64_t)INT64_MAX - digit) / base)
		return false;
	*length = *length * base + digit;
	return true;
}

static bool read_length(struct http_text text, uint64_t *length)
{
	for (size_t i = 0; i < text.size; i++)
		if (!add_digit(length, 10, (unsigned char)text.data[i]))
			return false;
	return text.size;
}

static bool is_compression(struct http_text coding)
{
	return http_text_is(coding, "gzip") || http_text_is(coding, "deflate") ||
	       http_text_is(coding, "compress");
}

static bool ends_in_chunked(struct http_text codings)
{
	while (!http_text_is(codings, "chunked")) {
		if (!is_compression(http_text_take_item(&codings, ',')))
			return false;
		codings = http_text_take_item(&codings, '\n'); /* only trims: a value has no LF */
	}
	return true;
}

/* `otherwise` is the framing of a message that has neither of the two fields. */
static bool read_framing(const struct http_head *head, enum http_framing otherwise,
			 struct http_body *body)
{
	struct http_text length, codings;
	size_t lengths = http_find_field(head, "Content-Length", &length);
	size_t encodings = http_find_field(head, "Transfer-Encoding", &codings);

	*body = (struct http_body){ .framing = otherwise, .state = SIZE_START };
	if (lengths + encodings > 1)
		return false;
	if (lengths) {
		body->framing = HTTP_BY_LENGTH;
		return read_length(length, &body->left);
	}
	if (encodings) {
		body->framing = HTTP_CHUNKED;
		return head->minor_version > 0 && ends_in_chunked(codings);
	}
	return true;
}

bool http_request_body(const struct http_head *head, struct http_body *body)
{
	return read_framing(head, HTTP_NO_BODY, body);
}

bool http_response_body(const struct http_head *head, bool to_head, struct http_body *body)
{
	if (!to_head && head->status >= 200 && head->status != 204 && head->status != 304)
		return read_framing(head, HTTP_UNTIL_CLOSE, body);
	*body = (struct http_body){ .framing = HTTP_NO_BODY };
	return true;
}

bool http_body_ended(const struct http_body *body)
{
	if (body->framing == HTTP_CHUNKED)
		return body->state == ENDED;
	return body->framing != HTTP_UNTIL_CLOSE && !body->left;
}

static enum state after_size(unsigned char c)
{
	if (c == ';')
		return EXTENSION;
	if (c == '\r')
		return SIZE_LF;
	return isblank(c) ? SEMICOLON : MALFORMED;
}

static enum state only_if(bool valid, enum state next)
{
	return valid ? next : MALFORMED;
}

/* Returns the state after the byte `c`, and adds the digits of a chunk's size to *size. */
static enum state next_state(enum state state, unsigned char c, uint64_t *size)
{
	switch (state) {
	case SIZE_START:
		return only_if(add_digit(size, 16, c), SIZE);
	case SIZE:
		return isxdigit(c) ? only_if(add_digit(size, 16, c), SIZE) : after_size(c);
	case SEMICOLON:
		return after_size(c);
	case EXTENSION:
		if (c == '\r')
			return SIZE_LF;
		return only_if(http_is_value_char(c), c == '"' ? QUOTED : EXTENSION);
	case QUOTED:
		if (c == '"')
			return EXTENSION;
		return only_if(http_is_value_char(c), c == '\\' ? ESCAPED : QUOTED);
	case ESCAPED:
		return only_if(http_is_value_char(c), QUOTED);
	case SIZE_LF:
		return only_if(c == '\n', *size ? DATA_CR : TRAILER_START);
	case DATA_CR:
		return only_if(c == '\r', DATA_LF);
	case DATA_LF:
		return only_if(c == '\n', SIZE_START);
	case TRAILER_START:
		return c == '\r' ? LAST_LF : only_if(http_is_token_char(c), TRAILER_NAME);
	case TRAILER_NAME:
		return c == ':' ? TRAILER_VALUE : only_if(http_is_token_char(c), TRAILER_NAME);
	case TRAILER_VALUE:
		return c == '\r' ? TRAILER_LF : only_if(http_is_value_char(c), TRAILER_VALUE);
	case TRAILER_LF:
		return only_if(c == '\n', TRAILER_START);
	case LAST_LF:
		return only_if(c == '\n', ENDED);
	default:
		return MALFORMED;
	}
}

static bool at_data(const struct http_body *body)
{
	return body->left && (body->framing == HTTP_BY_LENGTH || body->state == DATA_CR);
}

static bool is_trailer(enum state state, unsigned char c)
{
	return state == TRAILER_START ? c != '\r' : state >= TRAILER_NAME && state <= TRAILER_LF;
}

bool http_read_body(struct http_body *body, const void *bytes, size_t size, struct http_part *part)
{
	const unsigned char *data = bytes;

	*part = (struct http_part){ HTTP_PART_DATA };
	if (body->framing == HTTP_UNTIL_CLOSE) {
		part->size = size;
		return true;
	}
	if (at_data(body)) {
		part->size = (size_t)MIN(size, body->left);
		body->left -= part->size;
		return true;
	}
	if (!size)
		return true;

	bool trailer = is_trailer(body->state, *data);
	part->kind = trailer ? HTTP_PART_TRAILER : HTTP_PART_FRAMING;
	while (part->size < size && !http_body_ended(body) && !at_data(body) &&
	       is_trailer(body->state, data[part->size]) == trailer) {
		body->state = next_state(body->state, data[part->size++], &body->left);
		if (body->state == MALFORMED)
			return false;
	}
	return true;
}

uint64_t http_skip_data(struct http_body *body)
{
	uint64_t count = at_data(body) ? body->left : 0;

	body->left -= count;
	return count;
}
