/* Drops privileges, before the first byte from the workload arrives. */
#pragma once

#include "base/error.h"

/*
 * Switches from root to the user nobody, drops all capabilities, and sets no_new_privs and
 * non-dumpable.  The user stays the same if it is not root, or if the user namespace does not map
 * nobody.  The gateway gets no seccomp filter, since getaddrinfo(3) may load any NSS module.
 */
int confine_as_nobody(struct error *err);

/*
 * Closes every descriptor but `fd`, calls confine_as_nobody(), and loads a seccomp filter that
 * allows little more than reading, writing and allocating memory.
 */
int confine_parser(int fd, struct error *err);
