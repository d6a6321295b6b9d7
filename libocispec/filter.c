#include "libocispec/filter.h"

#include <linux/seccomp.h>
#include <string.h>

enum { MAX_ERRNO = 4094 }; /* the highest errno that libseccomp accepts */

const struct named_value oci_seccomp_actions[] = {
	{ "SCMP_ACT_ALLOW", SECCOMP_RET_ALLOW },
	{ "SCMP_ACT_ERRNO", SECCOMP_RET_ERRNO },
	{ "SCMP_ACT_KILL", SECCOMP_RET_KILL_THREAD },
	{ "SCMP_ACT_KILL_PROCESS", SECCOMP_RET_KILL_PROCESS },
	{ "SCMP_ACT_KILL_THREAD", SECCOMP_RET_KILL_THREAD },
	{ "SCMP_ACT_LOG", SECCOMP_RET_LOG },
	{ "SCMP_ACT_NOTIFY", SECCOMP_RET_USER_NOTIF },
	{ "SCMP_ACT_TRACE", SECCOMP_RET_TRACE },
	{ "SCMP_ACT_TRAP", SECCOMP_RET_TRAP },
	{ 0 },
};

const struct named_value oci_seccomp_operators[] = {
	{ "SCMP_CMP_EQ", OCI_CMP_EQ }, { "SCMP_CMP_GE", OCI_CMP_GE },
	{ "SCMP_CMP_GT", OCI_CMP_GT }, { "SCMP_CMP_LE", OCI_CMP_LE },
	{ "SCMP_CMP_LT", OCI_CMP_LT }, { "SCMP_CMP_MASKED_EQ", OCI_CMP_MASKED_EQ },
	{ "SCMP_CMP_NE", OCI_CMP_NE }, { 0 },
};

const struct named_value oci_seccomp_flags[] = {
	{ "SECCOMP_FILTER_FLAG_TSYNC", SECCOMP_FILTER_FLAG_TSYNC },
	{ "SECCOMP_FILTER_FLAG_LOG", SECCOMP_FILTER_FLAG_LOG },
	{ "SECCOMP_FILTER_FLAG_SPEC_ALLOW", SECCOMP_FILTER_FLAG_SPEC_ALLOW },
	{ "SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV", 1U << 5 }, /* in headers from Linux 5.19 */
	{ 0 },
};

const char *const oci_seccomp_architectures[] = {
	"SCMP_ARCH_AARCH64",     "SCMP_ARCH_ARM",    "SCMP_ARCH_LOONGARCH64",
	"SCMP_ARCH_M68K",        "SCMP_ARCH_MIPS",   "SCMP_ARCH_MIPS64",
	"SCMP_ARCH_MIPS64N32",   "SCMP_ARCH_MIPSEL", "SCMP_ARCH_MIPSEL64",
	"SCMP_ARCH_MIPSEL64N32", "SCMP_ARCH_PARISC", "SCMP_ARCH_PARISC64",
	"SCMP_ARCH_PPC",         "SCMP_ARCH_PPC64",  "SCMP_ARCH_PPC64LE",
	"SCMP_ARCH_RISCV64",     "SCMP_ARCH_S390",   "SCMP_ARCH_S390X",
	"SCMP_ARCH_SH",          "SCMP_ARCH_SHEB",   "SCMP_ARCH_X32",
	"SCMP_ARCH_X86",         "SCMP_ARCH_X86_64", NULL,
};

static const char *check_architecture(const void *value)
{
	for (const char *const *known = oci_seccomp_architectures; *known; known++)
		if (strcmp(*known, *(const char *const *)value) == 0)
			return NULL;
	return "unknown architecture; expected a name such as SCMP_ARCH_X86_64";
}

static const char *check_errno(uint32_t action, struct opt_u32 errno_ret)
{
	if (!errno_ret.value || action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE)
		return NULL;
	return "only SCMP_ACT_ERRNO and SCMP_ACT_TRACE take an errno";
}

static const char *check_syscall(const void *object)
{
	const struct oci_syscall *rule = object;
	return check_errno(rule->action, rule->errno_ret);
}

static const char *check_seccomp(const void *object)
{
	const struct oci_seccomp *seccomp = object;

	if (seccomp->listener_metadata && !seccomp->listener_path)
		return "\"listenerMetadata\" needs \"listenerPath\"";
	return check_errno(seccomp->default_action, seccomp->default_errno_ret);
}

/* clang-format off */
static const struct schema arg_schema = SCHEMA(oci_syscall_arg, NULL,
	FIELD_VALUE(oci_syscall_arg, index, "index", .required = true, .max = 5),
	FIELD_VALUE(oci_syscall_arg, value, "value", .required = true),
	FIELD_VALUE(oci_syscall_arg, value_two, "valueTwo"),
	FIELD_NAMED(oci_syscall_arg, op, "op", FIELD_ENUM, oci_seccomp_operators, .required = true));

static const struct schema syscall_schema = SCHEMA(oci_syscall, check_syscall,
	FIELD_VALUES(oci_syscall, names, "names"),
	FIELD_NAMED(oci_syscall, action, "action", FIELD_ENUM, oci_seccomp_actions, .required = true),
	FIELD_VALUE(oci_syscall, errno_ret, "errnoRet", .max = MAX_ERRNO),
	FIELD_NESTED(oci_syscall, args, "args", FIELD_LIST, arg_schema));

const struct schema oci_seccomp_schema = SCHEMA(oci_seccomp, check_seccomp,
	FIELD_NAMED(oci_seccomp, default_action, "defaultAction", FIELD_ENUM, oci_seccomp_actions,
		  .required = true),
	FIELD_VALUE(oci_seccomp, default_errno_ret, "defaultErrnoRet", .max = MAX_ERRNO),
	FIELD_VALUES(oci_seccomp, architectures, "architectures", .check = check_architecture),
	FIELD_NAMED(oci_seccomp, flags, "flags", FIELD_FLAGS, oci_seccomp_flags),
	FIELD_VALUE(oci_seccomp, listener_path, "listenerPath"),
	FIELD_VALUE(oci_seccomp, listener_metadata, "listenerMetadata"),
	FIELD_NESTED(oci_seccomp, syscalls, "syscalls", FIELD_LIST, syscall_schema));
/* clang-format on */
