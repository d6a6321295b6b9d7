/*
 * The outputs that a request's cases expect, and comparing an output with one.
 *
 * They must never enter a sandbox, whose pid 1 starts as a copy of its worker's memory.  So the
 * server takes them out of the request's line, and passes them in a file, which the worker maps
 * only during a comparison.  The file has an offset for each case and one for its end, as size_t,
 * and then the outputs.
 */
#pragma once

#include "pool/request.h"

/*
 * Returns the file's content, to be freed with free(), and sets *size.  Empties the expected
 * outputs in `line`, from which the request was parsed.  Returns NULL if there are none.
 */
char *expected_extract(const struct request *request, char *line, size_t *size);

/* Returns 1 if `output` matches what the file `fd` has for the case `index`, and otherwise 0. */
int expected_check(int fd, size_t index, enum compare how, struct bytes output, struct error *err);

/* Returns whether two outputs are the same, but for the white space that `how` ignores. */
bool expected_matches(enum compare how, struct bytes a, struct bytes b);
