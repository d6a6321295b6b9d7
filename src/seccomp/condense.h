/*
 * The kernel compiles a filter at every launch, for about a microsecond an instruction.  So each
 * filter is rewritten as one search tree over ranges of call numbers, with equal branches shared.
 */
#pragma once

#include "base/arena.h"
#include "seccomp/filter.h"

/*
 * A filter that gives the same answer as `filter` to every call.  It is `filter` itself if that
 * is no longer, is too intricate, or has instructions that libseccomp and our generator do not use.
 */
struct filter filter_condense(struct arena *arena, const struct filter *filter);
