/* Reading JSON files, such as config.json, into a tree or a struct. */
#pragma once

#include "base/file.h"
#include "json/schema.h"

/* Reads and parses a file of at most JSON_MAX_BYTES.  The path "-" is standard input. */
int document_read(struct arena *arena, const char *path, struct json_document *doc,
		  struct error *err);

/*
 * Reads a JSON file into `out`, which must be zeroed.  Unknown keys are ignored, and a key in the
 * wrong case is accepted with a warning.
 */
int document_load(struct arena *arena, const char *path, const struct schema *type, void *out,
		  struct error *err);

/*
 * Decodes JSON that one of our own processes has written into `out`, which must be zeroed.  Unknown
 * keys are ignored, and strings may be any bytes.  `name` is for messages.
 */
int document_decode(struct arena *arena, const char *name, const struct file_text *text,
		    const struct schema *type, void *out, struct error *err);
