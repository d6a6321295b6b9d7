/* The line that answers a request.  Each ends with a newline. */
#pragma once

#include "pool/files.h"
#include "protocol/result.h"

/* `stream_fds` are the files that took its stdout and stderr. */
const char *answer_result(struct arena *arena, const struct json_node *id,
			  const struct result *result, const int *stream_fds,
			  const struct collection *collection);

const char *answer_error(struct arena *arena, const struct json_node *id, const char *cause);
