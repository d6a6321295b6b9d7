#include "kernel/copytree.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

enum { MAX_DEPTH = 128 };

/* These return 0, or -1 with errno set. */

static int copy_file(int from_fd, int to_fd, const char *name)
{
	AUTO_FD int in =
		openat(from_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (in < 0)
		return -1;
	AUTO_FD int out = openat(to_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (out < 0)
		return -1;

	ssize_t sent;
	do
		sent = sendfile(out, in, NULL, 1 << 30);
	while (sent > 0);
	return (int)sent;
}

static int copy_link(int from_fd, int to_fd, const char *name)
{
	char target[PATH_MAX + 1] = "";

	if (readlinkat(from_fd, name, target, PATH_MAX) < 0)
		return -1;
	return symlinkat(target, to_fd, name);
}

static int copy_node(int from_fd, int to_fd, const char *name, const struct stat *st)
{
	if (S_ISDIR(st->st_mode))
		return mkdirat(to_fd, name, 0700);
	if (S_ISREG(st->st_mode))
		return copy_file(from_fd, to_fd, name);
	if (S_ISLNK(st->st_mode))
		return copy_link(from_fd, to_fd, name);
	return mknodat(to_fd, name, st->st_mode, st->st_rdev);
}

static int copy_metadata(int to_fd, const char *name, const struct stat *st)
{
	/* EINVAL: the owner has no id in this user namespace. */
	if (fchownat(to_fd, name, st->st_uid, st->st_gid, AT_SYMLINK_NOFOLLOW) < 0 &&
	    errno != EINVAL)
		return -1;
	if (!S_ISLNK(st->st_mode) && fchmodat(to_fd, name, st->st_mode & ALLPERMS, 0) < 0)
		return -1;
	return utimensat(to_fd, name, (struct timespec[]){ st->st_atim, st->st_mtim },
			 AT_SYMLINK_NOFOLLOW);
}

static int copy_dir(int from_parent, int to_parent, const char *path, int depth, struct error *err)
{
	if (depth > MAX_DEPTH)
		return error_set(err, ELOOP, "copy: more than %d levels of directories", MAX_DEPTH);

	AUTO_DIR DIR *from = file_open_dir(from_parent, path);
	if (!from)
		return error_sys(err, "copy \"%s\"", path);
	AUTO_FD int to_fd = openat(to_parent, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (to_fd < 0)
		return error_sys(err, "copy \"%s\"", path);

	for (const struct dirent *entry; (entry = file_next_entry(from));) {
		const char *name = entry->d_name;
		struct stat st;

		if (fstatat(dirfd(from), name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
		    copy_node(dirfd(from), to_fd, name, &st) < 0)
			return error_sys(err, "copy \"%s\"", name);
		if (S_ISDIR(st.st_mode))
			TRY(copy_dir(dirfd(from), to_fd, name, depth + 1, err));
		if (copy_metadata(to_fd, name, &st) < 0)
			return error_sys(err, "copy \"%s\"", name);
	}
	return 0;
}

int copytree(int from_fd, int to_fd, struct error *err)
{
	return copy_dir(from_fd, to_fd, ".", 0, err);
}
