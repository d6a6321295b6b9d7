/* The structs and field tables of `linux.seccomp` in config.json. */
#pragma once

#include "json/schema.h"

enum oci_comparison {
	OCI_CMP_NE = 1,
	OCI_CMP_LT,
	OCI_CMP_LE,
	OCI_CMP_EQ,
	OCI_CMP_GE,
	OCI_CMP_GT,
	OCI_CMP_MASKED_EQ,
};

struct oci_syscall_arg {
	uint32_t index;
	uint32_t op;
	uint64_t value, value_two;
};

struct oci_syscall {
	string_list names;
	uint32_t action; /* SECCOMP_RET_* */
	struct opt_u32 errno_ret;
	LIST(struct oci_syscall_arg) args;
};

struct oci_seccomp {
	uint32_t default_action; /* SECCOMP_RET_* */
	struct opt_u32 default_errno_ret;
	string_list architectures;
	uint32_t flags; /* SECCOMP_FILTER_FLAG_* */
	const char *listener_path, *listener_metadata;
	LIST(struct oci_syscall) syscalls;
};

extern const struct schema oci_seccomp_schema;
extern const struct named_value oci_seccomp_actions[], oci_seccomp_operators[], oci_seccomp_flags[];
extern const char *const oci_seccomp_architectures[]; /* ends with NULL */
