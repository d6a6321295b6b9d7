#include "kernel/pty.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>

#include "base/cleanup.h"
#include "kernel/inroot.h"
#include "kernel/mount.h"

int pty_open(int pts_fd, const struct winsize *size, int *peer_fd, struct error *err)
{
	if (mount_magic(pts_fd) != DEVPTS_SUPER_MAGIC)
		return error_set(err, ENOTTY,
				 "/dev/pts in the container is not a devpts filesystem");

	AUTO_FD int master_fd = open_resolved(pts_fd, "ptmx", O_RDWR | O_NOCTTY,
					      RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
	if (master_fd < 0 || unlockpt(master_fd) < 0 || ioctl(master_fd, TIOCSWINSZ, size) < 0)
		return error_sys(err, "open /dev/pts/ptmx in the container");
	*peer_fd = ioctl(master_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (*peer_fd < 0)
		return error_sys(err, "open the terminal");
	return fd_take(&master_fd);
}

int pty_make_controlling(int peer_fd, struct error *err)
{
	if (ioctl(peer_fd, TIOCSCTTY, 0) < 0 || dup2(peer_fd, 0) < 0 || dup2(peer_fd, 1) < 0 ||
	    dup2(peer_fd, 2) < 0)
		return error_sys(err, "take the terminal");
	return 0;
}
