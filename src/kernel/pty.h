/* Pseudo-terminals from a container's own devpts. */
#pragma once

#include <sys/ioctl.h>

#include "base/error.h"

/*
 * Returns the master of a new pair and sets *peer_fd.  pts_fd must be a real devpts, and the peer
 * comes from the master, never from a path (CVE-2025-52565).
 */
int pty_open(int pts_fd, const struct winsize *size, int *peer_fd, struct error *err);

/* Makes the peer our controlling terminal and standard streams. */
int pty_adopt(int peer_fd, struct error *err);
