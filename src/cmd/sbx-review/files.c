/* Opening and describing the files of the host and of the workspace. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/sbx-review/internal.h"
#include "kernel/inroot.h"

enum { MAX_DIRECTORY_BYTES = 128 << 20, BYTES_PER_NAME = 32, MAX_PATH_SHOWN = 300 };

const char *files_join(struct arena *arena, const char *dir, const char *name)
{
	return arena_printf(arena, "%s%s%s", dir, *dir ? "/" : "", name);
}

int files_open(int dir_fd, const char *path, int flags)
{
	return open_resolved(dir_fd, *path ? path : ".", flags,
			     RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

int files_open_parent(int top_fd, const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');
	char parent[PATH_MAX];

	*name = slash ? slash + 1 : path;
	snprintf(parent, sizeof parent, "%.*s", slash ? (int)(slash - path) : 0, path);
	return files_open(top_fd, parent, O_PATH | O_DIRECTORY);
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int files_describe(int dir_fd, const char *name, struct facts *facts)
{
	struct statx st;

	*facts = (struct facts){ 0 };
	if (dir_fd < 0)
		return 0;
	if (statx(dir_fd, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH,
		  STATX_BASIC_STATS, &st) < 0)
		return errno == ENOENT ? 0 : -1;

	if (S_ISCHR(st.stx_mode) && !st.stx_rdev_major && !st.stx_rdev_minor) {
		facts->whiteout = true;
		return 0;
	}
	*facts = (struct facts){
		.mode = st.stx_mode,
		.links = st.stx_nlink,
		.inode = st.stx_ino,
		.size = (int64_t)st.stx_size,
		.holes = (int64_t)(st.stx_size - MIN(st.stx_size, st.stx_blocks * S_BLKSIZE)),
		.modified = nanoseconds(st.stx_mtime),
		.changed = nanoseconds(st.stx_ctime),
		.mount_point = st.stx_attributes & STATX_ATTR_MOUNT_ROOT,
	};
	return 0;
}

bool files_unchanged(const struct facts *before, const struct facts *now)
{
	if (S_ISDIR(before->mode))
		return S_ISDIR(now->mode);
	/* Replacing one name of a file changes the ctime that its other names show. */
	return before->mode == now->mode && before->inode == now->inode &&
	       before->size == now->size && before->modified == now->modified &&
	       (before->changed == now->changed || before->links > 1);
}

int files_list(struct arena *arena, int dir_fd, string_list *names)
{
	size_t bytes = 0;

	if (dir_fd < 0)
		return 0;
	AUTO_DIR DIR *dir = file_open_dir(dir_fd, ".");
	if (!dir)
		return -1;
	while (bytes < MAX_DIRECTORY_BYTES) {
		errno = 0;
		const struct dirent *entry = file_next_entry(dir);
		if (!entry)
			return errno ? -1 : 0;

		size_t length = strlen(entry->d_name);
		*LIST_PUSH(arena, names) = arena_copy_text(arena, entry->d_name, length);
		bytes += length + BYTES_PER_NAME;
	}
	errno = E2BIG;
	return -1;
}

ssize_t files_read_mark(const struct tree *tree, int dir_fd, const char *name, char *value,
			size_t size)
{
	char attribute[XATTR_NAME_MAX];

	/* The workload can set the attributes of the namespace that overlayfs does not use. */
	snprintf(attribute, sizeof attribute, "%s.overlay.%s",
		 tree->overlay->trusted_marks ? "trusted" : "user", name);
	ssize_t length = fgetxattr(dir_fd, attribute, value, size - 1);
	value[MAX(length, 0)] = '\0';
	return length < 0 && (errno == ENODATA || errno == ENOTSUP) ? 0 : length;
}

static int open_link_target(int link_fd)
{
	char target[PATH_MAX];

	ssize_t length = readlinkat(link_fd, "", target, sizeof target);
	AUTO_FD int fd = length < 0 ? -1 : memfd_create("link", MFD_CLOEXEC);
	return fd < 0 || file_write_all(fd, target, (size_t)length) < 0 ? -1 : fd_take(&fd);
}

static int open_content(int top_fd, const char *path, const struct facts *expected)
{
	bool link = S_ISLNK(expected->mode);
	struct facts found;

	/* O_NONBLOCK and O_NOCTTY, because the name may be a FIFO's or a terminal's by now. */
	AUTO_FD int fd = files_open(
		top_fd, path, O_NOFOLLOW | (link ? O_PATH : O_RDONLY | O_NONBLOCK | O_NOCTTY));
	if (fd < 0 || files_describe(fd, "", &found) < 0)
		return -1;
	if (!files_unchanged(expected, &found)) {
		errno = ESTALE;
		return -1;
	}
	return link ? open_link_target(fd) : fd_take(&fd);
}

int files_open_content(const struct tree *tree, const struct change *change, bool new)
{
	if (!new)
		return open_content(tree->host_fd, change->path, &change->old);
	if (change->lower)
		return open_content(tree->host_fd, change->lower, &change->new);

	rights_raise(true);
	int fd = open_content(tree->upper_fd, change->path, &change->new);
	rights_raise(false);
	return fd;
}

int files_error(const struct tree *tree, const char *verb, const char *path, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	int code = errno;
	const char *shown = text_printable(&arena, caller_path(&arena, tree, path));

	if (code == ESTALE)
		return error_set(err, code, "%s %.*s: it changed meanwhile; try again", verb,
				 MAX_PATH_SHOWN, shown);
	if (code == E2BIG)
		return error_set(err, code, "%s %.*s: it has too many entries", verb,
				 MAX_PATH_SHOWN, shown);
	errno = code;
	return error_sys(err, "%s %.*s", verb, MAX_PATH_SHOWN, shown);
}
