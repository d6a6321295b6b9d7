#include "cmd/sbx-broker/exchange.h"

#include <string.h>

/* A header's value may be a mere setting, such as "true", which must not be scrubbed. */
enum { MIN_SCRUBBED_HEADER = 8 };

void exchange_begin(struct exchange *x)
{
	x->request_stage = STAGE_HEAD;
	x->response_stage = STAGE_IDLE;
	scrub_free(&x->scrubber);
	LIST_EACH(key, x->keys) {
		const char *value = key->value, *blank = strchr(value, ' ');

		/* In "Bearer TOKEN", a server may repeat the token alone. */
		if (key->header && blank && strlen(blank + 1) >= MIN_SCRUBBED_HEADER)
			value = blank + 1;
		if (!key->header || strlen(value) >= MIN_SCRUBBED_HEADER)
			scrub_add_key(&x->scrubber, text_of(value), text_of(key->placeholder));
	}
}

void exchange_close(struct exchange *x, bool whole)
{
	x->request_stage = x->response_stage = STAGE_CLOSED;
	peer_finish(&x->client, whole);
}

void exchange_fail(struct exchange *x, enum decision refusal, const char *status, const char *fmt,
		   ...)
{
	AUTO_ARENA struct arena arena = { 0 };
	bool can_answer = x->request_stage == STAGE_HEAD || x->response_stage == STAGE_HEAD;
	va_list args;

	va_start(args, fmt);
	const char *body =
		arena_printf(&arena, "sbx-runtime: %s\n", arena_vprintf(&arena, fmt, args));
	va_end(args);
	if (can_answer)
		peer_write(&x->client, text_of(arena_printf(
					       &arena,
					       "HTTP/1.1 %s\r\nContent-Type: text/plain\r\n"
					       "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
					       status, strlen(body), x->is_head ? "" : body)));
	x->refusal = refusal;
	buffer_free(&x->server.out);
	exchange_close(x, can_answer);
}

bool exchange_knows_coding(const struct http_head *head)
{
	struct http_text coding;

	return !http_find_field(head, "Transfer-Encoding", &coding) ||
	       http_text_is(coding, "chunked");
}

void exchange_free(struct exchange *x)
{
	peer_close(&x->client);
	peer_close(&x->server);
	scrub_free(&x->scrubber);
}
