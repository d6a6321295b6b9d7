/* Whole files, read within a bound and written in one piece. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

struct file_text {
	char *data; /* followed by a NUL */
	size_t size;
};

/* Fails with EFBIG past `limit` bytes.  `name` is for messages. */
int file_read_fd(struct arena *arena, int fd, const char *name, size_t limit, struct file_text *out,
		 struct error *err);
int file_read(struct arena *arena, int dir_fd, const char *path, size_t limit,
	      struct file_text *out, struct error *err);

/* Reads a short file of the kernel's as a string.  Returns its length, or -1 with errno set. */
ssize_t file_read_small(int dir_fd, const char *path, char *buffer, size_t size);

/* Writes to a file of the kernel's in one call.  Returns 0, or -1 with errno set. */
int file_write_small(int dir_fd, const char *path, const char *text);

/* Returns 0, or -1 with errno set. */
int file_write_all(int fd, const void *data, size_t size);

/* Readers see the old file or the whole new one. */
int file_replace(int dir_fd, const char *path, mode_t mode, const void *data, size_t size,
		 struct error *err);

/* The pid of the writer, if that is the name of a draft of file_replace()'s; else 0. */
pid_t file_draft_writer(const char *name);

/* Opens a directory that only we and our own group can write, making it if it is missing. */
int file_open_private_dir(const char *path, struct error *err);

/* opendir() relative to a descriptor, following no link at the end. */
DIR *file_open_dir(int dir_fd, const char *path);

/* readdir() without "." and "..". */
const struct dirent *file_next_entry(DIR *dir);
