/* A short form of setsockopt(2). */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Sets a socket option whose value is an int.  Returns false, with errno set, on failure. */
static inline bool socket_set(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof value) == 0;
}
