/* Namespaces, named by their CLONE_NEW* flags. */
#pragma once

#include <linux/sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum { NAMESPACE_TYPES = 8 };

/* Open namespaces to join.  Zero it to start. */
struct namespace_set {
	uint32_t types;
	int fds[NAMESPACE_TYPES]; /* valid for the members of `types` */
};

/* Adds the namespace at `path`, which must be of that type, in place of any earlier one. */
int namespace_add(struct namespace_set *set, uint32_t type, const char *path, struct error *err);

/* Adds each namespace of a process that is not ours too. */
int namespace_add_process(struct namespace_set *set, pid_t pid, struct error *err);

/* The inode of a member, which identifies the namespace while it lives, or 0. */
uint64_t namespace_inode(const struct namespace_set *set, uint32_t type);

/* The same for a process, or with pid 0 for ourselves. */
uint64_t namespace_inode_of(pid_t pid, uint32_t type);

/* Joins the members that are in `types`. */
int namespace_join(const struct namespace_set *set, uint32_t types, struct error *err);

int namespace_unshare(uint32_t types, struct error *err);

void namespace_set_close(struct namespace_set *set);

/* Whether we are in a user namespace other than the first. */
bool namespace_in_user(void);
