/*
 * A request's files on their way into a sandbox's home and out of it.
 *
 * The sandbox controls what is there, so we act as its user, and on the way out we follow no link
 * and cross no mount.
 */
#pragma once

#include "pool/request.h"

enum { FILES_MAX_BYTES = 32 << 20, FILES_MAX_DEPTH = 32, FILES_MAX_VISITS = 200000 };

struct collection {
	request_files files;
	bool incomplete; /* something that matched, or might have, was left out */
};

/* Writes the files and the script. */
int files_put(int home_fd, const struct request *request, struct error *err);

/* The regular files that match, but for the script: at most REQUEST_MAX_FILES of them. */
struct collection files_collect(struct arena *arena, int home_fd, const struct request *request);
