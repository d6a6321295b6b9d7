/* The compiled allow-list, against what the security model promises. */
#include <linux/net.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>

#include "bpf.h"
#include "seccomp/allowlist.h"
#include "seccomp/calls.h"
#include "seccomp/notify.h"

static const char debugging[] = "ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp";

static const struct {
	uint32_t action;
	const char *names;
} promises[] = {
	{ ERRNO(ENOSYS),
	  "clone3 io_uring_setup io_uring_enter io_uring_register fsopen fsconfig fsmount fspick "
	  "open_tree move_mount mount_setattr keyctl add_key request_key vmsplice modify_ldt "
	  "name_to_handle_at mbind set_mempolicy get_mempolicy migrate_pages move_pages "
	  "set_mempolicy_home_node uselib vm86 vm86old cachestat statmount listmount "
	  "open_tree_attr listns file_setattr lsm_set_self_attr" },
	{ ERRNO(EPERM),
	  "setns mount umount umount2 pivot_root chroot userfaultfd bpf perf_event_open init_module "
	  "finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff acct quotactl "
	  "quotactl_fd syslog settimeofday stime clock_settime clock_settime64 clock_adjtime "
	  "adjtimex iopl ioperm open_by_handle_at fanotify_init fchroot" },
	{ ALLOW, "read write openat execve exit_group futex mmap mprotect memfd_create seccomp "
		 "landlock_create_ruleset landlock_add_rule landlock_restrict_self bind connect "
		 "fchmodat2 mseal map_shadow_stack futex_wait futex_wake futex_requeue setxattrat "
		 "getxattrat listxattrat removexattrat io_pgetevents uretprobe uprobe" },
};

/* Whether a filter has code for this ABI. */
static bool serves(unsigned variant, uint32_t arch)
{
	return arch == seccomp_arch_native() || (variant & FILTER_32_BIT && arch == SCMP_ARCH_X86 &&
						 seccomp_arch_native() == SCMP_ARCH_X86_64);
}

static const uint32_t architectures[] = { SCMP_ARCH_X86_64, SCMP_ARCH_X86, SCMP_ARCH_AARCH64,
					  SCMP_ARCH_ARM };

/* Everything but the low halves of the first three arguments is garbage. */
static uint32_t answer(unsigned variant, uint32_t arch, int number, const uint32_t args[3])
{
	struct seccomp_data call = { number, arch, random_bits() };

	for (size_t i = 0; i < COUNT_OF(call.args); i++)
		call.args[i] = i < 3 ? random_bits() << 32 | args[i] : random_bits();
	return bpf_run(&filter_builtin[variant], &call);
}

/* What the source of the list says, for comparing its compiled form with. */
static uint32_t listed(const char *name, unsigned variant, const uint32_t args[3])
{
	for (const struct call_case *at = allowlist_find(name, variant);; at++) {
		bool applies = true;

		ARRAY_EACH(test, at->tests)
			if (test->how && ((args[test->argument] & test->mask) == test->value) !=
						 (test->how == TEST_EQUAL))
				applies = false;
		if (applies)
			return at->action;
	}
}

static uint32_t expected(const char *name, unsigned variant, const uint32_t args[3])
{
	if (!*name)
		return ERRNO(ENOSYS);
	if (text_has_word(debugging, name))
		return variant & FILTER_PTRACE ? ALLOW : ERRNO(EPERM);
	ARRAY_EACH(promise, promises)
		if (text_has_word(promise->names, name))
			return promise->action;
	return listed(name, variant, args);
}

TEST(builtin_filter_answers_every_call_number)
{
	for (unsigned variant = 0; variant < FILTER_VARIANTS; variant++) {
		ARRAY_EACH(arch, architectures) {
			for (int number = 0; number < CALL_NUMBERS; number++) {
				uint32_t args[3] = { random_below(20), random_below(4),
						     random_below(20) };
				const char *name = call_name(*arch, number);
				uint32_t got = answer(variant, *arch, number, args);

				CHECK(got == (serves(variant, *arch) ?
						      expected(name, variant, args) :
						      KILL),
				      "variant %u, ABI %#x: call %d (%s) gets %#x", variant, *arch,
				      number, name, got);
			}
		}
	}
}

TEST(builtin_filter_kills_x32_and_knows_no_high_numbers)
{
	const uint32_t args[3] = { 0 }, arch = seccomp_arch_native();
	const uint32_t x32 = arch == SCMP_ARCH_X86_64 ? KILL : ERRNO(ENOSYS);

	for (unsigned variant = 0; variant < FILTER_VARIANTS; variant++) {
		for (int number = 0; number < CALL_NUMBERS; number++)
			assert_int_equal(answer(variant, arch, X32_BIT | number, args), x32);
		assert_int_equal(answer(variant, arch, X32_BIT - 1, args), ERRNO(ENOSYS));
		assert_int_equal(answer(variant, arch, -1, args), ERRNO(ENOSYS));
	}
}

/* libseccomp's look-up by name gives no number for the calls that x86 also multiplexes. */
static int number_of(uint32_t arch, const char *name)
{
	int number = seccomp_syscall_resolve_name_arch(arch, name);

	for (int at = 0; number < 0 && at < CALL_NUMBERS; at++)
		if (text_equal(call_name(arch, at), name))
			number = at;
	CHECK(number >= 0, "there is no call %s", name);
	return number;
}

TEST(builtin_filter_reads_arguments)
{
	static const struct {
		const char *name;
		uint32_t args[3], action;
	} rows[] = {
		{ "clone", { CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FILES }, ALLOW },
		{ "unshare", { CLONE_FILES | CLONE_FS }, ALLOW },
		{ "unshare", { CLONE_NEWTIME }, ERRNO(EPERM) },
		{ "ioctl", { 0, TIOCSTI }, ERRNO(EPERM) },
		{ "ioctl", { 0, TIOCLINUX }, ERRNO(EPERM) },
		{ "ioctl", { 0, TIOCSETD }, ERRNO(EPERM) },
		{ "ioctl", { TIOCSTI, TIOCGWINSZ }, ALLOW },
		{ "madvise", { 0, 0, MADV_MERGEABLE }, ERRNO(EPERM) },
		{ "madvise", { 0, 0, MADV_DONTNEED }, ALLOW },
		{ "prctl", { 67 /* PR_SET_MEMORY_MERGE */, 1 }, ERRNO(EPERM) },
		{ "prctl", { 22 /* PR_SET_SECCOMP */, 2 }, ALLOW },
		{ "personality", { PER_LINUX }, ALLOW },
		{ "personality", { UINT32_MAX }, ALLOW },
		{ "personality", { READ_IMPLIES_EXEC }, ERRNO(EPERM) },
		{ "personality", { PER_SVR4 }, ERRNO(EPERM) },
		{ "setsockopt", { 3, IPPROTO_TCP, TCP_ULP }, ERRNO(ENOPROTOOPT) },
		{ "setsockopt", { 3, IPPROTO_TCP, TCP_NODELAY }, ALLOW },
		{ "socketpair", { AF_UNIX, SOCK_SEQPACKET }, ALLOW },
		{ "socketpair", { AF_TIPC, SOCK_STREAM }, ERRNO(EAFNOSUPPORT) },
	};
	static const uint32_t namespaces[] = { CLONE_NEWNS,  CLONE_NEWCGROUP, CLONE_NEWUTS,
					       CLONE_NEWIPC, CLONE_NEWUSER,   CLONE_NEWPID,
					       CLONE_NEWNET };

	for (unsigned variant = 0; variant < FILTER_VARIANTS; variant++) {
		ARRAY_EACH(arch, architectures) {
			if (!serves(variant, *arch))
				continue;
			ARRAY_EACH(row, rows)
				CHECK(answer(variant, *arch, number_of(*arch, row->name),
					     row->args) == row->action,
				      "variant %u, ABI %#x: row %td", variant, *arch, row - rows);
		}
		const struct filter *filter = &filter_builtin[variant];
		ARRAY_EACH(flag, namespaces) {
			uint64_t flags = random_bits() << 32 | *flag | CLONE_FILES;
			assert_int_equal(bpf_call(filter, "clone", flags, 0), ERRNO(EPERM));
			assert_int_equal(bpf_call(filter, "unshare", flags, 0), ERRNO(EPERM));
		}
		assert_int_equal(bpf_call(filter, "personality", ADDR_NO_RANDOMIZE, 0),
				 variant & FILTER_PTRACE ? ALLOW : ERRNO(EPERM));
	}
}

static uint32_t socket_answer(uint32_t family, uint32_t type, uint32_t protocol)
{
	if (family == AF_UNIX)
		return ALLOW;
	if (family == AF_NETLINK)
		return protocol == NETLINK_ROUTE ? ALLOW : ERRNO(EPROTONOSUPPORT);
	if (family != AF_INET && family != AF_INET6)
		return ERRNO(EAFNOSUPPORT);
	if (type == SOCK_RAW || type == SOCK_PACKET)
		return ERRNO(EPERM);

	bool common = protocol == 0 || protocol == IPPROTO_TCP || protocol == IPPROTO_UDP ||
		      protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6;
	return common && (type == SOCK_STREAM || type == SOCK_DGRAM) ? ALLOW :
								       ERRNO(EPROTONOSUPPORT);
}

static void check_sockets(unsigned variant, uint32_t arch)
{
	static const uint32_t flags[] = { 0, SOCK_CLOEXEC, SOCK_CLOEXEC | SOCK_NONBLOCK };
	int number = number_of(arch, "socket");

	for (uint32_t family = 0; family < 48; family++)
		for (uint32_t type = 0; type <= SOCK_PACKET; type++)
			for (uint32_t protocol = 0; protocol <= 262 /* MPTCP */; protocol++)
				CHECK(answer(variant, arch, number,
					     (uint32_t[]){ family, type | PICK(flags),
							   protocol }) ==
					      socket_answer(family, type, protocol),
				      "ABI %#x: socket(%u, %u, %u)", arch, family, type, protocol);
}

TEST(builtin_filter_judges_every_kind_of_socket)
{
	check_sockets(0, seccomp_arch_native());
	if (!serves(FILTER_32_BIT, SCMP_ARCH_X86))
		return;
	check_sockets(FILTER_32_BIT, SCMP_ARCH_X86);

	/* Through socketcall, the filter could not see the arguments that it has rules for. */
	int socketcall = number_of(SCMP_ARCH_X86, "socketcall");
	for (uint32_t call = SYS_SOCKET; call <= SYS_SENDMMSG; call++)
		assert_int_equal(
			answer(FILTER_32_BIT, SCMP_ARCH_X86, socketcall, (uint32_t[3]){ call }),
			call == SYS_SOCKET || call == SYS_SOCKETPAIR ? ERRNO(ENOSYS) : ALLOW);
}

/* A misspelt name would silently leave its call out. */
TEST(builtin_filter_names_only_calls_that_exist)
{
	const char *names = debugging;

	ARRAY_EACH(promise, promises)
		names = FORMAT("%s %s", names, promise->names);
	for (const struct call_group *group = allowlist; group->names; group++)
		names = FORMAT("%s %s", names, group->names);
	for (char *name, *rest = FORMAT("%s", names); (name = strsep(&rest, " "));)
		CHECK(call_is_known(name), "%s", name);
	assert_false(call_is_known("invented"));
}

TEST(recent_calls_agree_with_libseccomp)
{
	static const uint32_t abis[] = { SCMP_ARCH_X86_64, SCMP_ARCH_X86, SCMP_ARCH_X32,
					 SCMP_ARCH_AARCH64, SCMP_ARCH_ARM };

	ARRAY_EACH(abi, abis) {
		int base = *abi == SCMP_ARCH_X32 ? X32_BIT : 0;

		for (int number = base; number <= base + CALL_NEWEST; number++) {
			char *theirs = seccomp_syscall_resolve_num_arch(*abi, number);
			const char *ours = call_name(*abi, number);

			CHECK(theirs ? text_equal(theirs, ours) : *ours || number < base + 424,
			      "ABI %#x: call %#x is \"%s\"", *abi, number, ours);
			free(theirs);
		}
	}
}

TEST(denied_calls_have_names_whatever_libseccomp_knows)
{
	assert_string_equal(filter_call_name(arena, SCMP_ARCH_AARCH64, 467), "open_tree_attr");
	assert_string_equal(filter_call_name(arena, SCMP_ARCH_X86, 470), "listns");
	assert_string_equal(filter_call_name(arena, SCMP_ARCH_X86_64, 335), "uretprobe");
	assert_string_equal(filter_call_name(arena, SCMP_ARCH_X86, 335), "rt_tgsigqueueinfo");
	assert_string_equal(filter_call_name(arena, SCMP_ARCH_X86_64, X32_BIT | 462), "mseal");
	assert_string_equal(filter_call_name(arena, SCMP_ARCH_X86_64, 999), "999");
}

/* Reporting a refusal must never change whether a call is refused, or its errno. */
TEST(notifying_filter_refuses_the_same_calls)
{
	for (int round = 0; round < 200000; round++) {
		int number = round % 2 ? (int)random_below(CALL_NEWEST + 9) :
					 seccomp_syscall_resolve_name("socket");
		struct seccomp_data call = { number, seccomp_arch_native(),
					     .args = { random_below(20), random_below(4),
						       random_below(264) } };
		uint32_t plain = bpf_run(filter_builtin, &call);
		uint32_t notifying = bpf_run(filter_notifying, &call);

		if (notifying == FILTER_CHECK_AIO || notifying == FILTER_CHECK_DISK)
			notifying = ALLOW;
		CHECK(notifying == plain ||
			      (plain != ALLOW &&
			       notifying == (SECCOMP_RET_USER_NOTIF | (plain & SECCOMP_RET_DATA))),
		      "call %d gets %#x and %#x", number, plain, notifying);
	}
}
