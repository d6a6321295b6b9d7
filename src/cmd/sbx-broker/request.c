#include "cmd/sbx-broker/request.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "cmd/sbx-broker/base64.h"
#include "http/host.h"

/* Bounds a head whose placeholders have been replaced by longer keys. */
enum { MAX_NEW_HEAD = 2 * EXCHANGE_MAX_HEAD };

/* The headers with which many frameworks let a request name another method than its own. */
static const char *const method_overrides[] = { "X-HTTP-Method-Override", "X-HTTP-Method",
						"X-Method-Override" };

/* The headers that write_head() writes itself, or leaves out. */
static const char *const own_headers[] = { "Host",    "Content-Length", "Transfer-Encoding",
					   "Trailer", "Connection",     "Upgrade" };

/* The headers that could make the server compress an answer, and so hide a key in it. */
static const char *const compression_headers[] = { "Accept-Encoding", "TE",
						   "Sec-WebSocket-Extensions" };

static bool refuse_malformed(struct exchange *x, const char *problem)
{
	exchange_fail(x, DECISION_UNREADABLE, "400 Bad Request", "the request %s", problem);
	return true;
}

static bool is_own_host(const struct exchange *x, struct http_text host)
{
	if (host.size && *host.data == '[')
		host = (struct http_text){ host.data + 1, host.size - 2 };
	return http_text_is(host, x->host);
}

static void refuse_host(struct exchange *x, struct http_text host)
{
	for (size_t i = 0; i < MIN(host.size, RULE_MAX_NAME); i++)
		x->refused_host[i] = (char)tolower((unsigned char)host.data[i]);
	exchange_fail(x, DECISION_MISMATCH, "421 Misdirected Request",
		      "the request is for %s, but the connection is to %s", x->refused_host,
		      x->host);
}

static bool only_reads(const struct exchange *x, const struct http_head *head)
{
	struct http_text value;

	ARRAY_EACH(name, method_overrides)
		if (http_find_field(head, *name, &value))
			return false;
	return (x->is_head || http_text_equal(head->method, "GET")) &&
	       http_body_ended(&x->request_body) && !x->wants_websocket;
}

/* Returns whether the request may pass, and otherwise closes the exchange. */
static bool check_head(struct exchange *x, const struct http_head *head)
{
	struct http_text host;

	if (head->fields.data[-2] != '\r')
		refuse_malformed(x, "has lines that do not end with CRLF");
	else if (!http_request_body(head, &x->request_body) || !exchange_knows_coding(head))
		refuse_malformed(x, "has an ambiguous Content-Length or Transfer-Encoding");
	else if (!http_request_host(head, &host) || !host.size)
		refuse_malformed(x, "does not name exactly one host");
	else if (!is_own_host(x, host))
		refuse_host(x, host);
	else if (x->read_only && !only_reads(x, head))
		exchange_fail(x, DECISION_METHOD, "403 Forbidden",
			      "%s is allowed only for GET and HEAD without a body; "
			      "to send more, use --allow in place of --allow-read",
			      x->host);
	else if (*head->target.data != '/' && !http_text_equal(head->target, "*"))
		refuse_malformed(x, "is one for a proxy; its target must be a path");
	return x->request_stage != STAGE_CLOSED;
}

/* Returns the key whose placeholder starts `text`, or NULL. */
static const struct key *key_at(const struct exchange *x, struct http_text text)
{
	LIST_EACH(key, x->keys)
		if (!key->header && *text.data == *key->placeholder &&
		    text.size >= strlen(key->placeholder) &&
		    memcmp(text.data, key->placeholder, strlen(key->placeholder)) == 0)
			return key;
	return NULL;
}

/* Appends `text` to `out` with each placeholder replaced, and returns whether it had any. */
static bool insert_keys(const struct exchange *x, struct http_text text, struct buffer *out)
{
	bool inserted = false;

	while (text.size && out->size <= MAX_NEW_HEAD) {
		const struct key *key = key_at(x, text);
		struct http_text taken = http_text_take(&text, key ? strlen(key->placeholder) : 1);

		buffer_add(out, key ? text_of(key->value) : taken);
		inserted |= key != NULL;
	}
	return inserted;
}

/* Appends Basic credentials with their keys.  Returns false if `value` is not such credentials. */
static bool insert_keys_in_basic(struct exchange *x, struct http_text value, struct buffer *out)
{
	AUTO_BUFFER struct buffer decoded = { 0 }, filled = { 0 }, encoded = { 0 };

	if (!http_text_is(http_text_take_item(&value, ' '), "Basic"))
		return false;
	value = http_text_take_item(&value, '\n'); /* only trims: a value has no LF */
	if (!base64_decode(value, &decoded) || !insert_keys(x, buffer_text(&decoded), &filled))
		return false;
	base64_encode(buffer_text(&filled), &encoded);
	scrub_add(&x->scrubber, buffer_text(&encoded), value);
	buffer_printf(out, "Basic %.*s", TEXT_ARGS(buffer_text(&encoded)));
	return true;
}

/* Returns the first key that is sent as the header `name`, or NULL. */
static const struct key *key_of_header(const struct exchange *x, struct http_text name)
{
	LIST_EACH(key, x->keys)
		if (x->secure && key->header && http_text_is(name, key->header))
			return key;
	return NULL;
}

static bool is_passed_on(const struct exchange *x, struct http_text name)
{
	ARRAY_EACH(own, own_headers)
		if (http_text_is(name, *own))
			return false;
	ARRAY_EACH(compression, compression_headers)
		if (x->keys.count && http_text_is(name, *compression))
			return false;
	return !key_of_header(x, name);
}

static void write_fields(struct exchange *x, const struct http_head *head, struct buffer *out)
{
	struct http_field field;

	for (struct http_text rest = head->fields; http_next_field(&rest, &field);) {
		if (!is_passed_on(x, field.name) || out->size > MAX_NEW_HEAD)
			continue;
		buffer_printf(out, "%.*s: ", TEXT_ARGS(field.name));
		if (!x->secure || !x->keys.count)
			buffer_add(out, field.value);
		else if (!insert_keys_in_basic(x, field.value, out))
			insert_keys(x, field.value, out);
		buffer_add(out, text_of("\r\n"));
	}
	LIST_EACH(key, x->keys)
		if (key->header && key == key_of_header(x, text_of(key->header)))
			buffer_printf(out, "%s: %s\r\n", key->header, key->value);
}

static void write_head(struct exchange *x, const struct http_head *head, struct buffer *out)
{
	bool v6 = strchr(x->host, ':');

	buffer_printf(out, "%.*s %.*s HTTP/1.%d\r\nHost: %s%s%s", TEXT_ARGS(head->method),
		      TEXT_ARGS(head->target), !x->old_client, v6 ? "[" : "", x->host,
		      v6 ? "]" : "");
	if (x->port != (x->secure ? PORT_HTTPS : PORT_HTTP))
		buffer_printf(out, ":%u", x->port);
	buffer_add(out, text_of("\r\n"));
	write_fields(x, head, out);

	if (x->keys.count)
		buffer_add(out, text_of("Accept-Encoding: identity\r\n"));
	if (x->request_body.framing == HTTP_BY_LENGTH)
		buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", x->request_body.left);
	if (x->request_body.framing == HTTP_CHUNKED)
		buffer_add(out, text_of("Transfer-Encoding: chunked\r\n"));
	if (x->wants_websocket)
		buffer_add(out, text_of("Connection: Upgrade\r\nUpgrade: websocket\r\n"));
	else if (x->closes)
		buffer_add(out, text_of("Connection: close\r\n"));
	buffer_add(out, text_of("\r\n"));
}

static bool advance_head(struct exchange *x)
{
	struct http_text bytes = buffer_text(&x->client.in);
	AUTO_BUFFER struct buffer out = { 0 };
	struct http_head head;

	x->is_head = false;
	enum http_result result =
		http_read_request(bytes.data, MIN(bytes.size, EXCHANGE_MAX_HEAD), &head);
	if (result == HTTP_INCOMPLETE && bytes.size < EXCHANGE_MAX_HEAD)
		return false;
	if (result != HTTP_COMPLETE)
		return refuse_malformed(x, "is not valid HTTP/1, or its head is over 64 KiB");

	x->is_head = http_text_equal(head.method, "HEAD");
	x->wants_websocket = http_has_token(&head, "Upgrade", "websocket");
	x->old_client = head.minor_version == 0;
	x->closes = x->old_client || http_has_token(&head, "Connection", "close");
	if (!check_head(x, &head))
		return true;
	write_head(x, &head, &out);
	if (out.size > MAX_NEW_HEAD)
		return refuse_malformed(x, "has a head of over 128 KiB with its keys");

	peer_write(&x->server, buffer_text(&out));
	buffer_take(&x->client.in, head.size);
	x->request_stage = STAGE_BODY;
	x->response_stage = STAGE_HEAD;
	return true;
}

/* Chunk extensions and trailers are dropped. */
static bool advance_body(struct exchange *x)
{
	struct http_text bytes = buffer_text(&x->client.in);
	bool chunked = x->request_body.framing == HTTP_CHUNKED;
	struct http_part part;

	if (http_body_ended(&x->request_body)) {
		if (chunked)
			peer_write(&x->server, text_of("0\r\n\r\n"));
		x->request_stage = STAGE_IDLE;
		return true;
	}
	if (!http_read_body(&x->request_body, bytes.data, bytes.size, &part))
		return refuse_malformed(x, "has a malformed chunk");

	bytes = buffer_take(&x->client.in, part.size);
	if (part.kind == HTTP_PART_DATA)
		(chunked ? peer_write_chunk : peer_write)(&x->server, bytes);
	return part.size;
}

static bool advance_websocket(struct exchange *x)
{
	struct http_text bytes = buffer_take(&x->client.in, x->client.in.size);

	peer_write(&x->server, bytes);
	return bytes.size;
}

bool request_advance(struct exchange *x)
{
	if (x->request_stage == STAGE_IDLE && x->response_stage == STAGE_IDLE) {
		exchange_begin(x);
		return true;
	}
	if (x->request_stage == STAGE_HEAD)
		return advance_head(x);
	if (x->request_stage == STAGE_BODY)
		return advance_body(x);
	return x->request_stage == STAGE_WEBSOCKET && advance_websocket(x);
}
