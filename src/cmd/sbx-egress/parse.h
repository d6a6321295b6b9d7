/*
 * Finds the name of the destination in a DNS query, TLS hello or HTTP request.  This is all the
 * code that interprets the workload's bytes.  It does no I/O, and runs only in the parser process.
 */
#pragma once

#include <arpa/nameser.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most bytes in one request, and so the largest TLS hello or HTTP request head. */
enum { PARSE_MAX_BYTES = 65536 };

enum parse_kind {
	PARSE_QUERY,  /* one DNS query */
	PARSE_WEB,    /* a TCP connection that must be HTTP or TLS */
	PARSE_ANY,    /* a TCP connection that may also be any other protocol */
	PARSE_ANSWER, /* the server's answer to a request with `may_switch` */
};

/* How far a connection has been parsed.  Opaque to the gateway, and zero for a new connection. */
struct parse_state {
	uint64_t words[3];
};

struct parse_request {
	uint32_t kind;            /* enum parse_kind */
	struct parse_state state; /* from the connection's last PARSED_PART reply */
	uint8_t bytes[PARSE_MAX_BYTES];
};

enum parse_outcome {
	PARSED_BAD,
	PARSED_INCOMPLETE, /* send the same bytes again when more have arrived */
	PARSED_UNDECIDED,  /* the same, but they may be forwarded: they need not be HTTP at all */
	PARSED_PART,       /* `size` bytes may be forwarded, and what follows must be parsed too */
	PARSED_ALL,        /* a valid query, or the rest of the connection needs no parsing */
};

struct parse_reply {
	uint32_t outcome; /* enum parse_outcome */
	uint32_t size;    /* of the part that may be forwarded, or of `response` */
	char host[256];   /* in lower case; empty if the bytes name no destination */

	/* For a connection. */
	struct parse_state state;
	uint64_t unseen;    /* how many bytes after the part are a body's data, and may follow it */
	uint8_t in_body;    /* the request goes on after those */
	uint8_t may_switch; /* the request asks for another protocol, with Upgrade or CONNECT */

	/* For a query. */
	uint8_t rcode;         /* a DNS response code, unless the query is well-formed */
	uint8_t wants_address; /* the query is for an A record */
	uint8_t has_options;   /* the query has an OPT record, so the response needs one */
	/* A DNS response to the query, with the question and no records. */
	uint8_t response[NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ];
};

/* Initialises OpenSSL, which may open files.  Call it once, before confinement and parse(). */
bool parse_prepare(void);

/* Parses the first `size` bytes of request->bytes, and fills in all of `reply`. */
void parse(const struct parse_request *request, size_t size, struct parse_reply *reply);

/* The rest is for the parse*.c files.  Each function expects a reply that starts as zeros. */

/* Parses a DNS query.  The outcome is PARSED_BAD only if no response is due. */
void parse_dns_query(const uint8_t *bytes, size_t size, struct parse_reply *reply);

/* Parses a TLS ClientHello.  With `needs_name`, a hello without a server name is PARSED_BAD. */
void parse_tls_hello(const uint8_t *bytes, size_t size, bool needs_name, struct parse_reply *reply);

/* Detects the protocol of a TCP connection, and parses its next bytes if it is TLS or HTTP. */
void parse_tcp(const struct parse_request *request, size_t size, struct parse_reply *reply);

/*
 * Parses the start of a server's answer.  The outcome is PARSED_ALL if the protocol changes,
 * PARSED_PART for an interim answer, and PARSED_BAD if the protocol stays HTTP.
 */
void parse_answer(const struct parse_request *request, size_t size, struct parse_reply *reply);

/*
 * Sets reply->host to `text` in lower case, without a trailing dot.  Returns false if the name is
 * empty, is too long or holds a NUL.
 */
bool parse_set_host(struct parse_reply *reply, const char *text, size_t length);
