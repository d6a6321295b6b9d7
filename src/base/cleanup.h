/* Resources bound to a scope.  Initialise at the declaration; negative or NULL is empty. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO_FD __attribute__((cleanup(fd_drop)))
#define AUTO_FREE __attribute__((cleanup(memory_drop)))
#define AUTO_DIR __attribute__((cleanup(dir_drop)))

static inline void fd_drop(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd); /* never retried: Linux frees the number even on EINTR */
	*fd = -1;
	errno = saved;
}

/* Moves ownership out of an AUTO_FD variable. */
static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void memory_drop(void *pointer)
{
	free(*(void **)pointer);
}

static inline void dir_drop(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}
