/*
 * Describes a secret: a value that the broker, `sbx-broker`, puts in the workload's HTTPS requests
 * to one destination.  The description is stored with the container, so it never holds the value.
 */
#pragma once

#include "base/error.h"
#include "json/schema.h"

enum { SECRET_MAX_COUNT = 64, SECRET_MAX_BYTES = 8192 };

/* Has either a `name` or a `header`. */
struct secret {
	const char *name;   /* the variable that holds the secret's placeholder in the container */
	const char *header; /* the header that each request gets, with the secret as its value */
	const char *host;   /* the destination, in the syntax of rule.h */
	const char *file;   /* holds the value; NULL if the sandbox's creator supplies the value */
};

typedef LIST(struct secret) secret_list;

extern const struct schema secret_schema;

/* Checks a secret's name or header.  egress_compile() checks its host. */
int secret_check(const struct secret *secret, struct error *err);

/* Returns "NAME@HOST", or "HEADER:@HOST", which identifies the secret among a container's. */
const char *secret_label(struct arena *arena, const struct secret *secret);

/*
 * Returns the text that the workload gets in place of the value.  The text depends on the name
 * alone, so it reveals nothing, and stays valid in a snapshot.  No placeholder starts with another.
 */
const char *secret_placeholder(struct arena *arena, const struct secret *secret);
