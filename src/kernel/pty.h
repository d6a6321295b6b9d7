/* Pseudo-terminals from a container's own devpts. */
#pragma once

#include <sys/ioctl.h>

#include "base/error.h"

/*
 * Opens a new pseudo-terminal in the devpts at `pts_fd`.  Returns the master, and stores the slave
 * in *peer_fd.  `pts_fd` is checked to be a real devpts, and the slave is opened through the
 * master, never by path (CVE-2025-52565).
 */
int pty_open(int pts_fd, const struct winsize *size, int *peer_fd, struct error *err);

/* Makes the slave the caller's controlling terminal and its three standard streams. */
int pty_make_controlling(int peer_fd, struct error *err);
