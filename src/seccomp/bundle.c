#include "seccomp/bundle.h"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "seccomp/condense.h"

enum { X32_BIT = 0x40000000, MAX_ARGS = 6, MAX_CALLS = 16384, TREE_FROM = 32, LAYOUT_TREE = 2 };

/* The ABIs that a process can use on this architecture.  Others that a bundle names are ignored. */
static const struct abi {
	const char *name;
	uint32_t token;
	uint32_t audit_arch, first_call; /* as they appear in struct seccomp_data */
} abis[] = {
#if defined(__x86_64__)
	{ "SCMP_ARCH_X86_64", SCMP_ARCH_X86_64, SCMP_ARCH_X86_64, 0 },
	{ "SCMP_ARCH_X86", SCMP_ARCH_X86, SCMP_ARCH_X86, 0 },
	{ "SCMP_ARCH_X32", SCMP_ARCH_X32, SCMP_ARCH_X86_64, X32_BIT },
#else
	{ "SCMP_ARCH_AARCH64", SCMP_ARCH_AARCH64, SCMP_ARCH_AARCH64, 0 },
	{ "SCMP_ARCH_ARM", SCMP_ARCH_ARM, SCMP_ARCH_ARM, 0 },
#endif
};

_Static_assert((int)OCI_CMP_NE == SCMP_CMP_NE && (int)OCI_CMP_MASKED_EQ == SCMP_CMP_MASKED_EQ,
	       "the comparisons are numbered as libseccomp numbers them");

static bool list_contains(const string_list *list, const char *name)
{
	LIST_EACH(item, *list)
		if (text_equal(*item, name))
			return true;
	return false;
}

static bool action_allows(uint32_t action)
{
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

bool filter_always_allows(const struct oci_seccomp *seccomp, const char *name)
{
	bool allowed = action_allows(seccomp->default_action);

	LIST_EACH(rule, seccomp->syscalls) {
		if (!list_contains(&rule->names, name))
			continue;
		if (!action_allows(rule->action))
			return false;
		allowed = allowed || rule->args.count == 0;
	}
	return allowed;
}

static bool uses_action(const struct oci_seccomp *seccomp, uint32_t action)
{
	LIST_EACH(rule, seccomp->syscalls)
		if (rule->action == action)
			return true;
	return seccomp->default_action == action;
}

bool filter_notifies(const struct oci_seccomp *seccomp)
{
	return uses_action(seccomp, SECCOMP_RET_USER_NOTIF);
}

bool filter_kills(const struct oci_seccomp *seccomp)
{
	return uses_action(seccomp, SECCOMP_RET_KILL_PROCESS) ||
	       uses_action(seccomp, SECCOMP_RET_KILL_THREAD) ||
	       uses_action(seccomp, SECCOMP_RET_TRAP);
}

const char *filter_library_version(struct arena *arena)
{
	const struct scmp_version *version = seccomp_version();
	return arena_printf(arena, "%u.%u.%u", version->major, version->minor, version->micro);
}

static uint32_t full_action(uint32_t action, struct opt_u32 errno_ret)
{
	if (action != SECCOMP_RET_ERRNO && action != SECCOMP_RET_TRACE)
		return action;
	return action | (errno_ret.set ? errno_ret.value : EPERM);
}

/*
 * Returns whether a rule has several equality tests on one argument.  They can never all hold, so
 * they are taken as alternatives, which is what old seccomp profiles mean by them.
 */
static bool lists_alternatives(const struct oci_syscall *rule)
{
	LIST_EACH(arg, rule->args)
		if (arg->op != OCI_CMP_EQ || arg->index != rule->args.items[0].index)
			return false;
	return rule->args.count > 1;
}

static int add_call(scmp_filter_ctx context, uint32_t action, const char *name,
		    const struct oci_syscall_arg *args, size_t count, struct error *err)
{
	struct scmp_arg_cmp tests[MAX_ARGS];
	unsigned seen = 0;

	int number = seccomp_syscall_resolve_name(name);
	if (number == __NR_SCMP_ERROR)
		return 0; /* unknown to libseccomp, as the calls of newer kernels are */

	for (size_t i = 0; i < count; i++) {
		if (seen & 1U << args[i].index)
			return error_set(
				err, EINVAL,
				"%s: argument %u has two conditions, which libseccomp cannot "
				"combine; keep one",
				name, args[i].index);
		seen |= 1U << args[i].index;
		tests[i] = (struct scmp_arg_cmp){ args[i].index, (enum scmp_compare)args[i].op,
						  args[i].value, args[i].value_two };
	}
	errno = -seccomp_rule_add_array(context, action, number, (unsigned)count, tests);
	if (errno == EEXIST)
		return error_set(err, EEXIST, "%s: an earlier rule gives it another action", name);
	return errno ? error_sys(err, "%s", name) : 0;
}

static int add_rule(scmp_filter_ctx context, const struct oci_syscall *rule, uint32_t action,
		    struct error *err)
{
	LIST_EACH(name, rule->names) {
		if (!lists_alternatives(rule)) {
			TRY(add_call(context, action, *name, rule->args.items, rule->args.count,
				     err));
			continue;
		}
		LIST_EACH(arg, rule->args)
			TRY(add_call(context, action, *name, arg, 1, err));
	}
	return 0;
}

static bool uses_abi(const struct oci_seccomp *seccomp, bool native_only, const struct abi *abi)
{
	return abi == abis || (!native_only && list_contains(&seccomp->architectures, abi->name));
}

static int build(scmp_filter_ctx context, const struct oci_seccomp *seccomp, bool native_only,
		 int out_fd, struct error *err)
{
	uint32_t default_action = full_action(seccomp->default_action, seccomp->default_errno_ret);
	size_t calls = 0;

	seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
	ARRAY_EACH(abi, abis)
		if (abi != abis && uses_abi(seccomp, native_only, abi) &&
		    (errno = -seccomp_arch_add(context, abi->token)))
			return error_sys(err, "linux.seccomp: add %s", abi->name);

	LIST_EACH(rule, seccomp->syscalls)
		calls += rule->names.count * MAX(rule->args.count, 1);
	if (calls > MAX_CALLS)
		return error_set(err, E2BIG, "linux.seccomp: more than %d rules", MAX_CALLS);

	LIST_EACH(rule, seccomp->syscalls) {
		uint32_t action = full_action(rule->action, rule->errno_ret);
		if (action != default_action && add_rule(context, rule, action, err) < 0)
			return error_wrap(err, "linux.seccomp.syscalls[%td]",
					  rule - seccomp->syscalls.items);
	}

	if (calls > TREE_FROM)
		seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, LAYOUT_TREE);
	errno = -seccomp_export_bpf(context, out_fd);
	return errno ? error_sys(err, "linux.seccomp: compile") : 0;
}

/*
 * Returns the highest system call number that the bundle names for an ABI, or 0.  The search is by
 * number, because a look-up by name gives no real number for the calls that x86 also multiplexes.
 */
static uint32_t newest_call(const struct oci_seccomp *seccomp, const struct abi *abi)
{
	/* x32's own calls from 512 up, and ARM's private ones, are old despite their numbers. */
	for (uint32_t number = abi->first_call ? 511 : 1023; number; number--) {
		AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(
			abi->token, (int)(abi->first_call + number));

		LIST_EACH(rule, seccomp->syscalls)
			if (name && list_contains(&rule->names, name))
				return abi->first_call + number;
	}
	return 0;
}

/*
 * Writes code that returns ENOSYS for any call newer than all that an allow-list names, and returns
 * its length.  The list's author cannot have considered such a call, and libc falls back to an
 * older call on ENOSYS, but not on the default action.
 */
static size_t write_enosys_stub(const struct oci_seccomp *seccomp, bool native_only,
				struct sock_filter *code)
{
	struct sock_filter *end = code;

	if (action_allows(seccomp->default_action) || seccomp->default_action == SECCOMP_RET_TRACE)
		return 0;
	ARRAY_EACH(abi, abis) {
		uint32_t newest =
			uses_abi(seccomp, native_only, abi) ? newest_call(seccomp, abi) : 0;
		const struct sock_filter stub[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, abi->audit_arch, 0, 4),
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, newest, 0, 2),
			BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K,
				 abi->first_call + (abi->first_call ? 512 : 0xf0000), 1, 0),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		};
		if (newest)
			end = mempcpy(end, stub, sizeof stub);
	}
	return (size_t)(end - code);
}

int filter_compile(struct arena *arena, const struct oci_seccomp *seccomp, bool native_only,
		   struct filter *out, struct error *err)
{
	AUTO_FD int fd = memfd_create("filter", MFD_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "linux.seccomp: compile");
	scmp_filter_ctx context =
		seccomp_init(full_action(seccomp->default_action, seccomp->default_errno_ret));
	if (!context)
		return error_set(err, EINVAL,
				 "linux.seccomp: this kernel lacks the default action");
	int result = build(context, seccomp, native_only, fd, err);
	seccomp_release(context);
	TRY(result);

	struct sock_filter *code = arena_alloc(arena, BPF_MAXINSNS + 1, sizeof *code);
	size_t length = write_enosys_stub(seccomp, native_only, code);
	ssize_t got = pread(fd, code + length, (BPF_MAXINSNS + 1 - length) * sizeof *code, 0);
	if (got < 0)
		return error_sys(err, "linux.seccomp: read the compiled filter");
	length += (size_t)got / sizeof *code;
	if (length > BPF_MAXINSNS)
		return error_set(err, E2BIG,
				 "linux.seccomp: the filter exceeds the kernel's %d instructions",
				 BPF_MAXINSNS);
	*out = filter_condense(arena, &(struct filter){ code, (uint16_t)length });
	return 0;
}
