/* What the commands print. */
#pragma once

#include "base/error.h"
#include "policy/profile.h"
#include "protocol/result.h"

/* Prints the writer's text and frees the writer. */
void output_json(struct arena *arena, struct json_writer *out);

/* Prints cells as aligned rows, with each cell made safe for a terminal. */
void output_table(struct arena *arena, const string_list *cells, size_t columns);

/* Writes a string of unknown origin as a JSON member, made valid UTF-8. */
void output_put_text(struct arena *arena, struct json_writer *out, const char *key,
		     const char *text);

/* The two memfds into which --json captures a run's stdout and stderr. */
struct capture {
	int fds[2];
};

#define AUTO_CAPTURE(name) \
	__attribute__((cleanup(capture_close))) struct capture name = { { -1, -1 } }

/* Creates the memfds. */
int capture_open(struct capture *capture, struct error *err);

/* Closes the memfds. */
void capture_close(struct capture *capture);

/*
 * Begins the object that `sandbox --json` and `exec --json` print: the output, and then the result
 * or, if `failure` is not NULL, that error.  The caller may add members, and closes the object.
 */
struct json_writer *output_begin_result(struct arena *arena, const struct capture *capture,
					const struct result *result, const struct error *failure);

/* A limit that can end a run. */
struct ending {
	enum verdict verdict;
	enum limit kind;  /* the container's limit, not the exec's */
	const char *name; /* for messages, such as "CPU time limit" */
};

/* Returns the limit that ended a run, or NULL if none did. */
const struct ending *output_ending(const struct result *result);

/* Returns a limit with its value, such as "timeout of 10s". */
const char *output_ending_text(struct arena *arena, const struct ending *ending, uint64_t value);
