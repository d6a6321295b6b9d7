/* Unix sockets, and descriptors passed over them. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Creates a connected pair of SOCK_SEQPACKET sockets. */
int unixsock_pair(int *near_fd, int *far_fd, struct error *err);

/*
 * Returns a socket that listens at `name` in dir_fd.  The directory's path may be of any length: it
 * is reached through /proc/self/fd, since a socket address holds only 108 bytes.
 */
int unixsock_listen(int dir_fd, const char *name, int type, struct error *err);

/* Returns a socket connected to `path`, which is relative to dir_fd and may be of any length. */
int unixsock_connect(int dir_fd, const char *path, int type, struct error *err);

/* Sends all the data, and with it passed_fd unless that is negative. */
int unixsock_send(int fd, const void *data, size_t size, int passed_fd, struct error *err);

/*
 * Receives one packet and returns its size, or 0 at end of file.  *passed_fd is its descriptor or
 * -1.
 */
ssize_t unixsock_receive(int fd, void *data, size_t size, int *passed_fd, struct error *err);

/* Connects to the SOCK_STREAM socket at `path`, sends `text` with a descriptor, and closes. */
int unixsock_deliver(const char *path, const char *text, int passed_fd, struct error *err);
