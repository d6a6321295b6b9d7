/*
 * Finds the end of an HTTP/1 message's body, and the data in a chunked one.  The bytes may arrive
 * in pieces of any size, and none need be kept.  A body whose end is in doubt is invalid.
 */
#pragma once

#include <stdint.h>

#include "http/head.h"

enum http_framing {
	HTTP_NO_BODY,
	HTTP_BY_LENGTH, /* Content-Length, which may be 0 */
	HTTP_CHUNKED,
	HTTP_UNTIL_CLOSE, /* a response that ends with its connection */
};

/* How far a body has been read.  It holds no pointer, so it may be copied. */
struct http_body {
	uint64_t left;    /* data bytes still to come, in the body or in the current chunk */
	uint32_t framing; /* enum http_framing */
	uint32_t state;   /* private: the position in a chunked body */
};

/* Bytes of one kind within a body. */
struct http_part {
	enum { HTTP_PART_DATA, HTTP_PART_FRAMING, HTTP_PART_TRAILER } kind;
	size_t size;
};

/*
 * Prepares `body` for the body of a request.  Returns false if the framing is invalid: both
 * Content-Length and Transfer-Encoding, either of them twice, a length that is not a plain number,
 * Transfer-Encoding in HTTP/1.0, or codings other than compressions followed by "chunked".
 */
bool http_request_body(const struct http_head *head, struct http_body *body);

/*
 * Prepares `body` for the body of a response, and returns false as http_request_body() does.
 * `to_head` means that the request's method was HEAD.
 */
bool http_response_body(const struct http_head *head, bool to_head, struct http_body *body);

/* Returns whether all of a body has been read.  That is never so with HTTP_UNTIL_CLOSE. */
bool http_body_ended(const struct http_body *body);

/*
 * Reads the next part of a body from the start of `bytes`.  The part is empty only if `size` is 0
 * or the body has ended.  HTTP_PART_TRAILER is whole or partial field lines, with their CRLF.
 * Returns false if the chunked coding is malformed.
 */
bool http_read_body(struct http_body *body, const void *bytes, size_t size, struct http_part *part);

/* Passes over the body->left data bytes that come next, unread, and returns their number. */
uint64_t http_skip_data(struct http_body *body);
