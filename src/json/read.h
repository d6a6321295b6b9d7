/* JSON text to a tree whose nodes remember where they stood. */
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
	uint32_t count;  /* of children */
	enum json_type type;
};

/* The caller fills in everything but `root`. */
struct json_document {
	const char *name; /* for messages */
	const char *text;
	size_t size;
	bool raw_strings; /* strings are any bytes but NUL, as paths are, and not only UTF-8 */
	const struct json_node *root;
};

struct json_error {
	char text[768]; /* "config.json:41:17: mounts[3].options[0]: what is wrong" */
};

/*
 * Skips a UTF-8 byte order mark.  Refuses duplicate keys, NUL in a string, what is not Unicode,
 * text after the value and anything past the limits above (the size is the caller's to bound).
 * Returns 0 or -EINVAL.
 */
int json_parse(struct arena *arena, struct json_document *doc, struct json_error *err);

/* Describes a fault at `node` and returns -EINVAL. */
__attribute__((format(printf, 4, 5))) int json_fail(const struct json_document *doc,
						    const struct json_node *node,
						    struct json_error *err, const char *fmt, ...);

/* "a string", "an object", ... */
const char *json_type_name(enum json_type type);
