/*
 * Quick tests for mounts below a directory, which need Linux 6.8.  Reading the mount table answers
 * the same questions, but takes 5 ms on a host with 2,000 mounts.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A new mount namespace copies fewer than these in under 1 ms. */
enum { SUBMOUNTS_MANY = 200 };

/* Returns whether the caller sees SUBMOUNTS_MANY mounts, or false on an older kernel. */
bool submounts_are_many(void);

/*
 * Returns 0 if nothing is mounted below the directory `path`.  Returns 1 if something is, or if the
 * test is unavailable: it also needs CAP_SYS_CHROOT.
 *
 * The caller's root directory is `path` for the length of one system call.  After a negative
 * result it may still be, so the caller must fail its command.
 */
int submounts_may_exist(const char *path, struct error *err);
