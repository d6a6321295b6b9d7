/* One line of `serve` or `batch`, checked and with its defaults filled in. */
#pragma once

#include "pool/language.h"

enum {
	REQUEST_MAX_BYTES = JSON_MAX_BYTES,
	REQUEST_MAX_FILES = 1024,
	REQUEST_MAX_PATTERNS = 64,
	REQUEST_MAX_PATH = 1024,
};

struct request_file {
	const char *name; /* relative, and free of ".." */
	const char *data;
	size_t size;
};

typedef LIST(struct request_file) request_files;

struct request {
	const struct json_node *id; /* a string or a whole number, or NULL */
	const char *code, *input;   /* `input` may be NULL */
	uint32_t language;
	uint64_t timeout_ms;
	uint64_t memory; /* bytes */
	request_files files;
	string_list collect;
};

/* The most that a request may ask for, and what it gets if it does not ask.  Memory is in bytes. */
struct request_bounds {
	uint64_t max_timeout_ms, max_memory;
	uint64_t timeout_ms, memory;
};

/* Returns the bounds of a request under this profile. */
struct request_bounds request_bounds_of(const struct profile *profile);

/*
 * Parses one line.  On failure the error starts with the column, and the id is still set if given.
 */
int request_parse(struct arena *arena, const struct request_bounds *bounds, const char *line,
		  size_t size, struct request *request, struct error *err);
