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

/*
 * Moves the caller below the user's systemd, unless it is there already, so that it may start
 * processes in the container's scope.  Does nothing unless the cgroup is in a user's scope.
 */
int scope_move_caller(const struct cgroup *cgroup, struct error *err);
