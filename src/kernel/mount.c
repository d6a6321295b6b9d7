#include "kernel/mount.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/cleanup.h"

/*
 * MNT_DETACH and UMOUNT_NOFOLLOW.  Their header, <sys/mount.h>, clashes with <linux/mount.h> in
 * some versions of glibc.
 */
enum { DETACH = 2, NOFOLLOW = 8 };

/* Appends the kernel's own error message, which is read from the filesystem context. */
static int add_reason(int fs_fd, struct error *err)
{
	char reason[256];
	ssize_t got = read(fs_fd, reason, sizeof reason - 1);

	/* The message starts with two bytes for its severity, such as "e ", which are skipped. */
	if (got <= 2)
		return -err->code;
	reason[got] = '\0';
	return error_add(err, "%.*s", (int)strcspn(reason + 2, "\n"), reason + 2);
}

static int configure(int fs_fd, const char *const *options, struct error *err)
{
	for (; options && *options; options++) {
		const char *equals = strchrnul(*options, '=');
		char name[256]; /* the longest name that fsconfig() accepts */

		snprintf(name, sizeof name, "%.*s", (int)(equals - *options), *options);
		if (syscall(SYS_fsconfig, fs_fd, *equals ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG,
			    name, *equals ? equals + 1 : NULL, 0) < 0) {
			error_sys(err, "set the option \"%s\"", *options);
			return add_reason(fs_fd, err);
		}
	}
	return 0;
}

int mount_new(const char *type, const char *source, const char *const *options, uint64_t attrs,
	      struct error *err)
{
	AUTO_FD int fs_fd = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
	if (fs_fd < 0 && errno == ENODEV)
		return error_set(err, ENODEV, "this kernel has no filesystem of type \"%s\"", type);
	if (fs_fd < 0)
		return error_sys(err, "make a %s filesystem", type);

	if (source && syscall(SYS_fsconfig, fs_fd, FSCONFIG_SET_STRING, "source", source, 0) < 0)
		return error_sys(err, "set the source \"%s\"", source);
	TRY(configure(fs_fd, options, err));

	long fd = -1;
	if (syscall(SYS_fsconfig, fs_fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = syscall(SYS_fsmount, fs_fd, FSMOUNT_CLOEXEC, attrs);
	if (fd >= 0)
		return (int)fd;
	error_sys(err, "make a %s filesystem", type);
	return add_reason(fs_fd, err);
}

int mount_clone(int fd, bool recursive, struct error *err)
{
	long tree_fd = syscall(SYS_open_tree, fd, "",
			       OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH |
				       (recursive ? AT_RECURSIVE : 0));
	return tree_fd < 0 ? error_sys(err, "copy a mount") : (int)tree_fd;
}

int mount_reconfigure(int fd, const char *const *options, struct error *err)
{
	AUTO_FD int fs_fd = (int)syscall(SYS_fspick, fd, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
	if (fs_fd < 0)
		return error_sys(err, "remount");

	TRY(configure(fs_fd, options, err));
	if (syscall(SYS_fsconfig, fs_fd, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) == 0)
		return 0;
	error_sys(err, "remount");
	return add_reason(fs_fd, err);
}

static long setattr(int fd, struct mount_attr attr, bool recursive)
{
	return syscall(SYS_mount_setattr, fd, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
		       &attr, sizeof attr);
}

int mount_set_attrs(int fd, struct mount_attrs attrs, bool recursive, struct error *err)
{
	struct mount_attr attr = { .attr_set = attrs.set, .attr_clr = attrs.clear };

	/* One locked bit fails the whole call, so after EPERM each bit is tried alone. */
	if (attrs.clear_unlocked &&
	    setattr(fd, (struct mount_attr){ .attr_clr = attrs.clear_unlocked }, recursive) < 0) {
		if (errno != EPERM)
			return error_sys(err, "clear mount flags");
		for (uint64_t rest = attrs.clear_unlocked; rest; rest &= rest - 1)
			setattr(fd, (struct mount_attr){ .attr_clr = rest & -rest }, recursive);
	}
	if ((attrs.set || attrs.clear) && setattr(fd, attr, recursive) < 0)
		return error_sys(err, "set mount flags");
	return 0;
}

int mount_set_propagation(int fd, uint32_t propagation, struct error *err)
{
	struct mount_attr attr = { .propagation = propagation & ~(uint32_t)MS_REC };

	if (propagation && setattr(fd, attr, propagation & MS_REC) < 0)
		return error_sys(err, "set mount propagation");
	return 0;
}

int mount_set_idmap(int tree_fd, int userns_fd, bool recursive, struct error *err)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)userns_fd };

	if (setattr(tree_fd, attr, recursive) == 0)
		return 0;
	error_sys(err, "map ids");
	return error_add(err, "this needs root, and a filesystem that supports idmapped mounts");
}

int mount_attach(int tree_fd, int target_fd, struct error *err)
{
	if (syscall(SYS_move_mount, tree_fd, "", target_fd, "",
		    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return error_sys(err, "attach the mount");
	return 0;
}

int mount_detach(const char *path, struct error *err)
{
	if (syscall(SYS_umount2, path, DETACH | NOFOLLOW) < 0)
		return error_sys(err, "unmount %s", path);
	return 0;
}

int mount_pivot(int root_fd, struct error *err)
{
	/* The old root ends up on top of the new one, so the image needs no directory for it. */
	if (fchdir(root_fd) < 0 || syscall(SYS_pivot_root, ".", ".") < 0) {
		error_sys(err, "pivot_root");
		return error_add(err, "on a host that runs from a ramdisk, pass --no-pivot");
	}
	return mount_detach(".", err);
}

uint64_t mount_id(int dir_fd, const char *path)
{
	struct statx st;
	return statx(dir_fd, path, AT_EMPTY_PATH, STATX_MNT_ID, &st) < 0 ? 0 : st.stx_mnt_id;
}

long mount_magic(int fd)
{
	struct statfs fs;
	return fstatfs(fd, &fs) < 0 ? 0 : (long)fs.f_type;
}
