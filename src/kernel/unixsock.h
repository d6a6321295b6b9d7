/* Unix sockets, and descriptors passed over them. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Creates a connected pair of SOCK_SEQPACKET sockets. */
int unixsock_pair(int *near_fd, int *far_fd, struct error *err);

/* Both go through the directory's descriptor, since a socket address ends at 108 bytes. */
int unixsock_listen(int dir_fd, const char *name, int type, struct error *err);
int unixsock_connect(int dir_fd, const char *path, int type, struct error *err);

/* Sends all the data, and with it passed_fd unless that is negative. */
int unixsock_send(int fd, const void *data, size_t size, int passed_fd, struct error *err);

/* Returns the size of one packet, or 0 at the end.  *passed_fd is -1 if none came with it. */
ssize_t unixsock_receive(int fd, void *data, size_t size, int *passed_fd, struct error *err);

/* Connects to the stream socket at `path`, sends `text` with a descriptor, and hangs up. */
int unixsock_deliver(const char *path, const char *text, int passed_fd, struct error *err);
