/* Device nodes, the links in /dev, and the terminal. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/inroot.h"
#include "kernel/pty.h"
#include "launch/internal.h"

static bool is_device(int fd, const struct plan_device *device)
{
	struct stat st;

	return fstat(fd, &st) == 0 && (st.st_mode & S_IFMT) == (device->mode & S_IFMT) &&
	       st.st_rdev == device->number;
}

/* Bind-mounts the file `fd` on `name`, which is created if missing and is never followed. */
static int bind_node(const struct child *c, int fd, int dir_fd, const char *name, struct error *err)
{
	struct stat st;

	if (mknodat(dir_fd, name, S_IFREG | 0644, 0) < 0 && errno != EEXIST)
		return error_sys(err, "make its mount point");
	AUTO_FD int target_fd = openat(dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (target_fd < 0 || fstat(target_fd, &st) < 0)
		return error_sys(err, "make its mount point");
	if (S_ISLNK(st.st_mode) || S_ISDIR(st.st_mode))
		return error_set(err, EEXIST, "the image has a link or a directory there");

	AUTO_FD int tree_fd = source_isolate(c, mount_clone(fd, false /* recursive */, err), err);
	return tree_fd < 0 ? tree_fd : mount_attach(tree_fd, target_fd, err);
}

static int add_device(const struct child *c, const struct plan_device *device, struct error *err)
{
	const char *name;

	AUTO_FD int dir_fd = inroot_make_parent(c->root_fd, device->path, &name, err);
	if (dir_fd < 0)
		return dir_fd;
	if (mknodat(dir_fd, name, device->mode, device->number) == 0) {
		if ((device->uid || device->gid) &&
		    fchownat(dir_fd, name, device->uid, device->gid, AT_SYMLINK_NOFOLLOW) < 0)
			return error_sys(err, "set its owner");
		return 0;
	}
	/* EEXIST and EPERM leave two ways: the right node is there already, or the host has it. */
	if (errno != EEXIST && errno != EPERM)
		return error_sys(err, "make it");

	AUTO_FD int present_fd = openat(dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (is_device(present_fd, device))
		return 0;

	/* Bind the host's node: mknod() is denied in a user namespace, or another file is there. */
	AUTO_FD int host_fd = open(device->path, O_PATH | O_CLOEXEC);
	if (host_fd < 0 && errno != ENOENT)
		return error_sys(err, "open the host's");
	if (!is_device(host_fd, device))
		return error_set(
			err, ENODEV,
			"cannot make it there, and the host has no such device at that path");
	return bind_node(c, host_fd, dir_fd, name, err);
}

static int add_links(const struct child *c, struct error *err)
{
	static const struct pair links[] = {
		{ "fd", "/proc/self/fd" },       { "stdin", "/proc/self/fd/0" },
		{ "stdout", "/proc/self/fd/1" }, { "stderr", "/proc/self/fd/2" },
		{ "ptmx", "pts/ptmx" },
	};

	AUTO_FD int dev_fd = inroot_make(c->root_fd, "/dev", S_IFDIR | 0755, err);
	if (dev_fd < 0)
		return dev_fd;
	ARRAY_EACH(link, links)
		if (symlinkat(link->value, dev_fd, link->key) < 0 && errno != EEXIST)
			return error_sys(err, "make /dev/%s", link->key);
	return 0;
}

int dev_populate(struct child *c, struct error *err)
{
	LIST_EACH(device, c->plan->rootfs.devices)
		if (add_device(c, device, err) < 0)
			return error_wrap(err, "device %.200s", device->path);
	return c->plan->rootfs.dev_links ? add_links(c, err) : 0;
}

static int bind_console(const struct child *c, int peer_fd, struct error *err)
{
	AUTO_FD int dev_fd = inroot_open(c->root_fd, "/dev", O_PATH, err);
	if (dev_fd < 0 || bind_node(c, peer_fd, dev_fd, "console", err) < 0)
		return error_wrap(err, "/dev/console");
	return 0;
}

int dev_console(struct child *c, struct error *err)
{
	const struct plan_process *process = &c->plan->process;
	if (!process->terminal)
		return 0;

	AUTO_FD int pts_fd = inroot_open(c->root_fd, "/dev/pts", O_PATH, err);
	if (pts_fd < 0)
		return error_add(err, "a terminal needs a devpts mount there");
	AUTO_FD int peer_fd = -1;
	AUTO_FD int master_fd = pty_open(pts_fd, &process->console_size, &peer_fd, err);
	if (master_fd < 0)
		return master_fd;

	/* Ignore EINVAL, an unmapped user: creds_switch() fails later, with a clearer error. */
	if (fchown(peer_fd, process->creds.uid, (gid_t)-1) < 0 && errno != EINVAL)
		return error_sys(err, "give the terminal to user %u", process->creds.uid);
	if (!c->plan->exec)
		TRY(bind_console(c, peer_fd, err));
	TRY(pty_make_controlling(peer_fd, err));
	return child_send_to_runtime(c, MESSAGE_CONSOLE, 0, master_fd, err);
}
