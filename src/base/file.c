#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/text.h"

int file_read_fd(struct arena *arena, int fd, const char *name, size_t limit, struct file_text *out,
		 struct error *err)
{
	struct stat st;
	if (fstat(fd, &st) < 0)
		return error_sys(err, "read %s", name);

	/* A regular file that is too large is refused unread; a pipe is read up to the limit. */
	size_t size = 0, capacity = (size_t)st.st_size;
	char *data = NULL;
	while (MAX(size, (size_t)st.st_size) <= limit) {
		/*
		 * Start with spare room, so that a regular file needs no second buffer.  Grow to
		 * one byte past the limit, which is enough to see that it is exceeded.
		 */
		if (!data || size == capacity) {
			capacity = data ? MIN(capacity * 4, limit + 1) : capacity + 1024;
			char *grown = arena_alloc(arena, 1, capacity + 1);
			data = data ? memcpy(grown, data, size) : grown;
		}
		ssize_t got = read(fd, data + size, capacity - size);
		if (got < 0)
			return error_sys(err, "read %s", name);
		if (got == 0) {
			*out = (struct file_text){ data, size };
			return 0;
		}
		size += (size_t)got;
	}
	return error_set(err, EFBIG, "%s: larger than the limit of %s", name,
			 number_size_text(arena, limit));
}

int file_read(struct arena *arena, int dir_fd, const char *path, size_t limit,
	      struct file_text *out, struct error *err)
{
	AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_sys(err, "open %s", path);
	return file_read_fd(arena, fd, path, limit, out, err);
}

ssize_t file_read_small(int dir_fd, const char *path, char *buffer, size_t size)
{
	AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, buffer, size - 1);

	buffer[MAX(got, 0)] = '\0';
	return got;
}

int file_write_small(int dir_fd, const char *path, const char *text)
{
	AUTO_FD int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
	return fd < 0 || write(fd, text, strlen(text)) < 0 ? -1 : 0;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (const char *at = data; size;) {
		ssize_t written = write(fd, at, size);
		if (written < 0)
			return -1;
		at += written;
		size -= (size_t)written;
	}
	return 0;
}

int file_copy_sparse(int from_fd, int to_fd, off_t size)
{
	for (off_t at = 0; at < size;) {
		at = lseek(from_fd, at, SEEK_DATA);
		off_t end = at < 0 ? -1 : lseek(from_fd, at, SEEK_HOLE);
		if (end < 0 && errno == ENXIO)
			break; /* the rest is a hole */
		if (end < 0 || lseek(to_fd, at, SEEK_SET) < 0)
			return -1;

		while (at < MIN(end, size)) {
			ssize_t sent = sendfile(to_fd, from_fd, &at, (size_t)(MIN(end, size) - at));
			if (sent == 0)
				errno = ESTALE; /* the file has shrunk */
			if (sent <= 0)
				return -1;
		}
	}
	return ftruncate(to_fd, size);
}

int file_replace(int dir_fd, const char *path, mode_t mode, const void *data, size_t size,
		 struct error *err)
{
	char temporary[PATH_MAX + 32];
	snprintf(temporary, sizeof temporary, "%s.%d~", path, getpid());

	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	AUTO_FD int fd = openat(dir_fd, temporary, flags, mode);
	if (fd < 0 && errno == EEXIST && unlinkat(dir_fd, temporary, 0) == 0) /* left by a crash */
		fd = openat(dir_fd, temporary, flags, mode);
	if (fd < 0)
		return error_sys(err, "write %s", path);
	if (file_write_all(fd, data, size) == 0 && renameat(dir_fd, temporary, dir_fd, path) == 0)
		return 0;
	error_sys(err, "write %s", path);
	unlinkat(dir_fd, temporary, 0);
	return -err->code;
}

pid_t file_temporary_pid(const char *name)
{
	const char *dot = strrchr(name, '.');
	char *end = NULL;
	long pid = dot ? strtol(dot + 1, &end, 10) : 0;

	return pid > 0 && pid <= INT_MAX && text_equal(end, "~") ? (pid_t)pid : 0;
}

static int make_dirs(const char *path)
{
	AUTO_ARENA struct arena arena = { 0 };
	char *copy = arena_printf(&arena, "%s", path);

	for (char *slash = copy; *copy && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(copy, 0711); /* a failure that matters makes the last mkdir() fail */
	}
	return mkdir(path, 0700) < 0 && errno != EEXIST ? -1 : 0;
}

int file_open_private_dir(const char *path, struct error *err)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT && make_dirs(path) == 0)
		fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return error_sys(err, "open %s", path);
	bool foreign_group_writes = st.st_mode & S_IWGRP && st.st_gid != getegid();
	if (st.st_uid != geteuid() || st.st_mode & S_IWOTH || foreign_group_writes)
		return error_set(err, EPERM,
				 "another user owns %s or can write to it; use a private directory",
				 path);
	return fd_take(&fd);
}

DIR *file_open_dir(int dir_fd, const char *path)
{
	AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		fd_take(&fd);
	return dir;
}

const struct dirent *file_next_entry(DIR *dir)
{
	const struct dirent *entry;

	do
		entry = readdir(dir);
	while (entry && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")));
	return entry;
}

int file_list_dir(struct arena *arena, const char *dir, string_list *names, struct error *err)
{
	AUTO_DIR DIR *entries = opendir(dir);
	if (!entries)
		return error_sys(err, "open %s", dir);

	for (;;) {
		errno = 0;
		const struct dirent *entry = file_next_entry(entries);
		if (!entry)
			return errno ? error_sys(err, "read %s", dir) : 0;
		*LIST_PUSH(arena, names) =
			arena_copy_text(arena, entry->d_name, strlen(entry->d_name));
	}
}
