/*
 * Attributes that release a local variable's resource when it goes out of scope.  Initialise the
 * variable at its declaration; a negative descriptor or a NULL pointer holds nothing.
 */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO_FD __attribute__((cleanup(fd_drop)))
#define AUTO_FREE __attribute__((cleanup(memory_drop)))
#define AUTO_DIR __attribute__((cleanup(dir_drop)))

/* Closes *fd unless it is negative, and sets it to -1.  Preserves errno. */
static inline void fd_drop(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd); /* never retried: Linux frees the number even on EINTR */
	*fd = -1;
	errno = saved;
}

/* Returns *fd and sets it to -1, which moves ownership out of an AUTO_FD variable. */
static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* Frees the pointer whose address is given.  Used by AUTO_FREE. */
static inline void memory_drop(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes *dir unless it is NULL.  Used by AUTO_DIR. */
static inline void dir_drop(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}
