/* Reading and writing whole files, and opening and listing directories. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

struct file_text {
	char *data; /* followed by a NUL */
	size_t size;
};

/* Reads `fd` to its end.  Fails with EFBIG past `limit` bytes.  `name` is for messages. */
int file_read_fd(struct arena *arena, int fd, const char *name, size_t limit, struct file_text *out,
		 struct error *err);

/* Opens `path` and reads it as file_read_fd() does. */
int file_read(struct arena *arena, int dir_fd, const char *path, size_t limit,
	      struct file_text *out, struct error *err);

/*
 * Reads a short file, as in /proc or /sys, with one read().  `buffer` always ends up as a string,
 * which is empty after a failure.  Returns its length, or -1 with errno set.
 */
ssize_t file_read_small(int dir_fd, const char *path, char *buffer, size_t size);

/*
 * Writes `text` to an existing file, as in /proc or /sys, with one write().  Returns 0, or -1 with
 * errno set.
 */
int file_write_small(int dir_fd, const char *path, const char *text);

/* Writes all of `data`, continuing after short writes.  Returns 0, or -1 with errno set. */
int file_write_all(int fd, const void *data, size_t size);

/*
 * Copies the first `size` bytes of a file into an empty one, and keeps its holes.  Returns 0, or -1
 * with errno set, which is ESTALE if the source shrinks meanwhile.
 */
int file_copy_sparse(int from_fd, int to_fd, off_t size);

/*
 * Creates or replaces a file atomically, by writing "PATH.PID~" and renaming it.  Readers see the
 * old file or the whole new one.  It does not call fsync().
 */
int file_replace(int dir_fd, const char *path, mode_t mode, const void *data, size_t size,
		 struct error *err);

/* Returns the pid in `name` if that is a temporary file of file_replace(), and otherwise 0. */
pid_t file_temporary_pid(const char *name);

/*
 * Opens a directory, creating it and its parents if they are missing, and returns the descriptor.
 * Fails with EPERM unless the caller owns it and only the caller or the caller's group can write to
 * it.
 */
int file_open_private_dir(const char *path, struct error *err);

/* Opens a directory like opendir(), but relative to `dir_fd` and with O_NOFOLLOW. */
DIR *file_open_dir(int dir_fd, const char *path);

/* Returns the next entry like readdir(), but skips "." and "..". */
const struct dirent *file_next_entry(DIR *dir);

/* Appends the names of a directory's entries to `names`, without "." and "..". */
int file_list_dir(struct arena *arena, const char *dir, string_list *names, struct error *err);
