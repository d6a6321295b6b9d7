/* The id maps of user namespaces. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Each member holds lines of "inside outside count", as in /proc/PID/uid_map. */
struct idmap {
	const char *uids, *gids;
};

/*
 * Writes the id maps of a process in a new user namespace.  Without root, a map of anything but the
 * caller's own id is written by running newuidmap or newgidmap.
 */
int idmap_write(int proc_fd, pid_t pid, const struct idmap *map, struct error *err);

/* Creates a user namespace with these maps, for an idmapped mount, and returns a descriptor. */
int idmap_namespace(int proc_fd, const struct idmap *map, struct error *err);

/* Opens the user namespace of a process, and returns the descriptor. */
int idmap_namespace_of(int proc_fd, pid_t pid, struct error *err);
