#include "seccomp/bundle.h"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "seccomp/calls.h"
#include "seccomp/condense.h"
#include "seccomp/internal.h"

enum { MAX_ARGS = 6, MAX_CALLS = 16384 };

/* With more than TREE_FROM calls, libseccomp is asked for its layout 2, a binary tree. */
enum { TREE_FROM = 32, LAYOUT_TREE = 2 };

/* No call is added below this number any more. */
enum { FIRST_FREE_NUMBER = 335 };

/*
 * The ABIs that a process can use on this architecture.  The first is the native one.  Others that
 * a bundle names are ignored.
 */
static const struct abi abis[] = {
#if defined(__x86_64__)
	{ "SCMP_ARCH_X86_64", SCMP_ARCH_X86_64, SCMP_ARCH_X86_64, 0 },
	{ "SCMP_ARCH_X86", SCMP_ARCH_X86, SCMP_ARCH_X86, 0 },
	{ "SCMP_ARCH_X32", SCMP_ARCH_X32, SCMP_ARCH_X86_64, CALL_X32_BIT },
#else
	{ "SCMP_ARCH_AARCH64", SCMP_ARCH_AARCH64, SCMP_ARCH_AARCH64, 0 },
	{ "SCMP_ARCH_ARM", SCMP_ARCH_ARM, SCMP_ARCH_ARM, 0 },
#endif
};

struct compiler {
	const struct oci_seccomp *seccomp;
	bool native_only;
	scmp_filter_ctx context;
	/* As in libseccomp, a rule without conditions takes precedence over those with them. */
	struct prologue unconditional, conditional;
	bool refuses_unknown; /* a rule refuses a call for which no number is known */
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

static bool uses_abi(const struct compiler *c, const struct abi *abi)
{
	return abi == abis ||
	       (!c->native_only && list_contains(&c->seccomp->architectures, abi->name));
}

/* Adds a rule for a call that libseccomp does not know. */
static void add_recent_call(struct compiler *c, uint32_t action, const char *name,
			    const struct oci_syscall_arg *args, size_t count)
{
	if (!call_is_known(name) && !action_allows(action))
		c->refuses_unknown = true;
	ARRAY_EACH(abi, abis) {
		int number = call_recent_number(abi->token, name);

		if (number >= 0 && uses_abi(c, abi))
			prologue_add_rule(count ? &c->conditional : &c->unconditional, abi,
					  (uint32_t)number, args, count, action);
	}
}

static int add_call(struct compiler *c, uint32_t action, const char *name,
		    const struct oci_syscall_arg *args, size_t count, struct error *err)
{
	struct scmp_arg_cmp tests[MAX_ARGS];
	unsigned seen = 0;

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

	int number = seccomp_syscall_resolve_name(name);
	if (number == __NR_SCMP_ERROR) {
		add_recent_call(c, action, name, args, count);
		return 0;
	}
	errno = -seccomp_rule_add_array(c->context, action, number, (unsigned)count, tests);
	if (errno == EEXIST)
		return error_set(err, EEXIST, "%s: an earlier rule gives it another action", name);
	return errno ? error_sys(err, "%s", name) : 0;
}

static int add_rule(struct compiler *c, const struct oci_syscall *rule, uint32_t action,
		    struct error *err)
{
	LIST_EACH(name, rule->names) {
		if (!lists_alternatives(rule)) {
			TRY(add_call(c, action, *name, rule->args.items, rule->args.count, err));
			continue;
		}
		LIST_EACH(arg, rule->args)
			TRY(add_call(c, action, *name, arg, 1, err));
	}
	return 0;
}

static int build(struct compiler *c, int out_fd, struct error *err)
{
	const struct oci_seccomp *seccomp = c->seccomp;
	scmp_filter_ctx context = c->context;
	uint32_t default_action = full_action(seccomp->default_action, seccomp->default_errno_ret);
	size_t calls = 0;

	seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
	ARRAY_EACH(abi, abis)
		if (abi != abis && uses_abi(c, abi) &&
		    (errno = -seccomp_arch_add(context, abi->token)))
			return error_sys(err, "linux.seccomp: add %s", abi->name);

	LIST_EACH(rule, seccomp->syscalls)
		calls += rule->names.count * MAX(rule->args.count, 1);
	if (calls > MAX_CALLS)
		return error_set(err, E2BIG, "linux.seccomp: more than %d rules", MAX_CALLS);

	LIST_EACH(rule, seccomp->syscalls) {
		uint32_t action = full_action(rule->action, rule->errno_ret);
		/* libseccomp refuses a rule that has the default action. */
		if (action != default_action && add_rule(c, rule, action, err) < 0)
			return error_wrap(err, "linux.seccomp.syscalls[%td]",
					  rule - seccomp->syscalls.items);
	}

	if (calls > TREE_FROM)
		seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, LAYOUT_TREE);
	errno = -seccomp_export_bpf(context, out_fd);
	return errno ? error_sys(err, "linux.seccomp: compile") : 0;
}

/*
 * Returns the number below which new calls are added.  Above it are only old calls: x32's own start
 * at 512, and ARM's private ones at 0xf0000.
 */
static uint32_t end_of_numbers(const struct abi *abi)
{
	return abi->first_call + (abi->first_call ? 512 : 0xf0000);
}

/* Returns a number above that of every call for which a name may be known. */
static uint32_t end_of_names(const struct abi *abi)
{
	return MIN(end_of_numbers(abi), abi->first_call + 1024);
}

/*
 * Fails with ENOSYS any call newer than all that an allow-list names.  The list's author cannot
 * have considered such a call, and libc falls back to an older call on ENOSYS, but not on the
 * default action.  The search is by number, because a look-up by name gives no real number for the
 * calls that x86 also multiplexes.
 */
static void hide_newer_calls(struct prologue *prologue, const struct oci_seccomp *seccomp,
			     const struct abi *abi)
{
	for (uint32_t number = end_of_names(abi) - 1; number > abi->first_call; number--) {
		const char *name = call_name_of(prologue->arena, abi->token, (int)number);

		LIST_EACH(rule, seccomp->syscalls) {
			if (name && list_contains(&rule->names, name)) {
				prologue_add_enosys(prologue, abi, number + 1, end_of_numbers(abi));
				return;
			}
		}
	}
}

/* Fails with ENOSYS every call without a known name: any of them may be one that a rule refuses. */
static void hide_unknown_calls(struct prologue *prologue, const struct abi *abi)
{
	uint32_t first = abi->first_call + FIRST_FREE_NUMBER;

	for (uint32_t number = first; number < end_of_names(abi); number++) {
		if (!call_name_of(prologue->arena, abi->token, (int)number))
			continue;
		if (first < number)
			prologue_add_enosys(prologue, abi, first, number);
		first = number + 1;
	}
	prologue_add_enosys(prologue, abi, first, end_of_numbers(abi));
}

/* Returns all the code that goes before libseccomp's. */
static const struct prologue *finish_prologue(struct compiler *c)
{
	struct prologue *all = &c->unconditional;
	uint32_t fallback = c->seccomp->default_action;

	LIST_EACH(instruction, c->conditional.code)
		*LIST_PUSH(all->arena, &all->code) = *instruction;
	ARRAY_EACH(abi, abis) {
		if (!uses_abi(c, abi))
			continue;
		if (!action_allows(fallback) && fallback != SECCOMP_RET_TRACE)
			hide_newer_calls(all, c->seccomp, abi);
		else if (c->refuses_unknown)
			hide_unknown_calls(all, abi);
	}
	return all;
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
	struct compiler c = { seccomp, native_only, context, { arena }, { arena } };
	int result = build(&c, fd, err);
	seccomp_release(context);
	TRY(result);

	/* Room for one instruction too many shows whether the filter is too long. */
	struct sock_filter *code = arena_alloc(arena, BPF_MAXINSNS + 1, sizeof *code);
	const struct prologue *prologue = finish_prologue(&c);
	size_t length = MIN(prologue->code.count, BPF_MAXINSNS + 1);
	if (length)
		memcpy(code, prologue->code.items, length * sizeof *code);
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
