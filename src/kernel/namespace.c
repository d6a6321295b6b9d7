#include "kernel/namespace.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/mount.h"
#include "kernel/process.h"

#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU /* its inode number, a constant in the kernel */

static const struct {
	uint32_t type;
	const char *file;
} kinds[NAMESPACE_TYPES] = {
	{ CLONE_NEWIPC, "ipc" }, { CLONE_NEWUTS, "uts" },       { CLONE_NEWNET, "net" },
	{ CLONE_NEWPID, "pid" }, { CLONE_NEWCGROUP, "cgroup" }, { CLONE_NEWTIME, "time" },
	{ CLONE_NEWNS, "mnt" },  { CLONE_NEWUSER, "user" },
};

/* Returns the index in `kinds`.  The last entry is not compared, so the index is always valid. */
static size_t index_of(uint32_t type)
{
	size_t i = 0;

	while (i < NAMESPACE_TYPES - 1 && kinds[i].type != type)
		i++;
	return i;
}

static const char *path_of(char path[static 48], pid_t pid, uint32_t type)
{
	if (pid)
		snprintf(path, 48, "/proc/%d/ns/%s", pid, kinds[index_of(type)].file);
	else
		snprintf(path, 48, "/proc/self/ns/%s", kinds[index_of(type)].file);
	return path;
}

static void set_fd(struct namespace_set *set, size_t index, int fd)
{
	if (set->types & kinds[index].type)
		close(set->fds[index]);
	set->types |= kinds[index].type;
	set->fds[index] = fd;
}

int namespace_add(struct namespace_set *set, uint32_t type, const char *path, struct error *err)
{
	size_t i = index_of(type);

	/* The path may name a FIFO or a terminal, so check the filesystem before the ioctl(). */
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "open the namespace %s", path);

	int actual = mount_magic(fd) == NSFS_MAGIC ? ioctl(fd, NS_GET_NSTYPE) : 0;
	if (actual < 0)
		return error_sys(err, "identify the namespace %s", path);
	if ((uint32_t)actual != type)
		return error_set(err, EINVAL, "%s is not a %s namespace", path, kinds[i].file);
	set_fd(set, i, fd_take(&fd));
	return 0;
}

/* Compares with readlink(), which is cheaper than stat(): following a link creates an inode. */
int namespace_add_process(struct namespace_set *set, pid_t pid, struct error *err)
{
	char path[48];

	snprintf(path, sizeof path, "/proc/%d/ns", pid);
	AUTO_FD int self_fd = open("/proc/self/ns", O_PATH | O_CLOEXEC);
	AUTO_FD int target_fd = self_fd < 0 ? -1 : open(path, O_PATH | O_CLOEXEC);
	if (target_fd < 0)
		return error_sys(err, "open the namespaces of process %d", pid);

	for (size_t i = 0; i < NAMESPACE_TYPES; i++) {
		char self_link[48] = "", target_link[48] = "";

		if (readlinkat(self_fd, kinds[i].file, self_link, sizeof self_link - 1) < 0) {
			if (errno == ENOENT)
				continue; /* the kernel lacks that type */
			return error_sys(err, "identify our %s namespace", kinds[i].file);
		}
		if (readlinkat(target_fd, kinds[i].file, target_link, sizeof target_link - 1) > 0 &&
		    text_equal(self_link, target_link))
			continue;

		int fd = openat(target_fd, kinds[i].file, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return error_sys(err, "open the namespace %s/%s", path, kinds[i].file);
		set_fd(set, i, fd);
	}
	return 0;
}

int namespace_add_through(struct namespace_set *set, namespace_opener *opener, const void *context,
			  struct error *err)
{
	for (size_t i = 0; i < NAMESPACE_TYPES; i++) {
		uint64_t own = namespace_inode_of(0 /* self */, kinds[i].type);
		char name[16];
		struct stat st;

		if (!own && errno == ENOENT)
			continue; /* the kernel lacks that type */
		if (!own)
			return error_sys(err, "identify our %s namespace", kinds[i].file);

		snprintf(name, sizeof name, "ns/%s", kinds[i].file);
		AUTO_FD int fd = opener(context, name, err);
		TRY(fd);
		if (fstat(fd, &st) < 0)
			return error_sys(err, "identify the %s namespace", kinds[i].file);
		if (st.st_ino != own)
			set_fd(set, i, fd_take(&fd));
	}
	return 0;
}

int namespace_fd(const struct namespace_set *set, uint32_t type)
{
	return set->types & type ? set->fds[index_of(type)] : -1;
}

uint64_t namespace_inode(const struct namespace_set *set, uint32_t type)
{
	struct stat st;
	return set->types & type && fstat(set->fds[index_of(type)], &st) == 0 ? st.st_ino : 0;
}

uint64_t namespace_inode_of(pid_t pid, uint32_t type)
{
	char path[48];
	struct stat st;

	return stat(path_of(path, pid, type), &st) == 0 ? st.st_ino : 0;
}

int namespace_signal(int fd, uint32_t type, int signal, struct error *err)
{
	AUTO_DIR DIR *proc = opendir("/proc");
	struct stat wanted;
	int found = 0;

	if (!proc || fstat(fd, &wanted) < 0)
		return error_sys(err, "list the processes");
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid <= 0 || namespace_inode_of(pid, type) != wanted.st_ino)
			continue;
		/* Look again once the pidfd is open, since the pid may have been reused. */
		AUTO_FD int pidfd = process_open(pid, err);
		if (pidfd >= 0 && namespace_inode_of(pid, type) == wanted.st_ino)
			found += process_signal(pidfd, signal, err) == 0;
	}
	return found;
}

int namespace_join(const struct namespace_set *set, uint32_t types, struct error *err)
{
	if (types & ~set->types)
		return error_set(err, EBADF, "a namespace to join is not open");

	/*
	 * Entering a user namespace loses rights over namespaces that it does not own, but without
	 * root it is the only way to gain rights over those that it does own.  So the user
	 * namespace comes last, and a second pass retries whatever failed with EPERM before it.
	 */
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < NAMESPACE_TYPES; i++) {
			if (!(types & kinds[i].type))
				continue;
			if (setns(set->fds[i], (int)kinds[i].type) == 0)
				types &= ~kinds[i].type;
			else if (pass == 1 || errno != EPERM)
				return error_sys(err, "join the %s namespace", kinds[i].file);
		}
	}
	return 0;
}

int namespace_unshare(uint32_t types, struct error *err)
{
	if (!types || unshare((int)types) == 0)
		return 0;

	error_sys(err, "make %s", types == CLONE_NEWUSER ? "a user namespace" : "namespaces");
	if (err->code == ENOSPC)
		return error_add(err, "raise the user.max_*_namespaces sysctls");
	if (err->code == EPERM && types == CLONE_NEWUSER)
		return error_add(err,
				 "run as root, or let users make user namespaces on this host");
	if (err->code == EPERM)
		return error_add(err, "run as root, or use a user namespace (spec --rootless)");
	return -err->code;
}

void namespace_set_close(struct namespace_set *set)
{
	for (size_t i = 0; i < NAMESPACE_TYPES; i++)
		if (set->types & kinds[i].type)
			close(set->fds[i]);
	set->types = 0;
}

bool namespace_in_user(void)
{
	uint64_t inode = namespace_inode_of(0 /* self */, CLONE_NEWUSER);
	return inode && inode != INITIAL_USER_NAMESPACE;
}
