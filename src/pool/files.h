/*
 * Copies a request's files into a sandbox's home directory, and collects files from there.
 *
 * The sandbox controls that directory, so both run with its user's ids, and collecting follows no
 * symbolic link and crosses no mount point.
 */
#pragma once

#include "pool/request.h"

enum { FILES_MAX_BYTES = 32 << 20, FILES_MAX_DEPTH = 32, FILES_MAX_VISITS = 200000 };

struct collection {
	request_files files;
	size_t bytes;    /* of their contents and names */
	bool incomplete; /* something that matched, or might have, was left out */
};

/* Writes the request's script and files into the directory home_fd. */
int files_put(int home_fd, const struct request *request, struct error *err);

/* Writes a compiler's files there, as executable. */
int files_put_compiled(int home_fd, const request_files *files, struct error *err);

/*
 * Returns the regular files that match `patterns`, except `script`, which may be NULL.  They are at
 * most REQUEST_MAX_FILES, and hold at most `max_bytes`.
 */
struct collection files_collect(struct arena *arena, int home_fd, const char *script,
				const string_list *patterns, size_t max_bytes);

/* Writes `content` to an empty memfd, whose offset stays 0, and forbids further changes. */
int files_fill_and_seal(int memfd, struct bytes content, struct error *err);

/* Returns a new memfd with `content`, which cannot be changed. */
int files_seal(struct bytes content, struct error *err);
