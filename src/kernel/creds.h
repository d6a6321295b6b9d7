/*
 * User ids, groups and capabilities.  A container's first process, and each process that `exec`
 * adds, sets its own with creds_switch() and creds_set_caps().
 */
#pragma once

#include <linux/capability.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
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

/*
 * Switches the calling process to `creds`.  The capabilities in `reserve` also stay permitted, but
 * not effective, for set-up that is still to come.
 */
int creds_switch(const struct creds *creds, uint64_t reserve, struct error *err);

/*
 * Sets the caller's capabilities to those of `creds` plus `extra`, which must be part of the
 * `reserve` given to creds_switch().  The rest of the reserve is dropped.
 */
int creds_set_caps(const struct creds *creds, uint64_t extra, struct error *err);

/* Switches to uid and gid 0 in a user namespace just entered, if the namespace maps them. */
int creds_become_root(struct error *err);

/* What a change of the effective uid resets. */
struct creds_saved {
	struct creds caps;
	int dumpable, death_signal;
	pid_t parent;
};

/* Sets the filesystem uid and gid, and checks that they have changed: see BUGS in setfsuid(2). */
int creds_set_fs_ids(uid_t uid, gid_t gid, struct error *err);

/*
 * Takes the filesystem ids of a file's owner.  The host's root fails if it cannot.  Any other
 * caller may keep its own ids, since it has no more rights than the workloads that it starts.
 */
int creds_act_as_owner(const struct stat *file, struct error *err);

/*
 * Gives a caller that is root the effective and saved uid `uid`.  Its real and filesystem uids stay
 * 0, and it keeps its capabilities.  Call creds_restore() afterwards, even after a failure.
 */
int creds_act_as(uid_t uid, struct creds_saved *saved, struct error *err);

/* Undoes creds_act_as(). */
int creds_restore(const struct creds_saved *saved, struct error *err);

/* Returns the mask of the capabilities that this kernel supports. */
uint64_t creds_known_caps(void);

/* Returns the mask of the caller's permitted capabilities. */
uint64_t creds_held_caps(void);

/* Returns the bit for a name such as "CAP_KILL", in either case, or 0 if it is unknown. */
uint64_t creds_cap_bit(const char *name);

/* Returns the upper-case name of capability number `cap`. */
const char *creds_cap_name(struct arena *arena, int cap);

/* Returns the names in a mask, such as "CAP_CHOWN CAP_KILL", or "none". */
const char *creds_cap_names(struct arena *arena, uint64_t bits);
