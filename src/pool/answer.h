/* The JSON line that answers a request.  Each line ends with a newline. */
#pragma once

#include "pool/files.h"
#include "protocol/result.h"

/* A run that has ended, with all that the answer shows of it. */
struct finished_run {
	struct result result;
	struct bytes output[2]; /* stdout and stderr */
	bool truncated;         /* the answer had no room for all of that output */
	struct collection collection;
	struct opt_bool passed; /* set for a case that expects an output */
};

struct answer {
	struct finished_run run; /* the program's, or a summary of the compiler's or the cases' */
	struct finished_run *compile; /* NULL if the language has no compiler */
	LIST(struct finished_run) cases;
	size_t bytes; /* of the output and the files of all these runs */
};

/* Returns whether the answer is too large to be held as text, which may be six times its size. */
bool answer_is_long(const struct answer *answer);

/*
 * Sends the answer to the server.  A long one goes through a pipe, and so this blocks until the
 * client has read nearly all of it.  `line_size` is that of the request.
 */
int answer_send(int server_fd, const struct request *request, size_t line_size,
		const struct answer *answer, struct error *err);

/*
 * Returns the answer for a request that could not be run, with `cause` as its error.  `invalid`
 * says that the request is at fault, and not the host.
 */
const char *answer_error(struct arena *arena, const struct json_node *id, const char *cause,
			 bool invalid);
