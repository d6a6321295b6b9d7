/*
 * Takes privileges away from the processes that handle a container's traffic, such as its gateway.
 * Call these functions before the first byte from the workload arrives, and before any thread.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * A confined process has the user and group id CONFINE_FIRST_ID plus a pid.  Pids are below 2^22,
 * so these ids end where those of containers' user namespaces begin: see state/idrange.h.
 */
enum { CONFINE_FIRST_ID = 0x70000000 - (1 << 22) };

/*
 * Confines a process that needs the network and the resolver, which may load any NSS module.
 *
 * Root becomes the user that belongs to the pid `leader`: the caller's own, or its parent's if the
 * two work together.  In a user namespace without that id root becomes nobody, or failing that
 * stays as it is, like any other user.  Those users are shared, so a seccomp filter also refuses
 * the calls that signal, read or limit another process.  The caller loses all capabilities, and
 * gets no_new_privs and non-dumpable.
 */
int confine_apart(pid_t leader, struct error *err);

/*
 * Confines a process as confine_apart() does, but with a filter that allows only `calls`, which
 * are SCMP_SYS() numbers.  Any other call fails with EPERM.  If `leader` is the caller's parent,
 * the caller is killed when that process ends, since a confined parent cannot signal it.
 */
int confine_to_calls(pid_t leader, const int *calls, size_t count, struct error *err);
