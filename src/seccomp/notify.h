/*
 * Filters whose refusals are counted.  Each refusal goes to a seccomp listener, with its errno in
 * the data bits of the action.  The kernel ignores those bits, so the listener recovers the errno
 * by running the filter again with filter_run().
 */
#pragma once

#include <linux/seccomp.h>

#include "base/arena.h"
#include "seccomp/filter.h"

/*
 * The actions of calls that are not refused, but that the listener checks first.  Their data bits
 * are above every errno.
 */
#define FILTER_CHECK_AIO (SECCOMP_RET_USER_NOTIF | 0x1000)  /* io_setup() */
#define FILTER_CHECK_DISK (SECCOMP_RET_USER_NOTIF | 0x1001) /* fallocate() */

/*
 * Like filter_builtin, but with a listener.  The refusals that are marked as quiet are not
 * reported.
 */
extern const struct filter filter_notifying[FILTER_VARIANTS];

/*
 * Returns one filter that runs `builtin` and, if that allows the call, `bundle`.  The bundle's
 * errno refusals, other than ENOSYS, go to the listener too.  They are joined because a process can
 * have only one listener.
 *
 * The result has length 0 if it would exceed the kernel's limit.  `bundle` must have no rule that
 * kills or traps, since a refusal by `builtin` would take precedence over it.
 */
struct filter filter_join(struct arena *arena, const struct filter *builtin,
			  const struct filter *bundle);

/* Returns a copy of `filter` that allows the calls whose action is `check`, a FILTER_CHECK_*. */
struct filter filter_without_check(struct arena *arena, const struct filter *filter,
				   uint32_t check);

/* Interprets a filter for one call, and returns the SECCOMP_RET_* value with its data bits. */
uint32_t filter_run(const struct filter *filter, const struct seccomp_data *call);

/* Returns the name of a system call, or its number as text if it has no known name. */
const char *filter_call_name(struct arena *arena, uint32_t arch, int number);
