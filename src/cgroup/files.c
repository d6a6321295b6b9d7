/* Reading and writing the files in a cgroup directory. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "cgroup/internal.h"

ssize_t cgroup_read(const char *dir, const char *file, char *buffer, size_t size)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof path, "%s/%s", dir, file);
	return file_read_small(AT_FDCWD, path, buffer, size);
}

int cgroup_write(const char *dir, const char *file, const char *text)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof path, "%s/%s", dir, file);
	return file_write_small(AT_FDCWD, path, text);
}

bool cgroup_has_event(const char *dir, const char *line)
{
	char events[128];

	cgroup_read(dir, "cgroup.events", events, sizeof events);
	return strstr(events, line);
}
