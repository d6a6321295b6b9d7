/* Compiling and inspecting the seccomp filter in a bundle's `linux.seccomp`. */
#pragma once

#include "libocispec/filter.h"
#include "seccomp/filter.h"

/*
 * Compiles a bundle's filter with libseccomp.  With `native_only`, a call through any other ABI
 * kills the process, even if the bundle lists that ABI.  A rule for a call that libseccomp does not
 * know applies all the same.
 */
int filter_compile(struct arena *arena, const struct oci_seccomp *seccomp, bool native_only,
		   struct filter *out, struct error *err);

/* Returns whether the system call `name` is allowed whatever its arguments. */
bool filter_always_allows(const struct oci_seccomp *seccomp, const char *name);

/* Returns whether any rule, or the default action, passes a call to a seccomp agent. */
bool filter_notifies(const struct oci_seccomp *seccomp);

/* Returns whether any rule, or the default action, kills the caller or raises SIGSYS. */
bool filter_kills(const struct oci_seccomp *seccomp);

/* Returns the version of libseccomp, such as "2.5.4". */
const char *filter_library_version(struct arena *arena);
