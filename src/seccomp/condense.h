/*
 * Shortens seccomp filters.  The kernel compiles a filter at every launch, for about a microsecond
 * an instruction.  So each filter is rewritten as one search tree over ranges of call numbers, with
 * equal branches shared.
 */
#pragma once

#include "base/arena.h"
#include "seccomp/filter.h"

/*
 * Returns a shorter filter that gives the same result as `filter` for every call.  Returns `filter`
 * itself if it cannot be shortened, is too complex, or has instructions that neither libseccomp nor
 * generate-filters emits.
 */
struct filter filter_condense(struct arena *arena, const struct filter *filter);
