/* The HTTP/1 reader: heads, hosts and the framing of bodies. */
#include "http/body.h"
#include "http/host.h"
#include "unit.h"

/* Messages in these tests are written with | for CRLF. */
static const char *wire(const char *text)
{
	char *bytes = arena_alloc(arena, strlen(text) + 1, 2), *end = bytes;

	for (; *text; text++)
		end = *text == '|' ? stpcpy(end, "\r\n") : mempcpy(end, text, 1);
	return bytes;
}

static const char *string(struct http_text text)
{
	return arena_copy_text(arena, text.data, text.size);
}

static struct http_head request(const char *text)
{
	struct http_head head;
	const char *bytes = wire(text);

	CHECK(http_read_request(bytes, strlen(bytes), &head) == HTTP_COMPLETE, "%s", text);
	CHECK(head.size == strlen(bytes), "%s: %zu bytes", text, head.size);
	return head;
}

TEST(http_reads_any_method_and_every_start_of_a_request_is_incomplete)
{
	static const char *const rows[] = {
		"QUERY /a?b=\xc3\xa9 HTTP/1.1|Host: a|Empty:|Tab:\tx\ty \xff||",
		"VERSION-CONTROL * HTTP/1.0||",
		"||get / HTTP/1.9|A:b||",
		"GET / HTTP/1.0\nHost: a\n\n",
		"GET / HTTP/1.1|Host: a|\n",
	};
	struct http_head head;

	ARRAY_EACH(row, rows) {
		size_t size = request(*row).size;

		while (size--)
			CHECK(http_read_request(wire(*row), size, &head) == HTTP_INCOMPLETE,
			      "%zu bytes of %s", size, *row);
	}
	head = request(rows[0]);
	assert_string_equal(string(head.method), "QUERY");
	assert_string_equal(string(head.target), "/a?b=\xc3\xa9");
	assert_int_equal(head.minor_version, 1);
}

TEST(http_refuses_heads_that_servers_read_differently)
{
	static const char *const rows[] = {
		"GET  / HTTP/1.1||",
		"GET\t/ HTTP/1.1||",
		" GET / HTTP/1.1||",
		"GET / HTTP/1.1 ||",
		"GET / http/1.1||",
		"GET / HTTP/1.10||",
		"PRI * HTTP/2.0||",
		"GET /||",
		"GET /\ra HTTP/1.1||",
		"GET / HTTP/1.1|Host : a||",
		"GET / HTTP/1.1| Host: a||",
		"GET / HTTP/1.1|A: b| c||",
		"GET / HTTP/1.1|: b||",
		"GET / HTTP/1.1|A||",
		"GET / HTTP/1.1|A: b\nC: d||",
		"GET / HTTP/1.1\nA: b|C: d\n\n",
		"GET / HTTP/1.1|A: b\rC: d||",
		"GET / HTTP/1.1|A: \v||",
		"GET / HTTP/1.1|A: b|\r|",
		"G(T",
	};
	struct http_head head;

	ARRAY_EACH(row, rows)
		CHECK(http_read_request(wire(*row), strlen(wire(*row)), &head) == HTTP_INVALID,
		      "%s", *row);
	assert_int_equal(http_read_request("GET / HTTP/1.1\nA: \0\n\n", 21, &head), HTTP_INVALID);
}

TEST(http_finds_fields_and_tokens_in_any_case)
{
	struct http_head head = request(
		"GET / HTTP/1.1|A: 1|connection: close|a:  2: x\t|Connection: b , UPGRADE||");
	struct http_text value;

	assert_int_equal(http_find_field(&head, "A", &value), 2);
	assert_string_equal(string(value), "2: x");
	assert_int_equal(http_find_field(&head, "B", &value), 0);
	assert_true(http_has_token(&head, "Connection", "upgrade"));
	assert_false(http_has_token(&head, "Connection", "clos"));
	assert_false(http_has_token(&head, "A", "close"));
}

TEST(http_finds_one_host_or_none)
{
	static const struct pair rows[] = {
		{ "GET / HTTP/1.0", "" },
		{ "GET / HTTP/1.1|hOST: a.test.:80", "a.test" },
		{ "GET //b.test/ HTTP/1.1|Host: a.test:", "a.test" },
		{ "GET http://a.test?x HTTP/1.1|Host: A.test", "a.test" },
		{ "GET https://a.test:1/@b HTTP/1.0", "a.test" },
		{ "CONNECT [::1]:443 HTTP/1.1|Host: [::1]", "[::1]" },
		{ "GET / HTTP/1.1|Host: a.test|Host: a.test", NULL },
		{ "GET http://b.test/ HTTP/1.1|Host: a.test", NULL },
		{ "GET http://a.test:1@b.test/ HTTP/1.0", NULL },
		{ "GET http://a.test\\.b.test/ HTTP/1.0", NULL },
		{ "GET http://a.test#@b.test/ HTTP/1.0", NULL },
		{ "GET @b.test/ HTTP/1.1|Host: a.test", NULL },
		{ "GET / HTTP/1.1|Host: a.test, b.test", NULL },
		{ "GET / HTTP/1.1|Host: a.test:b", NULL },
		{ "GET / HTTP/1.1|Host:", NULL },
		{ "CONNECT b.test:443 HTTP/1.1|Host: a.test", NULL },
	};

	ARRAY_EACH(row, rows) {
		struct http_head head = request(FORMAT("%s||", row->key));
		struct http_text host;
		const char *found = http_request_host(&head, &host) ? string(host) : NULL;

		CHECK(text_equal(found, row->value), "%s: %s", row->key, found ?: "refused");
	}
}

TEST(http_refuses_framing_that_is_in_doubt)
{
	static const struct {
		const char *rest;
		int framing;
	} rows[] = {
		{ "1", HTTP_NO_BODY },
		{ "0|Content-Length: 007", HTTP_BY_LENGTH },
		{ "1|Content-Length: 9223372036854775807", HTTP_BY_LENGTH },
		{ "1|transfer-encoding: CHUNKED", HTTP_CHUNKED },
		{ "1|Transfer-Encoding: gzip , chunked", HTTP_CHUNKED },
		{ "1|Content-Length: 9223372036854775808", -1 },
		{ "1|Content-Length: +5", -1 },
		{ "1|Content-Length: 1a", -1 },
		{ "1|Content-Length: 5, 5", -1 },
		{ "1|Content-Length:", -1 },
		{ "1|Content-Length: 5|Content-Length: 5", -1 },
		{ "1|Content-Length: 5|Transfer-Encoding: chunked", -1 },
		{ "0|Transfer-Encoding: chunked", -1 },
		{ "1|Transfer-Encoding: chunked|Transfer-Encoding: chunked", -1 },
		{ "1|Transfer-Encoding: chunked, chunked", -1 },
		{ "1|Transfer-Encoding: chunked,", -1 },
		{ "1|Transfer-Encoding: identity, chunked", -1 },
		{ "1|Transfer-Encoding: gzip", -1 },
		{ "1|Transfer-Encoding:", -1 },
	};

	ARRAY_EACH(row, rows) {
		struct http_head head = request(FORMAT("POST / HTTP/1.%s||", row->rest));
		struct http_body body;
		int framing = http_request_body(&head, &body) ? (int)body.framing : -1;

		CHECK(framing == row->framing, "%s: %d", row->rest, framing);
	}
}

TEST(http_reads_responses_and_knows_which_have_bodies)
{
	static const struct {
		const char *text;
		bool to_head;
		unsigned status, framing;
	} rows[] = {
		{ "HTTP/1.1 200 All right|Content-Length: 1||", false, 200, HTTP_BY_LENGTH },
		{ "HTTP/1.1 200 |Content-Length: 1||", true, 200, HTTP_NO_BODY },
		{ "HTTP/1.0 404|A: b\nC: d|\n", false, 404, HTTP_UNTIL_CLOSE },
		{ "HTTP/1.1 304 X|Transfer-Encoding: chunked||", false, 304, HTTP_NO_BODY },
		{ "HTTP/1.1 204 X||", false, 204, HTTP_NO_BODY },
		{ "HTTP/1.1 101 X||", false, 101, HTTP_NO_BODY },
	};
	struct http_head head;
	struct http_body body;

	ARRAY_EACH(row, rows) {
		const char *bytes = wire(row->text);

		CHECK(http_read_response(bytes, strlen(bytes) - 1, &head) == HTTP_INCOMPLETE &&
			      http_read_response(bytes, strlen(bytes), &head) == HTTP_COMPLETE &&
			      head.status == row->status &&
			      http_response_body(&head, row->to_head, &body) &&
			      body.framing == row->framing,
		      "%s", row->text);
	}
	assert_int_equal(http_read_response("HTTP/1.1 099", 12, &head), HTTP_INVALID);
	assert_int_equal(http_read_response("HTTP/1.1 2000", 13, &head), HTTP_INVALID);
}

struct decoded {
	const char *data, *trailer, *rest;
};

/* Reads a chunked body that arrives in pieces of random sizes.  `data` is NULL if it is invalid. */
static struct decoded decode(const char *bytes)
{
	struct http_head head = request("POST / HTTP/1.1|Transfer-Encoding: chunked||");
	struct decoded out = { "", "", bytes };
	struct http_body body;
	struct http_part part;

	assert_true(http_request_body(&head, &body));
	for (; *out.rest && !http_body_ended(&body); out.rest += part.size) {
		if (!http_read_body(&body, out.rest, 1 + random_below(strlen(out.rest)), &part))
			return (struct decoded){ 0 };
		assert_true(part.size > 0);
		if (part.kind == HTTP_PART_DATA)
			out.data = FORMAT("%s%.*s", out.data, (int)part.size, out.rest);
		if (part.kind == HTTP_PART_TRAILER)
			out.trailer = FORMAT("%s%.*s", out.trailer, (int)part.size, out.rest);
	}
	return out;
}

TEST(http_refuses_malformed_chunks)
{
	static const char *const rows[] = {
		"|",       "-1|",       "0x1|",        " 1|",
		"1 1|",    "1\na|",     "1|ab|",       "1|a\n",
		"1;a\nb|", "1;a=\"|",   "1;a=\"\\\"|", "0|\n",
		"0|A b|",  "0|A: b\n|", "0| A: b||",   "8000000000000000|",
	};

	ARRAY_EACH(row, rows)
		CHECK(!decode(wire(*row)).data, "%s", *row);
}

TEST(http_decodes_random_chunked_bodies_however_they_are_cut)
{
	for (int round = 0; round < 500; round++) {
		const char *bytes = "", *data = "";
		const char *trailer = wire(ONE_OF("", "A: b|", "A:|Host: \xff|"));

		for (size_t chunks = random_below(5); chunks; chunks--) {
			const char *chunk = repeat(ONE_OF("x", "\r\n", "0\r\n\r\n", "GET /"),
						   1 + random_below(40));

			bytes = FORMAT("%s%s%zx%s\r\n%s\r\n", bytes, ONE_OF("", "000"),
				       strlen(chunk), ONE_OF("", " ", ";a", "\t;a=\"\\\";\";b=c"),
				       chunk);
			data = FORMAT("%s%s", data, chunk);
		}
		struct decoded out = decode(FORMAT("%s0\r\n%s\r\nNEXT", bytes, trailer));
		CHECK(text_equal(out.data, data) && text_equal(out.trailer, trailer) &&
			      text_equal(out.rest, "NEXT"),
		      "%s", bytes);
	}
}

TEST(http_never_changes_its_answer_when_more_bytes_arrive)
{
	for (int round = 0; round < 3000; round++) {
		char *bytes = FORMAT("%s", wire("|PUT /a HTTP/1.1|Host: a|B:\tc ||rest"));
		size_t size = strlen(bytes);
		enum http_result first = HTTP_INCOMPLETE;
		struct http_head head;

		for (size_t changes = random_below(3); changes; changes--)
			bytes[random_below(size)] = *ONE_OF("\r", "\n", " ", ":", "a", "", "\xff");
		for (size_t arrived = 0; arrived <= size; arrived++) {
			enum http_result result = http_read_request(bytes, arrived, &head);

			CHECK(first == HTTP_INCOMPLETE || result == first, "%s", bytes);
			CHECK(result != HTTP_COMPLETE || first || head.size == arrived, "%s",
			      bytes);
			first = result;
		}
	}
}
