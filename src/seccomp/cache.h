/*
 * A cache of compiled filters.  Compiling a bundle's filter takes longer than the rest of a start,
 * and engines give most containers the same filter.
 */
#pragma once

#include "seccomp/bundle.h"

/*
 * Does the same as filter_compile(), using a cache of at most 64 files in `dir`.  If the cache is
 * damaged or unusable, the filter is compiled again.
 */
int filter_compile_cached(struct arena *arena, const char *dir, const struct oci_seccomp *seccomp,
			  bool native_only, struct filter *out, struct error *err);
