/*
 * What containers of every --root take turns with: ranges of ids and SELinux levels.  A claim is a
 * link in the shared folder, named after the thing, to the folder of the container that has it.
 * That folder is made before its claims and removed after them.
 */
#pragma once

#include "base/error.h"
#include "json/schema.h"

struct claim {
	const char *name, *owner;
};

typedef LIST(struct claim) claims;

int claims_list(struct arena *arena, const char *dir, claims *found, struct error *err);

/* Does nothing unless the claim is still that owner's. */
int claim_release(const char *dir, const struct claim *claim, struct error *err);

/* For an owner whose record does not say what it has. */
int claims_release_all(const char *dir, const char *owner, struct error *err);
