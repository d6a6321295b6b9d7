/*
 * The state of HTTP/1 on one session, which request.c and response.c advance.  Each reads a message
 * from one peer's input, and writes a new one to the other peer, so that no framing is passed on.
 * Neither makes a system call.  A request is read only once the previous one has been answered.
 */
#pragma once

#include "cmd/sbx-broker/peer.h"
#include "cmd/sbx-broker/scrub.h"
#include "cmd/sbx-broker/websocket.h"
#include "egress/decision.h"
#include "egress/rule.h"
#include "http/body.h"

enum { EXCHANGE_MAX_HEAD = 64 << 10 };

/* A body of a known length up to this is read whole, so that its new length can be sent. */
enum { EXCHANGE_MAX_HELD_BODY = 64 << 10 };

/* A secret with its value. */
struct key {
	const char *header; /* the header that each request gets, or NULL */
	const char *placeholder, *value;
};

typedef LIST(struct key) key_list;

/* What comes next in one direction. */
enum stage {
	STAGE_IDLE, /* nothing, until the other direction has advanced */
	STAGE_HEAD,
	STAGE_BODY,
	STAGE_WEBSOCKET,
	STAGE_CLOSED,
};

struct exchange {
	/* Set by the caller, who zeroes the rest. */
	const char *host; /* a name, or an address without brackets */
	uint16_t port;
	bool secure;    /* both peers use TLS; without it no key is sent */
	bool read_only; /* only GET and HEAD without a body may pass */
	key_list keys;
	struct peer client, server;

	enum stage request_stage, response_stage;
	struct http_body request_body, response_body;
	bool is_head, wants_websocket; /* about the current request */
	bool old_client;               /* that request is HTTP/1.0 */
	bool closes;                   /* the connection ends after the current response */
	bool chunks_response;          /* the response's body is written in chunks */
	struct scrubber scrubber;
	struct websocket websocket;

	/* The refusal that closed the exchange, or DECISION_ALLOWED. */
	enum decision refusal;
	char refused_host[RULE_MAX_NAME + 1]; /* with DECISION_MISMATCH: the host of the request */
};

/* Makes the exchange wait for a request, and scrub its keys from whatever the server sends. */
void exchange_begin(struct exchange *x);

/* Stops both directions.  Unless `whole`, the client can detect that its response is cut off. */
void exchange_close(struct exchange *x, bool whole);

/*
 * Closes the exchange, and drops what is queued for the server.  Unless a response has begun, the
 * client gets one with `status`, such as "403 Forbidden", whose body is the formatted cause.
 */
PRINTF(4)
void exchange_fail(struct exchange *x, enum decision refusal, const char *status, const char *fmt,
		   ...);

/* Returns whether a message's Transfer-Encoding, if it has one, is "chunked" alone. */
bool exchange_knows_coding(const struct http_head *head);

/* Closes both peers, and frees the exchange's memory. */
void exchange_free(struct exchange *x);
