/*
 * The systemd driver: the container's cgroup lies in a delegated scope.
 *
 *     SLICE/NAME.scope/            owned by systemd
 *                      container/  owned by the runtime; has the container's processes and limits
 *                      holder/     has one sleeping process, the holder
 *
 * The limits are written to container/, because `systemctl daemon-reload` resets the files of the
 * scope itself.  Those that systemd has a property for are also set on the unit, for its tools to
 * show.  systemd removes a scope as soon as it is empty.  The holder keeps the scope until the
 * container is deleted, so that an OOM kill and the final usage can still be read.
 *
 * The runtime does not use D-Bus itself: it runs the program cmd/sbx-systemd.
 */
#pragma once

#include "cgroup/cgroup.h"

/* Returns whether sbx-systemd is installed.  A build without libsystemd lacks it. */
bool scope_is_supported(struct arena *arena);

/*
 * For a container under `systemd --user`, moves the caller into a new scope of that systemd.  The
 * kernel lets a user put a process into a cgroup only from within the subtree that the user owns.
 * Does nothing for other containers, or if the caller is in that subtree already.
 */
int scope_move_caller(const struct cgroup *cgroup, struct error *err);
