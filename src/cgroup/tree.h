/* What the files of this folder share. */
#pragma once

#include "cgroup/cgroup.h"

/* As file_read_small() and file_write_small(), for a file in the cgroup directory at `dir`. */
ssize_t cgroup_read(const char *dir, const char *file, char *buffer, size_t size);
int cgroup_write(const char *dir, const char *file, const char *text);

/* Whether cgroup.events has this line, such as "frozen 1". */
bool cgroup_has_event(const char *dir, const char *line);

/* Makes what is missing of a directory and its parents. */
int cgroup_make(const struct cgroup_dir *dir, struct error *err);

/* Writes the settings that come after the launch, or the others. */
int cgroup_apply(const struct cgroup *cgroup, const cgroup_settings *settings, bool late,
		 struct error *err);
