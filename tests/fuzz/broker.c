/*
 * The broker's HTTP.  The input is a byte of settings, a byte for the size of the pieces in which
 * the rest arrives, and then what the workload sends and what the server sends, split at 0xff.
 */
#include <sys/param.h>

#include "cmd/sbx-broker/request.h"
#include "cmd/sbx-broker/response.h"
#include "http/host.h"
#include "tests/fuzz/fuzz.h"

#define KEY "made-up-key"
#define HOST "a.test"

enum { SECURE = 1, READ_ONLY = 2 };

static bool has_key(struct http_text text)
{
	return memmem(text.data, text.size, KEY, strlen(KEY));
}

static bool feed(struct peer *peer, struct http_text *rest, size_t piece)
{
	size_t size = MIN(rest->size, piece);

	buffer_add(&peer->in, http_text_take(rest, size));
	return size;
}

/* Checks that all that the server got is well-formed requests, which the rules allow. */
static void check_requests(const struct exchange *x, struct http_text sent)
{
	while (sent.size) {
		struct http_head head;
		struct http_body body;
		struct http_text host;
		struct http_part part;

		CHECK(http_read_request(sent.data, sent.size, &head) == HTTP_COMPLETE &&
			      http_request_body(&head, &body) && http_request_host(&head, &host) &&
			      http_text_is(host, HOST),
		      "a request is malformed, or for another host");
		CHECK(!x->read_only ||
			      (http_body_ended(&body) && (http_text_equal(head.method, "GET") ||
							  http_text_equal(head.method, "HEAD"))),
		      "a request could write");
		if (http_has_token(&head, "Upgrade", "websocket"))
			return;
		http_text_take(&sent, head.size);
		for (; sent.size && !http_body_ended(&body); http_text_take(&sent, part.size))
			CHECK(http_read_body(&body, sent.data, sent.size, &part),
			      "a chunk is malformed");
	}
}

void fuzz_one(const char *data, size_t size)
{
	if (size < 2)
		return;

	struct key key = { NULL, "<placeholder>", KEY };
	struct exchange x = { HOST,
			      PORT_HTTPS,
			      data[0] & SECURE,
			      data[0] & READ_ONLY,
			      .keys = { &key, 1 },
			      .client.fd = -1,
			      .server.fd = -1 };
	size_t piece = (unsigned char)data[1] ?: size;
	struct http_text answers = { data + 2, size - 2 };
	const char *split = memchr(answers.data, 0xff, answers.size);
	struct http_text requests =
		http_text_take(&answers, split ? (size_t)(split - answers.data) : answers.size);
	bool client_knows_key = has_key(requests);
	AUTO_BUFFER struct buffer sent = { 0 };

	http_text_take(&answers, split != NULL);
	exchange_begin(&x);
	for (bool moved = true; moved;) {
		moved = feed(&x.client, &requests, piece);
		while (request_advance(&x))
			moved = true;
		buffer_add(&sent, buffer_take(&x.server.out, x.server.out.size));
		if (x.response_stage != STAGE_IDLE)
			moved |= feed(&x.server, &answers, piece);
		x.server.ended = !answers.size;
		while (response_advance(&x))
			moved = true;
	}

	check_requests(&x, buffer_text(&sent));
	/*
	 * A refusal of a host repeats what the workload sent, in lower case.  On a WebSocket the
	 * server can split the key between two messages.
	 */
	if (!client_knows_key && x.refusal != DECISION_MISMATCH && !x.wants_websocket)
		CHECK(!has_key(buffer_text(&x.client.out)), "the workload got the key");
	CHECK(x.secure || client_knows_key || !has_key(buffer_text(&sent)), "the key had no TLS");
	exchange_free(&x);
}
