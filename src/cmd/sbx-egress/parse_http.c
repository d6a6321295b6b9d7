/*
 * Detects the protocol of a TCP connection, and finds the destination of each HTTP request on it.
 * A connection can carry many requests, so each is parsed to its end.  A request's head (its first
 * line and header fields) is parsed only once all of it has arrived.
 */
#include <ctype.h>
#include <http_parser.h>
#include <string.h>
#include <strings.h>

#include "cmd/sbx-egress/parse.h"

/* The first two bytes of a TLS connection: the record's type, and the major version. */
enum { TLS_HANDSHAKE = 22, TLS_MAJOR_VERSION = 3 };

enum position { AT_START, BETWEEN_REQUESTS, AFTER_UPGRADE, IN_BODY };

/* What the opaque struct parse_state holds. */
struct progress {
	http_parser parser;
	uint32_t position;
};

_Static_assert(sizeof(struct progress) <= sizeof(struct parse_state), "the state must hold it");

/* What the http_parser callbacks have seen during one call of parse_http(). */
struct request {
	struct parse_reply *reply;
	bool past_head, ended, in_host_field, has_host_field;
};

/*
 * Records the request's destination, and returns nonzero if it is invalid or differs from an
 * earlier one. Both the URL and the Host field may name one, and servers differ on which of them
 * counts.
 */
static int set_request_host(struct request *request, const char *text, size_t length)
{
	char before[sizeof request->reply->host];

	memcpy(before, request->reply->host, sizeof before);
	return !parse_set_host(request->reply, text, length) ||
	       (*before && strcmp(before, request->reply->host) != 0);
}

static int on_url(http_parser *parser, const char *text, size_t length)
{
	struct http_parser_url url;

	if (parser->method == HTTP_CONNECT)
		return -1;
	http_parser_url_init(&url);
	if (!length || *text == '/' || *text == '*')
		return 0; /* the URL names no destination */
	if (http_parser_parse_url(text, length, 0 /* is_connect */, &url) != 0)
		return -1;
	return set_request_host(parser->data, text + url.field_data[UF_HOST].off,
				url.field_data[UF_HOST].len);
}

static int on_field(http_parser *parser, const char *text, size_t length)
{
	struct request *request = parser->data;

	request->in_host_field =
		!request->past_head && length == 4 && strncasecmp(text, "host", 4) == 0;
	return memchr(text, ' ', length) != NULL; /* some servers accept "Host :" as Host */
}

static int on_value(http_parser *parser, const char *text, size_t length)
{
	struct request *request = parser->data;

	if (!request->in_host_field)
		return 0;
	if (request->has_host_field)
		return -1;
	request->has_host_field = true;

	while (length && isblank((unsigned char)text[length - 1]))
		length--;
	/* Strip a ":PORT". */
	size_t end = length;
	while (end && isdigit((unsigned char)text[end - 1]))
		end--;
	return set_request_host(request, text, end && text[end - 1] == ':' ? end - 1 : length);
}

static int on_head_end(http_parser *parser)
{
	((struct request *)parser->data)->past_head = true;
	return parser->http_major == 1 ? 0 : -1;
}

static int on_end(http_parser *parser)
{
	((struct request *)parser->data)->ended = true;
	/* Stop here, so that each request gets a check of its own. */
	http_parser_pause(parser, 1);
	return 0;
}

static size_t execute(http_parser *parser, const uint8_t *bytes, size_t size,
		      struct request *request)
{
	static const http_parser_settings settings = {
		.on_url = on_url,
		.on_header_field = on_field,
		.on_header_value = on_value,
		.on_headers_complete = on_head_end,
		.on_message_complete = on_end,
	};

	parser->data = request;
	size_t used = http_parser_execute(parser, &settings, (const char *)bytes, size);
	parser->data = NULL;
	return used;
}

/* Returns the length of the head with the blank lines before it, or 0 if it is not all there. */
static size_t head_length(const uint8_t *bytes, size_t size)
{
	size_t at = 0;

	while (at < size && (bytes[at] == '\r' || bytes[at] == '\n'))
		at++;
	for (; at + 1 < size; at++) {
		if (memcmp(bytes + at, "\n\n", 2) == 0)
			return at + 2;
		if (at + 2 < size && memcmp(bytes + at, "\n\r\n", 3) == 0)
			return at + 3;
	}
	return 0;
}

/* Returns whether the first line is an HTTP request line, or could be once it is complete. */
static bool may_be_http(const uint8_t *bytes, size_t size)
{
	static const http_parser_settings no_callbacks;
	size_t start = 0;
	http_parser parser;

	while (start < size && (bytes[start] == '\r' || bytes[start] == '\n'))
		start++;
	const uint8_t *end = memchr(bytes + start, '\n', size - start);
	if (end)
		return memmem(bytes, (size_t)(end - bytes), " HTTP/1.", 8);
	http_parser_init(&parser, HTTP_REQUEST);
	http_parser_execute(&parser, &no_callbacks, (const char *)bytes, size);
	return start < size && parser.http_errno == HPE_OK;
}

static void parse_http(struct progress *progress, const uint8_t *bytes, size_t size,
		       struct parse_reply *reply)
{
	struct request request = { reply, .past_head = progress->position == IN_BODY };
	http_parser *parser = &progress->parser;

	if (!request.past_head) {
		http_parser_init(parser, HTTP_REQUEST);
		if (!head_length(bytes, size)) {
			reply->outcome = may_be_http(bytes, size) || isspace(*bytes) ?
						 PARSED_INCOMPLETE :
						 PARSED_BAD;
			return;
		}
	}
	reply->size = (uint32_t)execute(parser, bytes, size, &request);
	if (!request.past_head ||
	    (parser->http_errno != HPE_OK && parser->http_errno != HPE_PAUSED))
		return;

	if (!request.ended)
		progress->position = IN_BODY;
	else
		progress->position = parser->upgrade ? AFTER_UPGRADE : BETWEEN_REQUESTS;
	memcpy(&reply->state, progress, sizeof *progress);
	reply->outcome = PARSED_PART;
}

void parse_tcp(const struct parse_request *request, size_t size, struct parse_reply *reply)
{
	const uint8_t *bytes = request->bytes;
	struct progress progress;

	memcpy(&progress, &request->state, sizeof progress);
	bool other_protocol = progress.position == AT_START && request->kind != PARSE_WEB &&
			      !may_be_http(bytes, size);
	/*
	 * The server may have declined the upgrade, so stop parsing only at bytes that it could not
	 * take for another request.
	 */
	bool upgraded = progress.position == AFTER_UPGRADE && !isprint(*bytes) && !isspace(*bytes);

	/* Where other protocols are allowed, one of them may begin with the same byte as TLS. */
	bool tls = progress.position == AT_START && *bytes == TLS_HANDSHAKE &&
		   (size == 1 || bytes[1] == TLS_MAJOR_VERSION || !other_protocol);

	if (tls)
		parse_tls_hello(bytes, size, request->kind == PARSE_WEB, reply);
	else if (other_protocol || upgraded)
		reply->outcome = PARSED_ALL;
	else
		parse_http(&progress, bytes, size, reply);
}
