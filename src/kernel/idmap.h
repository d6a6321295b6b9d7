/* The id maps of user namespaces. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Each is lines of "inside outside count", as in /proc/PID/uid_map. */
struct idmap {
	const char *uids, *gids;
};

/* Gives a process in a new user namespace its maps, through newuidmap where only that may. */
int idmap_write(int proc_fd, pid_t pid, const struct idmap *map, struct error *err);

/* Returns an empty user namespace with these maps, for an idmapped mount. */
int idmap_namespace(int proc_fd, const struct idmap *map, struct error *err);

/* Opens the user namespace of a process. */
int idmap_namespace_of(int proc_fd, pid_t pid, struct error *err);
