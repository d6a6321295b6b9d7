/*
 * The systemd driver: the container's cgroup lies in a delegated scope.
 *
 *     SLICE/NAME.scope/            owned by systemd; has the main limits as the unit's properties
 *                      container/  owned by the runtime; has every limit, safe from daemon-reload
 *                      holder/     has one sleeping process
 *
 * systemd removes a scope as soon as it is empty.  The holder keeps it until `delete`, so that
 * an OOM kill and the final usage can still be read.  Only cmd/sbx-systemd uses D-Bus.
 */
#pragma once

#include "cgroup/cgroup.h"

/* Returns whether sbx-systemd is installed.  A build without libsystemd lacks it. */
bool scope_has_helper(struct arena *arena);

/* Whether the caller is a user with a systemd of their own. */
bool scope_has_user_manager(void);

/* As cgroup_place(), where an engine's path reads "slice:prefix:name". */
int scope_place(struct arena *arena, const struct cgroup_layout *layout,
		const struct cgroup_request *request, struct cgroup *cgroup, struct error *err);

/* The rest do nothing for a cgroup that has no scope. */

int scope_start(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);
int scope_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/*
 * Moves the caller below the user's systemd, unless it is there already, so that it may start
 * processes in the container's scope.  Does nothing unless the cgroup is in a user's scope.
 */
int scope_move_caller(const struct cgroup *cgroup, struct error *err);

/* Ends the holder and waits for systemd to remove the scope.  It needs no bus. */
int scope_end(const struct cgroup *cgroup, struct error *err);
