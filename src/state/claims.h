/*
 * Claims on host-wide resources that only one container may use at a time, whatever its --root:
 * ranges of ids and SELinux levels.
 *
 * A claim is a symbolic link in a shared directory, named after the resource.  Its target, the
 * "owner", is the container's state directory, which is created before its claims and removed after
 * them.
 */
#pragma once

#include "base/error.h"
#include "json/schema.h"

struct claim {
	const char *name, *owner;
};

typedef LIST(struct claim) claims;

/* Appends the claims in `dir` to `found`.  A missing directory has none. */
int claims_list(struct arena *arena, const char *dir, claims *found, struct error *err);

/* Removes a claim, unless it is gone or has a different owner by now. */
int claim_release(const char *dir, const struct claim *claim, struct error *err);

/* Removes every claim of `owner`.  For use when no record lists what the container holds. */
int claims_release_all(const char *dir, const char *owner, struct error *err);
