#include "kernel/selfseal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "kernel/mount.h"
#include "kernel/selfmove.h"

enum { SEALS = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE };
enum { MEMFD_EXECUTABLE = 0x10 }; /* MFD_EXEC, from Linux 6.3 */

static bool is_sealed(int exe_fd)
{
	struct statvfs fs;
	int seals = fcntl(exe_fd, F_GET_SEALS);

	return (seals >= 0 && (seals & SEALS) == SEALS) ||
	       (fstatvfs(exe_fd, &fs) == 0 && fs.f_flag & ST_RDONLY);
}

/*
 * Returns a read-only bind mount of the binary.  It is detached, so nobody can remount it writable.
 */
static int read_only_view(int exe_fd, struct error *err)
{
	AUTO_FD int fd = mount_clone(exe_fd, false /* recursive */, err);
	if (fd < 0)
		return fd;
	TRY(mount_set_attrs(fd, MOUNT_READ_ONLY, false /* recursive */, err));
	return fd_take(&fd);
}

/* Returns a sealed memfd with a copy of the binary.  This is slower, but needs no privilege. */
static int sealed_copy(int exe_fd, struct error *err)
{
	unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	AUTO_FD int fd = memfd_create("sbx-runtime", flags | MEMFD_EXECUTABLE);
	/* An older kernel refuses the flag, and makes every memfd executable. */
	if (fd < 0 && errno == EINVAL)
		fd = memfd_create("sbx-runtime", flags);

	ssize_t sent = -1;
	if (fd >= 0) {
		do
			sent = sendfile(fd, exe_fd, NULL, 1 << 30); /* any large count will do */
		while (sent > 0);
	}
	if (sent < 0 || fcntl(fd, F_ADD_SEALS, SEALS) < 0)
		return error_sys(err, "make a sealed copy of the runtime");
	return fd_take(&fd);
}

int selfseal(char *const *argv, struct error *err)
{
	AUTO_FD int exe_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	if (exe_fd < 0)
		return error_sys(err, "open /proc/self/exe");
	if (is_sealed(exe_fd))
		return 0;

	AUTO_FD int view_fd = read_only_view(exe_fd, err);
	if (view_fd >= 0 && selfmove(view_fd))
		return 0;
	if (view_fd < 0)
		view_fd = sealed_copy(exe_fd, err);
	if (view_fd < 0)
		return view_fd;
	fexecve(view_fd, argv, environ);
	return error_sys(err, "run a sealed view of the runtime");
}
