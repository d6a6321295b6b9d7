/* Opening, joining and creating namespaces.  A type of namespace is its CLONE_NEW* flag. */
#pragma once

#include <linux/sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum { NAMESPACE_TYPES = 8 };

/* Descriptors of namespaces to join, at most one of each type.  A zeroed struct is empty. */
struct namespace_set {
	uint32_t types;
	int fds[NAMESPACE_TYPES]; /* valid for the members of `types` */
};

/* Adds the namespace at `path`, which must be of that type, in place of any earlier one. */
int namespace_add(struct namespace_set *set, uint32_t type, const char *path, struct error *err);

/* Adds each namespace of a process that the caller is not already in. */
int namespace_add_process(struct namespace_set *set, pid_t pid, struct error *err);

/* Opens a file below a process's directory in /proc, such as "ns/net".  Returns the descriptor. */
typedef int namespace_opener(const void *context, const char *name, struct error *err);

/* Does the same as namespace_add_process(), for a process whose files only `opener` can open. */
int namespace_add_through(struct namespace_set *set, namespace_opener *opener, const void *context,
			  struct error *err);

/* Returns the descriptor of the set's `type`, which stays the set's, or -1. */
int namespace_fd(const struct namespace_set *set, uint32_t type);

/* Returns the inode number, which identifies a live namespace, of the set's `type`, or 0. */
uint64_t namespace_inode(const struct namespace_set *set, uint32_t type);

/* Returns the inode number of a process's namespace, or 0.  Pid 0 is the caller. */
uint64_t namespace_inode_of(pid_t pid, uint32_t type);

/*
 * Sends a signal to each live process in the namespace `fd` that the caller may inspect.  Returns
 * how many it found.  A child that is forked meanwhile may be missed.
 */
int namespace_signal(int fd, uint32_t type, int signal, struct error *err);

/* Joins the namespaces in `types`, all of which must be in the set. */
int namespace_join(const struct namespace_set *set, uint32_t types, struct error *err);

/* Creates new namespaces of `types`, which may be 0, with unshare(). */
int namespace_unshare(uint32_t types, struct error *err);

/* Closes the set's descriptors and leaves it empty. */
void namespace_set_close(struct namespace_set *set);

/* Returns whether the caller is in a user namespace other than the initial one. */
bool namespace_in_user(void);
