/*
 * The files that a language's `prepare` command makes once for a whole pool, such as Go's compiled
 * standard library.  Each of that language's compilers gets a copy.
 *
 * They are kept in a memfd that all workers inherit.  The first worker that needs them fills and
 * seals it, under a lock.  It holds each file's size, as a size_t, its name with a NUL, and its
 * data.
 */
#pragma once

#include "pool/request.h"

enum { PREPARED_MAX_BYTES = 128 << 20 };

struct prepared_store {
	const struct language_spec *spec;
	int fd;
};

typedef LIST(struct prepared_store) prepared_stores;

/* Creates an empty store for each language that has a `prepare` command. */
int prepared_create(struct arena *arena, const language_specs *added, prepared_stores *stores,
		    struct error *err);

/* Runs a `prepare` command, and returns its files. */
typedef int prepared_maker(void *context, request_files *files, struct error *err);

/* Fills a store by calling `make`, unless it is filled.  Waits while another worker does that. */
int prepared_fill(const struct prepared_store *store, prepared_maker *make, void *context,
		  struct error *err);

/* Writes the files of a filled store into the directory home_fd. */
int prepared_put(const struct prepared_store *store, int home_fd, struct error *err);
