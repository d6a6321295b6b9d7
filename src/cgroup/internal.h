/* Declarations that only the files in src/cgroup use. */
#pragma once

#include "cgroup/cgroup.h"

/* files.c */

/* Reads a file in the cgroup directory `dir`, as file_read_small() does. */
ssize_t cgroup_read(const char *dir, const char *file, char *buffer, size_t size);

/* Writes a file in the cgroup directory `dir`, as file_write_small() does. */
int cgroup_write(const char *dir, const char *file, const char *text);

/* Returns whether cgroup.events in `dir` has this line, such as "frozen 1". */
bool cgroup_has_event(const char *dir, const char *line);

/* devices.c */

/* Detaches the runtime's device filters from a cgroup that outlives its container. */
int devices_detach(const char *path, struct error *err);

/* layout.c */

/* Returns whether the runtime writes limits in the v1 hierarchy that has these controllers. */
bool cgroup_takes_limits(const char *controllers);

/* limits.c */

/* Writes the settings with CGROUP_AFTER_LAUNCH if `late`, and otherwise all the others. */
int cgroup_apply(const struct cgroup *cgroup, const cgroup_settings *settings, bool late,
		 struct error *err);

/* place.c */

/* Returns the name of a v1 hierarchy's mount point below CGROUP_ROOT. */
const char *cgroup_mount_name(const char *controllers);

/* Creates a cgroup directory and any missing parents. */
int cgroup_make(const struct cgroup_dir *dir, struct error *err);

/* scope.c.  Starting, updating and ending do nothing for a cgroup that has no scope. */

/* Returns whether the caller is a user with a running systemd instance of their own. */
bool scope_has_user_manager(void);

/* Does cgroup_plan() for the systemd driver, where an engine's path is "slice:prefix:name". */
int scope_plan(struct arena *arena, const struct cgroup_layout *layout,
	       const struct cgroup_request *request, struct cgroup *cgroup, struct error *err);

/* Has systemd start the scope, with its holder process and the main limits. */
int scope_start(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/* Updates the limits in the scope's unit properties. */
int scope_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/* Kills the holder process and waits for systemd to remove the scope.  It does not need D-Bus. */
int scope_end(const struct cgroup *cgroup, struct error *err);
