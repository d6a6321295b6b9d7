#include "kernel/procfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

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

int procfs_open_own(struct error *err)
{
	struct statfs fs;

	AUTO_FD int fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD int sysctls_fd = open_resolved(fd, "sys/net/ipv4", O_PATH, RESOLVE_NO_XDEV);
	if (sysctls_fd >= 0 && fstatfs(sysctls_fd, &fs) == 0 && fs.f_type == PROC_SUPER_MAGIC &&
	    !(fs.f_flags & ST_RDONLY))
		return fd_take(&fd);
	return procfs_open(err);
}

int procfs_write(int proc_fd, const char *path, const char *text, struct error *err)
{
	AUTO_FD int fd = open_resolved(proc_fd, path, O_WRONLY | O_NOFOLLOW,
				       RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS);
	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		return error_sys(err, "write \"%.200s\" to /proc/%s", text, path);
	return 0;
}
