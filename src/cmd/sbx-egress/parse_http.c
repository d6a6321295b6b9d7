/*
 * Detects the protocol of a TCP connection, and finds the destination of each HTTP request on it.
 * A connection can carry many requests, so each is parsed to its end.  A request's head (its first
 * line and header fields) is parsed only once all of it has arrived.
 */
#include <string.h>

#include "cmd/sbx-egress/parse.h"
#include "http/body.h"
#include "http/host.h"

/* The first two bytes of a TLS connection: the record's type, and the major version. */
enum { TLS_HANDSHAKE = 22, TLS_MAJOR_VERSION = 3 };

enum { STATUS_SWITCHING = 101 };

/* What the opaque struct parse_state holds. */
struct progress {
	struct http_body body; /* of the last request */
	bool is_http;          /* the connection has had a request */
	bool is_connect;       /* the last request's method was CONNECT */
};

_Static_assert(sizeof(struct progress) <= sizeof(struct parse_state), "the state must hold it");

/* Approves what is there of the current body, and any data that is known to follow. */
static void parse_body(struct progress *progress, struct http_text rest, struct parse_reply *reply)
{
	struct http_part part;

	while (rest.size && !http_body_ended(&progress->body)) {
		if (!http_read_body(&progress->body, rest.data, rest.size, &part))
			return;
		reply->size += (uint32_t)http_text_take(&rest, part.size).size;
	}
	reply->unseen = http_skip_data(&progress->body);
	reply->in_body = !http_body_ended(&progress->body);
	memcpy(&reply->state, progress, sizeof *progress);
	reply->outcome = PARSED_PART;
}

static void parse_request_head(struct http_text rest, struct parse_reply *reply)
{
	struct progress progress = { .is_http = true };
	struct http_text host, protocols;
	struct http_head head;

	enum http_result result = http_read_request(rest.data, rest.size, &head);
	if (result == HTTP_INCOMPLETE)
		reply->outcome = PARSED_INCOMPLETE;
	if (result != HTTP_COMPLETE || !http_request_host(&head, &host) ||
	    (host.size && !parse_set_host(reply, host.data, host.size)) ||
	    !http_request_body(&head, &progress.body))
		return;

	progress.is_connect = http_text_equal(head.method, "CONNECT");
	reply->may_switch = progress.is_connect || http_find_field(&head, "Upgrade", &protocols);
	reply->size = (uint32_t)http_text_take(&rest, head.size).size;
	parse_body(&progress, rest, reply);
}

static bool is_line_end(unsigned char c)
{
	return c == '\r' || c == '\n';
}

/* Parses the start of a connection that need not be HTTP.  Its first line decides. */
static void parse_any(struct http_text bytes, struct parse_reply *reply)
{
	struct http_text rest = bytes;
	struct http_head head;

	http_text_take_while(&rest, is_line_end);
	const char *end = memchr(rest.data, '\n', rest.size);
	if (end && memmem(rest.data, (size_t)(end - rest.data), " HTTP/1.", strlen(" HTTP/1.")))
		parse_request_head(bytes, reply);
	else if (http_read_request(bytes.data, bytes.size, &head) == HTTP_INCOMPLETE)
		reply->outcome = PARSED_UNDECIDED;
	else
		reply->outcome = PARSED_ALL;
}

void parse_tcp(const struct parse_request *request, size_t size, struct parse_reply *reply)
{
	struct http_text bytes = { (const char *)request->bytes, size };
	struct progress progress;

	memcpy(&progress, &request->state, sizeof progress);
	bool web = request->kind == PARSE_WEB;
	/* Where other protocols are allowed, one of them may begin with the same byte as TLS. */
	bool tls = !progress.is_http && request->bytes[0] == TLS_HANDSHAKE &&
		   (size == 1 || request->bytes[1] == TLS_MAJOR_VERSION || web);

	if (tls) {
		parse_tls_hello(request->bytes, size, web, reply);
	} else if (!http_body_ended(&progress.body)) {
		parse_body(&progress, bytes, reply);
	} else if (progress.is_http && is_line_end(request->bytes[0])) {
		/* Some clients send an empty line after a body, and then nothing more. */
		reply->size = (uint32_t)http_text_take_while(&bytes, is_line_end).size;
		reply->state = request->state;
		reply->outcome = PARSED_PART;
	} else if (progress.is_http || web) {
		parse_request_head(bytes, reply);
	} else {
		parse_any(bytes, reply);
	}
}

void parse_answer(const struct parse_request *request, size_t size, struct parse_reply *reply)
{
	struct progress progress;
	struct http_head head;

	memcpy(&progress, &request->state, sizeof progress);
	enum http_result result = http_read_response(request->bytes, size, &head);
	if (!head.fields.data) { /* the status line is not all there, or is invalid */
		reply->outcome = result == HTTP_INCOMPLETE ? PARSED_INCOMPLETE : PARSED_BAD;
	} else if (progress.is_connect ? head.status / 100 == 2 : head.status == STATUS_SWITCHING) {
		reply->outcome = PARSED_ALL;
	} else if (head.status / 100 == 1 && result != HTTP_INVALID) {
		reply->outcome = result == HTTP_COMPLETE ? PARSED_PART : PARSED_INCOMPLETE;
		reply->size = (uint32_t)head.size;
	}
}
