#include "cgroup/peak.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"

/* On v2, a write restarts the peak only for reads through the same descriptor. */
int cgroup_restart_peak(const struct cgroup *cgroup)
{
	char path[PATH_MAX];

	if (!cgroup->dirs.count)
		return -1;
	const struct cgroup_dir *dir = cgroup_dir_of(cgroup, "memory");
	snprintf(path, sizeof path, "%s/memory.%s", dir->path,
		 dir->controllers ? "max_usage_in_bytes" : "peak");

	AUTO_FD int fd = open(path, O_RDWR | O_CLOEXEC);
	return fd >= 0 && write(fd, "0", 1) == 1 ? fd_take(&fd) : -1;
}

uint64_t cgroup_read_peak(int fd)
{
	char text[32] = "";

	return pread(fd, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
}
