/*
 * Reads the head of an HTTP/1 message (RFC 9112): its first line and its header fields.
 *
 * The bytes are hostile, and another program will read them too.  So whatever two programs could
 * read differently is invalid: folded lines, a blank before a colon, control characters, and a
 * request whose lines do not all end alike.  A method is any token.
 *
 * Nothing in this directory allocates memory or makes a system call.  The caller bounds the size of
 * a head, and reads it again from its start when more bytes have arrived.
 */
#pragma once

#include "http/text.h"

/* HTTP_INCOMPLETE means that the bytes are the start of something valid. */
enum http_result { HTTP_INVALID = -1, HTTP_INCOMPLETE, HTTP_COMPLETE };

/* The texts point into the bytes that were read. */
struct http_head {
	size_t size;                     /* in bytes, with the empty lines before and after it */
	unsigned minor_version;          /* the N of HTTP/1.N */
	struct http_text method, target; /* of a request */
	unsigned status;                 /* of a response: 100 to 999 */
	struct http_text reason;         /* of a response; may be empty */
	struct http_text fields;         /* all the field lines, for http_next_field() */
};

struct http_field {
	struct http_text name, value; /* the value has no blanks at either end, and may be empty */
};

/*
 * Reads the request head at the start of `bytes`.  `head` is valid if the result is HTTP_COMPLETE.
 * With another result, head->fields.data is set only if the first line is complete and valid.
 */
enum http_result http_read_request(const void *bytes, size_t size, struct http_head *head);

/* Reads the response head at the start of `bytes`, as http_read_request() reads a request's. */
enum http_result http_read_response(const void *bytes, size_t size, struct http_head *head);

/* Removes the first field from `rest`, a copy of head->fields.  Returns false if none is left. */
bool http_next_field(struct http_text *rest, struct http_field *field);

/* Returns how many fields are called `name`, and stores the value of the last one, if any. */
size_t http_find_field(const struct http_head *head, const char *name, struct http_text *value);

/* Returns whether `token` is in the comma-separated list of any field called `name`. */
bool http_has_token(const struct http_head *head, const char *name, const char *token);
