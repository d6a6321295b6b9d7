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
	bool incomplete; /* something that matched, or might have, was left out */
};

/* Writes the request's script and files into the directory home_fd. */
int files_put(int home_fd, const struct request *request, struct error *err);

/* Returns up to REQUEST_MAX_FILES regular files that match request->collect, except the script. */
struct collection files_collect(struct arena *arena, int home_fd, const struct request *request);
