#include "kernel/procfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>

#include "base/cleanup.h"
#include "kernel/inroot.h"
#include "kernel/mount.h"

int procfs_open(struct error *err)
{
	AUTO_FD int fd = mount_new("proc", NULL /* source */, NULL /* options */, MOUNT_INERT, err);
	if (fd != -EPERM)
		return fd_take(&fd);

	/*
	 * Without the privilege to mount, use the caller's /proc, which a container cannot cover.
	 */
	fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || mount_magic(fd) != PROC_SUPER_MAGIC)
		return error_set(err, ENOENT, "/proc is not a proc filesystem; mount one there");
	return fd_take(&fd);
}

int procfs_write(int proc_fd, const char *path, const char *text, struct error *err)
{
	AUTO_FD int fd = open_resolved(proc_fd, path, O_WRONLY | O_NOFOLLOW,
				       RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS);
	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return error_sys(err, "write \"%.200s\" to /proc/%s", text, path);
	return 0;
}
