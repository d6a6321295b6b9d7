#include "cmd/sbx-broker/response.h"

#include <inttypes.h>
#include <sys/param.h>

enum { SWITCHING_PROTOCOLS = 101, FIRST_FINAL_STATUS = 200 };

static bool fail(struct exchange *x, const char *problem)
{
	exchange_fail(x, DECISION_ALLOWED, "502 Bad Gateway", "%s %s", x->host, problem);
	return true;
}

static bool is_passed_on(const struct exchange *x, const struct http_head *head,
			 struct http_text name)
{
	/* Without a body, as for HEAD, the length describes the resource and frames nothing. */
	if (http_text_is(name, "Content-Length"))
		return x->response_body.framing == HTTP_NO_BODY;
	if (http_text_is(name, "Connection"))
		return head->status == SWITCHING_PROTOCOLS;
	return !http_text_is(name, "Transfer-Encoding") && !http_text_is(name, "Trailer");
}

/* Writes the head.  `length` is the value of its Content-Length, or NULL if it gets none. */
static void write_head(struct exchange *x, const struct http_head *head, const uint64_t *length)
{
	AUTO_BUFFER struct buffer lines = { 0 }, out = { 0 };
	struct http_field field;

	buffer_printf(&lines, "%.*s\r\n", TEXT_ARGS(head->reason));
	for (struct http_text rest = head->fields; http_next_field(&rest, &field);)
		if (is_passed_on(x, head, field.name))
			buffer_printf(&lines, "%.*s: %.*s\r\n", TEXT_ARGS(field.name),
				      TEXT_ARGS(field.value));

	buffer_printf(&out, "HTTP/1.1 %u ", head->status);
	scrub_text(&x->scrubber, buffer_text(&lines), &out);
	if (length)
		buffer_printf(&out, "Content-Length: %" PRIu64 "\r\n", *length);
	if (x->chunks_response)
		buffer_add(&out, text_of("Transfer-Encoding: chunked\r\n"));
	if (x->closes && head->status >= FIRST_FINAL_STATUS)
		buffer_add(&out, text_of("Connection: close\r\n"));
	buffer_add(&out, text_of("\r\n"));
	peer_write(&x->client, buffer_text(&out));
	buffer_take(&x->server.in, head->size);
}

static bool pass_interim(struct exchange *x, const struct http_head *head)
{
	if (head->status == SWITCHING_PROTOCOLS) {
		if (!x->wants_websocket || x->request_stage != STAGE_IDLE)
			return fail(x, "switched protocols without being asked to");
		x->request_stage = x->response_stage = STAGE_WEBSOCKET;
	}
	write_head(x, head, NULL /* length */);
	return true;
}

static bool is_event_stream(const struct http_head *head)
{
	struct http_text type;

	return http_find_field(head, "Content-Type", &type) &&
	       http_text_is(http_text_take_item(&type, ';'), "text/event-stream");
}

/* Passes on a response once all of it has arrived, with the length that it has when scrubbed. */
static bool pass_whole(struct exchange *x, const struct http_head *head)
{
	struct http_text bytes = buffer_text(&x->server.in);
	AUTO_BUFFER struct buffer body = { 0 };

	http_text_take(&bytes, head->size);
	if (bytes.size < x->response_body.left)
		return x->server.ended && fail(x, "closed the connection within its answer");

	bytes.size = (size_t)http_skip_data(&x->response_body);
	scrub_text(&x->scrubber, bytes, &body);
	write_head(x, head, &(uint64_t){ body.size });
	peer_write(&x->client, buffer_text(&body));
	buffer_take(&x->server.in, bytes.size);
	x->response_stage = STAGE_BODY;
	return true;
}

static bool pass_final(struct exchange *x, const struct http_head *head)
{
	const struct http_body *body = &x->response_body;
	/* Scrubbing changes the length, since a key and its placeholder differ in size. */
	bool loses_length = body->framing == HTTP_BY_LENGTH && x->scrubber.patterns.count;

	x->closes |= head->minor_version == 0 || body->framing == HTTP_UNTIL_CLOSE ||
		     http_has_token(head, "Connection", "close");
	if (loses_length && body->left <= EXCHANGE_MAX_HELD_BODY && !is_event_stream(head))
		return pass_whole(x, head);

	x->chunks_response = !x->old_client && (loses_length || body->framing == HTTP_CHUNKED);
	write_head(x, head, body->framing == HTTP_BY_LENGTH && !loses_length ? &body->left : NULL);
	x->response_stage = STAGE_BODY;
	return true;
}

static bool advance_head(struct exchange *x)
{
	struct http_text bytes = buffer_text(&x->server.in);
	struct http_head head;

	enum http_result result =
		http_read_response(bytes.data, MIN(bytes.size, EXCHANGE_MAX_HEAD), &head);
	if (!bytes.size && x->server.ended) {
		/* Answer nothing, as the server did, so that the client retries as it would. */
		exchange_close(x, true /* whole */);
		return true;
	}
	if (result == HTTP_INCOMPLETE && bytes.size < EXCHANGE_MAX_HEAD && !x->server.ended)
		return false;
	if (result != HTTP_COMPLETE || !http_response_body(&head, x->is_head, &x->response_body) ||
	    !exchange_knows_coding(&head))
		return fail(x, "sent an answer that is not valid HTTP/1");

	x->chunks_response = false;
	return head.status < FIRST_FINAL_STATUS ? pass_interim(x, &head) : pass_final(x, &head);
}

static void write_data(struct exchange *x, struct http_text data, bool last)
{
	data = scrub_stream(&x->scrubber, data, last);
	(x->chunks_response ? peer_write_chunk : peer_write)(&x->client, data);
}

static void end_body(struct exchange *x)
{
	write_data(x, text_of(""), true /* last */);
	if (x->chunks_response)
		peer_write(&x->client, text_of("0\r\n\r\n"));
	x->response_stage = STAGE_IDLE;
	if (x->closes)
		exchange_close(x, true /* whole */);
}

/* Chunk extensions and trailers are dropped. */
static bool advance_body(struct exchange *x)
{
	struct http_text bytes = buffer_text(&x->server.in);
	bool at_end = !bytes.size && x->server.ended;
	struct http_part part;

	if (http_body_ended(&x->response_body) ||
	    (at_end && x->response_body.framing == HTTP_UNTIL_CLOSE && !x->server.broken)) {
		end_body(x);
		return true;
	}
	if (at_end || !http_read_body(&x->response_body, bytes.data, bytes.size, &part)) {
		exchange_close(x, false /* whole */);
		return true;
	}

	bytes = buffer_take(&x->server.in, part.size);
	if (part.kind == HTTP_PART_DATA && part.size)
		write_data(x, bytes, false /* last */);
	return part.size;
}

static bool advance_websocket(struct exchange *x)
{
	if (websocket_advance(&x->websocket, &x->scrubber, &x->server.in, &x->client))
		return true;
	if (x->server.ended)
		exchange_close(x, !x->server.broken);
	return x->server.ended;
}

/* With no request to answer, all that a server can do is to end the connection. */
static bool advance_idle(struct exchange *x)
{
	if (!x->server.in.size && !x->server.ended)
		return false;
	exchange_close(x, true /* whole */);
	return true;
}

bool response_advance(struct exchange *x)
{
	switch (x->response_stage) {
	case STAGE_IDLE:
		return advance_idle(x);
	case STAGE_HEAD:
		return advance_head(x);
	case STAGE_BODY:
		return advance_body(x);
	case STAGE_WEBSOCKET:
		return advance_websocket(x);
	default:
		return false;
	}
}
