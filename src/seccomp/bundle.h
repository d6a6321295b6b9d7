/* The filter that a bundle asks for, compiled by libseccomp. */
#pragma once

#include "libocispec/filter.h"
#include "seccomp/filter.h"

/* With native_only, calls through any other ABI kill the process. */
int filter_compile(struct arena *arena, const struct oci_seccomp *seccomp, bool native_only,
		   struct filter *out, struct error *err);

/* Whether every call of `name` passes, whatever its arguments. */
bool filter_always_allows(const struct oci_seccomp *seccomp, const char *name);

/* Whether any rule hands a call to an agent. */
bool filter_notifies(const struct oci_seccomp *seccomp);

/* Whether any rule answers a call with a signal. */
bool filter_kills(const struct oci_seccomp *seccomp);

/* "2.5.4" */
const char *filter_library_version(struct arena *arena);
