/*
 * The systemd driver: the container's cgroup lies in a delegated scope.
 *
 *     SLICE/NAME.scope/            systemd's, with the main limits as the unit's properties
 *                      container/  ours, with every limit, which no daemon-reload touches
 *                      holder/     one sleeping process
 *
 * systemd removes a scope as soon as it is empty.  The holder keeps it until `delete`, so that
 * an OOM kill and the final usage can still be read.  The bus is left to libexec/systemd.c.
 */
#pragma once

#include "cgroup/cgroup.h"

/* False where the runtime was built without libsystemd. */
bool scope_has_helper(struct arena *arena);

/* Whether the caller is a user with a systemd of their own. */
bool scope_has_user_manager(void);

/* As cgroup_place(), where an engine's path reads "slice:prefix:name". */
int scope_place(struct arena *arena, const struct cgroup_layout *layout,
		const struct cgroup_request *request, struct cgroup *cgroup, struct error *err);

/* The rest do nothing for a cgroup that has no scope. */

int scope_start(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);
int scope_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/* Moves the caller to where it may start processes in the scope, unless it is there. */
int scope_move_caller(const struct cgroup *cgroup, struct error *err);

/* Ends the holder and waits for systemd to remove the scope.  It needs no bus. */
int scope_end(const struct cgroup *cgroup, struct error *err);
