/* Compiling a bundle's filter takes longer than all the rest of a start, and engines reuse theirs.
 */
#pragma once

#include "seccomp/bundle.h"

/*
 * As filter_compile(), through at most 64 files in `dir`.  A cache that is damaged, or cannot be
 * used at all, costs only time.
 */
int filter_compile_cached(struct arena *arena, const char *dir, const struct oci_seccomp *seccomp,
			  bool native_only, struct filter *out, struct error *err);
