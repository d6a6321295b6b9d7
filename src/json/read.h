/* Parses JSON into a tree whose nodes keep their position in the text, for error messages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

enum {
	JSON_MAX_BYTES = 16 << 20,
	JSON_MAX_DEPTH = 64,
	JSON_MAX_VALUES = 1000000,
};

enum json_type { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json_node {
	const char *key;  /* set in a member of an object */
	const char *text; /* a decoded string, a number (1e3 as 1000), "true" or "false" */
	struct json_node *parent, *child, *next;
	uint32_t offset; /* of the value's first byte */
	uint32_t end;    /* of a string: the offset after its closing quote */
	uint32_t count;  /* of children, or of a string's decoded bytes */
	enum json_type type;
};

/* The caller fills in everything but `root`. */
struct json_document {
	const char *name; /* for messages */
	const char *text;
	size_t size;
	bool raw_strings;   /* strings are any bytes but NUL, as paths are, and not only UTF-8 */
	bool nul_in_values; /* a string, but no key, may have \u0000: use its node's `count` */
	const struct json_node *root;
};

struct json_error {
	char text[768]; /* "config.json:41:17: mounts[3].options[0]: what is wrong" */
};

/*
 * Parses doc->text and sets doc->root.  Returns 0 or -EINVAL.
 *
 * A UTF-8 byte order mark is skipped.  These are errors: duplicate keys, NUL in a string, invalid
 * Unicode, text after the value, and exceeding JSON_MAX_DEPTH or JSON_MAX_VALUES.  The caller must
 * enforce JSON_MAX_BYTES.
 */
int json_parse(struct arena *arena, struct json_document *doc, struct json_error *err);

/* Replaces each \u escape that is half of a surrogate pair with \ufffd, in unparsed text. */
void json_mend_surrogates(char *text, size_t size);

/* Writes an error that starts with the file, position and path of `node`.  Returns -EINVAL. */
__attribute__((format(printf, 4, 5))) int json_fail(const struct json_document *doc,
						    const struct json_node *node,
						    struct json_error *err, const char *fmt, ...);

/* Returns the name of a type for messages, such as "a string" or "an object". */
const char *json_type_name(enum json_type type);
