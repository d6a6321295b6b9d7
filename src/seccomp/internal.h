/* What the two halves of the compiler of bundles' filters share. */
#pragma once

#include "seccomp/bundle.h"

/* A way to make system calls on this architecture. */
struct abi {
	const char *name;
	uint32_t token;                  /* libseccomp's */
	uint32_t audit_arch, first_call; /* as they appear in struct seccomp_data */
};

/* The code that runs before libseccomp's, and returns for the calls that libseccomp cannot name. */
struct prologue {
	struct arena *arena;
	LIST(struct sock_filter) code;
};

/*
 * Appends a rule: the call `number` of `abi` gets `action` if all `count` conditions hold.  They
 * are compared as libseccomp does it, which is by their low halves in an ABI of 32 bits.
 */
void prologue_add_rule(struct prologue *prologue, const struct abi *abi, uint32_t number,
		       const struct oci_syscall_arg *args, size_t count, uint32_t action);

/* Appends code that fails the calls of `abi` from `first` up to, but not including, `end`. */
void prologue_add_enosys(struct prologue *prologue, const struct abi *abi, uint32_t first,
			 uint32_t end);
