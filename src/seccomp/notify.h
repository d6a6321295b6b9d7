/*
 * Filters whose refusals are counted.  Each refusal goes to a listener, with its errno in the data
 * bits of the action, which the kernel ignores; the listener finds it by running the filter again.
 */
#pragma once

#include <linux/seccomp.h>

#include "base/arena.h"
#include "seccomp/filter.h"

/* As filter_builtin.  Calls that libc itself probes for are still refused without a word. */
extern const struct filter filter_notifying[FILTER_VARIANTS];

/*
 * One filter that asks `ours` and then `theirs`, and watches the errnos of both: a process can
 * have only one listener.  Its length is 0 if the kernel could not take it.  `theirs` must have no
 * rule that kills or traps, since a refusal of ours would come first.
 */
struct filter filter_join(struct arena *arena, const struct filter *ours,
			  const struct filter *theirs);

/* The SECCOMP_RET_* value that the kernel would get. */
uint32_t filter_run(const struct filter *filter, const struct seccomp_data *call);

const char *filter_call_name(struct arena *arena, uint32_t arch, int number);
