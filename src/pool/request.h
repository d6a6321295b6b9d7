/* One line of `serve` or `batch`, checked and with its defaults filled in. */
#pragma once

#include "policy/languages.h"
#include "pool/language.h"

enum {
	REQUEST_USUAL_MAX_BYTES = 16 << 20,
	REQUEST_MAX_FILES = 1024,
	REQUEST_MAX_PATTERNS = 64,
	REQUEST_MAX_PATH = 1024,
	REQUEST_MAX_CASES = 10000,
};

/* Bytes of any value, NUL included. */
struct bytes {
	const char *data;
	size_t size;
};

struct request_file {
	const char *name; /* relative, and free of ".." */
	const char *data;
	size_t size;
};

typedef LIST(struct request_file) request_files;

/* How a case's output is compared with what is expected. */
enum compare { COMPARE_LINES, COMPARE_EXACT, COMPARE_TOKENS };

struct request_case {
	struct bytes input, expected;
	const struct json_node *expected_node; /* NULL if the case expects no particular output */
};

struct request {
	const struct json_node *id; /* a string or a whole number, or NULL */
	const struct language_spec *spec;
	enum language language; /* of the warm interpreter that can run it, or LANGUAGE_NONE */
	struct request_file script;
	request_files files;
	string_list collect;
	string_list args, env; /* each variable is "NAME=value" */
	struct bytes input;
	bool output_base64;

	uint64_t timeout_ms, compile_timeout_ms;
	uint64_t cpu_time_ms;   /* 0 for no limit */
	uint64_t memory, stack; /* bytes; a stack of 0 is as large as the server's */

	bool has_cases, stop_on_failure;
	LIST(struct request_case) cases;
	uint32_t compare; /* enum compare */
};

/* The most that a request may ask for, and what it gets if it does not ask.  Memory is in bytes. */
struct request_bounds {
	uint64_t max_timeout_ms, max_memory;
	uint64_t timeout_ms, memory;
	uint64_t max_compile_timeout_ms;
	uint64_t cpu_time_ms, max_cpu_time_ms; /* each 0 for no limit */
	uint64_t max_bytes;                    /* of its line */
	bool has_preloads;
	language_specs languages; /* beside the built-in ones */
};

/* Returns the bounds of a request under this profile. */
struct request_bounds request_bounds_of(const struct profile *profile);

/*
 * Parses one line.  On failure the error starts with the column, and the id is still set if the
 * parser got that far.
 */
int request_parse(struct arena *arena, const struct request_bounds *bounds, const char *line,
		  size_t size, struct request *request, struct error *err);
