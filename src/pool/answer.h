/* The line that answers a request.  Each ends with a newline. */
#pragma once

#include "pool/files.h"

/* `stream_fds` are the files that took its stdout and stderr. */
const char *answer_result(struct arena *arena, const struct json_node *id,
			  const struct result *result, const int *stream_fds,
			  const struct collection *collection);

const char *answer_error(struct arena *arena, const struct json_node *id, const char *cause);

/* All that is in such a file, as valid UTF-8 that may hold NULs. */
const char *answer_read_stream(struct arena *arena, int fd, size_t *size);
