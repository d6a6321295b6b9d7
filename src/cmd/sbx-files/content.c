/* The calls read_file and write_file. */
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "cmd/sbx-files/internal.h"

enum { CHUNK_BYTES = 256 << 10, NEW_FILE_MODE = 0644 };

/* Where an upload goes. */
struct upload {
	int fd;
	/* Unless NULL, `fd` is this file, which is renamed to `path` when it is whole. */
	char *temporary;
	const char *path;
};

/* Opens a regular file.  O_NONBLOCK keeps a FIFO from holding the call up. */
static int open_regular(const char *path, int flags, struct stat *st, struct error *err)
{
	AUTO_FD int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, NEW_FILE_MODE);

	if (fd < 0 || fstat(fd, st) < 0)
		return error_sys(err, "%s", path);
	if (S_ISDIR(st->st_mode))
		return error_set(err, EISDIR, "%s: is a directory", path);
	if (!S_ISREG(st->st_mode))
		return error_set(err, EINVAL, "%s: is not a regular file", path);
	return fd_take(&fd);
}

int content_read(const struct task *task, struct error *err)
{
	char *chunk = arena_alloc(task->arena, 1, CHUNK_BYTES);
	struct stat st;

	AUTO_FD int fd = open_regular(task->path, O_RDONLY, &st, err);
	TRY(fd);
	TRY(answer_entry(MESSAGE_NOTICE, task->path, task->path, &st, err));
	for (ssize_t got; (got = read(fd, chunk, CHUNK_BYTES));) {
		if (got < 0)
			return error_sys(err, "read %s", task->path);
		TRY(frame_write(STDOUT_FILENO, MESSAGE_DATA, 1, chunk, (size_t)got, err));
	}
	return answer_send(MESSAGE_REPLY, "{}", err);
}

/* Creates the temporary file beside upload->path.  `old` is the file to replace, or NULL. */
static int open_temporary(struct arena *arena, struct upload *upload, const struct stat *old)
{
	char *name =
		arena_printf(arena, "%s/" UPLOAD_PREFIX "%sXXXXXX",
			     dirname(arena_printf(arena, "%s", upload->path)), old ? "" : "new-");

	AUTO_FD int fd = mkostemp(name, O_CLOEXEC);
	if (fd < 0)
		return -1;
	if ((old && fchown(fd, old->st_uid, old->st_gid) < 0) ||
	    fchmod(fd, old ? old->st_mode & ACCESSPERMS : NEW_FILE_MODE) < 0) {
		unlink(name);
		return -1;
	}
	upload->temporary = name;
	return fd_take(&fd);
}

static bool is_mount_point(int fd)
{
	struct statx stx;

	return statx(fd, "", AT_EMPTY_PATH, 0, &stx) == 0 &&
	       stx.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/*
 * A file is written in place only where a new one could not stand in for it: it has other names, is
 * a mount point, has another owner, or is in a directory that the user cannot change.
 */
static int open_upload(struct arena *arena, struct upload *upload, struct error *err)
{
	struct stat st;

	TRY(tree_make_parents(arena, upload->path, err));
	if (lstat(upload->path, &st) < 0 && errno == ENOENT) {
		upload->fd = open_temporary(arena, upload, NULL);
		return upload->fd < 0 ? error_sys(err, "%s", upload->path) : 0;
	}

	/* O_CREAT is for a symbolic link whose target is missing. */
	AUTO_FD int old_fd = open_regular(upload->path, O_WRONLY | O_CREAT, &st, err);
	TRY(old_fd);
	AUTO_FREE char *real = realpath(upload->path, NULL);
	if (real && st.st_nlink == 1 && !is_mount_point(old_fd)) {
		upload->path = arena_printf(arena, "%s", real);
		upload->fd = open_temporary(arena, upload, &st);
		if (upload->fd >= 0)
			return 0;
		if (errno != EACCES && errno != EPERM && errno != EINVAL)
			return error_sys(err, "%s", upload->path);
	}
	upload->fd = fd_take(&old_fd);
	return ftruncate(upload->fd, 0) < 0 ? error_sys(err, "%s", upload->path) : 0;
}

/* Moves up to `size` bytes from stdin to `fd`.  gVisor cannot splice from a pipe of the host. */
static ssize_t move_input(int fd, size_t size)
{
	static char buffer[256 << 10];

	ssize_t moved = splice(STDIN_FILENO, NULL, fd, NULL, size, 0);
	if (moved >= 0 || errno != EINVAL)
		return moved;
	moved = read(STDIN_FILENO, buffer, size < sizeof buffer ? size : sizeof buffer);
	return moved > 0 && file_write_all(fd, buffer, (size_t)moved) < 0 ? -1 : moved;
}

/* Moves the bodies of the client's frames into the file, up to the empty one. */
static int receive(const struct upload *upload, struct error *err)
{
	for (;;) {
		struct frame_header header;

		TRY(frame_read_header(STDIN_FILENO, &header, err));
		if (header.type != MESSAGE_DATA)
			return error_set(err, EPROTO, "expected the file's content");
		if (!header.size)
			return 0;
		for (ssize_t left = header.size, moved; left; left -= moved) {
			moved = move_input(upload->fd, (size_t)left);
			if (moved < 0)
				return error_sys(err, "write %s", upload->path);
			if (!moved)
				return error_set(err, ECONNRESET,
						 "the file's content was cut short");
		}
	}
}

static int fill(const struct task *task, const struct upload *upload, struct error *err)
{
	const struct timespec times[] = {
		{ .tv_nsec = UTIME_OMIT },
		{ task->modified_ms / 1000, task->modified_ms % 1000 * 1000000 },
	};

	TRY(receive(upload, err));
	if ((task->number != NO_NUMBER && fchmod(upload->fd, (mode_t)task->number) < 0) ||
	    (task->modified_ms && futimens(upload->fd, times) < 0) ||
	    (upload->temporary && rename(upload->temporary, upload->path) < 0))
		return error_sys(err, "write %s", task->path);
	return 0;
}

int content_write(const struct task *task, struct error *err)
{
	struct upload upload = { -1, .path = task->path };

	int result = open_upload(task->arena, &upload, err);
	if (result == 0)
		result = fill(task, &upload, err);
	if (result < 0 && upload.temporary)
		unlink(upload.temporary);
	fd_drop(&upload.fd);
	return result < 0 ? result : answer_with_entry(task->path, err);
}
