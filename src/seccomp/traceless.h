/*
 * The traceless filter: a seccomp filter under which a program can leave nothing behind in its
 * container, so that the next program finds the container as this one did.
 *
 * The program may read files, use the descriptors that it was given, start threads and compute.
 * Any other system call kills it with SIGSYS before the call has an effect.  It is loaded on top of
 * the container's own filter, and so allows nothing that the container's filter refuses.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "seccomp/filter.h"

/* Returns the filter.  A program under it can signal no process whose pid is `last_pid` or less. */
struct filter traceless_filter(struct arena *arena, pid_t last_pid);
