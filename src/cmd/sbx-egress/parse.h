/* All that looks into the workload's bytes.  It is pure, and runs only in the reader. */
#pragma once

#include <arpa/nameser.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most of a stream that is read at a time, and so the largest hello or request head. */
enum { PARSE_MAX_BYTES = 32768 };

enum parse_job {
	PARSE_QUERY,
	PARSE_WEB,    /* a stream that must be HTTP or TLS */
	PARSE_STREAM, /* one that may be anything */
};

/* Where a stream has got to, which only the parser understands.  Zero it to start. */
struct parse_state {
	uint64_t words[6];
};

struct parse_request {
	uint32_t job;
	struct parse_state state;
	uint8_t bytes[PARSE_MAX_BYTES];
};

enum parse_outcome {
	PARSED_BAD,
	PARSED_TOO_LITTLE, /* ask again when there is more */
	PARSED_PART,       /* `size` bytes may pass, and what follows must be read too */
	PARSED_ALL,        /* the rest of the stream may pass; or it is a query */
};

struct parse_reply {
	uint32_t outcome;
	uint32_t size; /* of the part, or of `echo` */
	struct parse_state state;
	uint8_t wants_address; /* the query is for an IPv4 address */
	char host[256];        /* in lower case; empty if none is named */
	/* An answer to the query, with its question and no record. */
	uint8_t echo[NS_HFIXEDSZ + NS_MAXCDNAME + NS_QFIXEDSZ];
};

/* Loads what parse() would otherwise need files for. */
bool parse_prepare(void);

void parse(const struct parse_request *request, size_t size, struct parse_reply *reply);

/* The rest is for the parsers. */

void parse_query(const uint8_t *bytes, size_t size, struct parse_reply *reply);
void parse_hello(const uint8_t *bytes, size_t size, bool needs_name, struct parse_reply *reply);
void parse_stream(const struct parse_request *request, size_t size, struct parse_reply *reply);

/* Drops a dot at the end.  False if it is empty, too long, or holds a NUL. */
bool parse_set_host(struct parse_reply *reply, const char *text, size_t length);
