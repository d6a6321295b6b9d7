/* Ids and capabilities.  Init and every exec get theirs from the same two calls. */
#pragma once

#include <linux/capability.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

#define CAP_BIT(cap) (UINT64_C(1) << (cap))

struct creds {
	uid_t uid;
	gid_t gid;
	const gid_t *groups;
	size_t group_count;
	uint64_t bounding, permitted, effective, inheritable, ambient;
};

/* Takes on `creds`, keeping `reserve` permitted, but not effective, for set-up still to come. */
int creds_assume(const struct creds *creds, uint64_t reserve, struct error *err);

/* Sets the capabilities to those of `creds` plus `extra`, which come out of the reserve. */
int creds_set_caps(const struct creds *creds, uint64_t extra, struct error *err);

/* Becomes root of a user namespace just entered, if it has one. */
int creds_become_root(struct error *err);

/* The capabilities that this kernel has, and those of them that we could pass on. */
uint64_t creds_known_caps(void);
uint64_t creds_held_caps(void);

/* The bit for "CAP_KILL", in any case, or 0. */
uint64_t creds_cap_bit(const char *name);
const char *creds_cap_name(struct arena *arena, int cap);

/* "CAP_CHOWN CAP_KILL", or "none". */
const char *creds_cap_names(struct arena *arena, uint64_t bits);
