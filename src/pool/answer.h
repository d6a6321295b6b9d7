/* Formats the JSON line that answers a request.  Each line ends with a newline. */
#pragma once

#include "pool/files.h"
#include "protocol/result.h"

/* Returns the answer for a run that has ended.  `stream_fds` hold its stdout and stderr. */
const char *answer_result(struct arena *arena, const struct json_node *id,
			  const struct result *result, const int *stream_fds,
			  const struct collection *collection);

/* Returns the answer for a request that could not be run, with `cause` as its error. */
const char *answer_error(struct arena *arena, const struct json_node *id, const char *cause);
