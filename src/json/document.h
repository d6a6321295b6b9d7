/* JSON files that people and engines write, read into structs. */
#pragma once

#include "base/error.h"
#include "json/schema.h"

/* Reads and parses a file of at most JSON_MAX_BYTES.  The path "-" is standard input. */
int document_read(struct arena *arena, const char *path, struct json_document *doc,
		  struct error *err);

/* Reads one of the OCI formats into `out`, which starts zeroed. */
int document_load(struct arena *arena, const char *path, const struct schema *type, void *out,
		  struct error *err);
