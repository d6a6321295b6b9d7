/*
 * The calls that hardened profiles close.  Unfiltered and with every capability, each either fails
 * on an invalid argument or changes only the child that makes it.
 */
#include <linux/netlink.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/ptrace.h>

#include "probe.h"

#define BAD_POINTER 1
#define BAD_FD (-1)
#define BAD_FLAGS (-1)
/* The kernel reads an int, so a filter that compares all 64 bits would miss this. */
#define HIGH(value) (1L << 32 | (value))
/* An unknown flag is refused before a module is loaded for the family or protocol. */
#define BAD_TYPE(type) ((type) | 0x100)

enum { SET_MEMORY_MERGE = 67, PROTOCOL_MPTCP = 262, X32_BIT = 0x40000000, I386_GETPID = 20 };

struct call {
	const char *name;
	long number, args[6];
	trial *special;
};

#ifdef __x86_64__
static long call_as_i386(const void *context)
{
	long result = I386_GETPID;

	(void)context;
	__asm__ volatile("int $0x80" : "+a"(result) : : "memory", "r8", "r9", "r10", "r11");
	errno = (int)-result;
	return result;
}
#endif

/* clang-format off */
#define CALL(name, ...) { #name, SYS_##name, { __VA_ARGS__ } }
#define CASE(name, label, ...) { #name "-" label, SYS_##name, { __VA_ARGS__ } }
/* CLONE_THREAD without CLONE_SIGHAND is invalid, and so is unshare's lowest bit. */
#define NAMESPACE(label, flag) \
	CASE(clone, label, (flag) | CLONE_THREAD), CASE(unshare, label, (flag) | 1)

static const struct call calls[] = {
	{ "unknown", 999 },
	CALL(memfd_secret, BAD_FLAGS),
	{ "cachestat", 451, { BAD_FD } },
	{ "statmount", 457, { BAD_POINTER, BAD_POINTER, 0, BAD_FLAGS } },
	{ "open_tree_attr", 467, { BAD_FD, BAD_POINTER, BAD_FLAGS } },
	CALL(clone3, 0, 0),
	CALL(io_uring_setup, 0, BAD_POINTER),
	CALL(io_uring_enter, BAD_FD),
	CALL(io_uring_register, BAD_FD),

	NAMESPACE("mount", CLONE_NEWNS),
	NAMESPACE("cgroup", CLONE_NEWCGROUP),
	NAMESPACE("uts", CLONE_NEWUTS),
	NAMESPACE("ipc", CLONE_NEWIPC),
	NAMESPACE("user", CLONE_NEWUSER),
	NAMESPACE("pid", CLONE_NEWPID),
	NAMESPACE("net", CLONE_NEWNET),
	CASE(unshare, "time", CLONE_NEWTIME | 1),
	CALL(setns, BAD_FD),

	CALL(mount, BAD_POINTER, BAD_POINTER, BAD_POINTER),
	CALL(umount2, BAD_POINTER, BAD_FLAGS),
	CALL(pivot_root, BAD_POINTER, BAD_POINTER),
	CALL(chroot, BAD_POINTER),
	CALL(fsopen, BAD_POINTER, BAD_FLAGS),
	CALL(fsconfig, BAD_FD),
	CALL(fsmount, BAD_FD, BAD_FLAGS),
	CALL(fspick, BAD_FD, BAD_POINTER, BAD_FLAGS),
	CALL(open_tree, BAD_FD, BAD_POINTER, BAD_FLAGS),
	CALL(move_mount, BAD_FD, BAD_POINTER, BAD_FD, BAD_POINTER, BAD_FLAGS),
	CALL(mount_setattr, BAD_FD, BAD_POINTER, BAD_FLAGS),

	CASE(socket, "alg", AF_ALG, BAD_TYPE(SOCK_SEQPACKET)),
	CASE(socket, "vsock", AF_VSOCK, BAD_TYPE(SOCK_STREAM)),
	CASE(socket, "vsock-high", HIGH(AF_VSOCK), BAD_TYPE(SOCK_STREAM)),
	CASE(socket, "packet", AF_PACKET, BAD_TYPE(SOCK_DGRAM)),
	CASE(socket, "rxrpc", AF_RXRPC, BAD_TYPE(SOCK_DGRAM)),
	CASE(socket, "key", AF_KEY, BAD_TYPE(SOCK_RAW)),
	CASE(socket, "tipc", AF_TIPC, BAD_TYPE(SOCK_STREAM)),
	CASE(socketpair, "tipc", AF_TIPC, BAD_TYPE(SOCK_STREAM)),
	CASE(socket, "raw", AF_INET, BAD_TYPE(SOCK_RAW), IPPROTO_ICMP),
	CASE(socket, "raw6", AF_INET6, BAD_TYPE(SOCK_RAW), IPPROTO_ICMPV6),
	CASE(socket, "raw-flags", AF_INET, BAD_TYPE(SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC)),
	CASE(socket, "inet-packet", AF_INET, BAD_TYPE(SOCK_PACKET)),
	CASE(socket, "audit", AF_NETLINK, BAD_TYPE(SOCK_RAW), NETLINK_AUDIT),
	CASE(socket, "uevent", AF_NETLINK, BAD_TYPE(SOCK_RAW), NETLINK_KOBJECT_UEVENT),
	CASE(socket, "netfilter", AF_NETLINK, BAD_TYPE(SOCK_RAW), NETLINK_NETFILTER),
	CASE(socket, "xfrm", AF_NETLINK, BAD_TYPE(SOCK_RAW), NETLINK_XFRM),
	CASE(socket, "sctp", AF_INET, BAD_TYPE(SOCK_STREAM), IPPROTO_SCTP),
	CASE(socket, "seqpacket", AF_INET, BAD_TYPE(SOCK_SEQPACKET)),
	CASE(socket, "mptcp", AF_INET6, BAD_TYPE(SOCK_STREAM), PROTOCOL_MPTCP),
	CASE(setsockopt, "ulp", BAD_FD, IPPROTO_TCP, TCP_ULP),

	CALL(keyctl, BAD_FLAGS),
	CALL(add_key, BAD_POINTER, BAD_POINTER),
	CALL(request_key, BAD_POINTER, BAD_POINTER),
	CASE(ioctl, "tiocsti", BAD_FD, TIOCSTI),
	CASE(ioctl, "tiocsti-high", BAD_FD, HIGH(TIOCSTI)),
	CASE(ioctl, "tioclinux", BAD_FD, TIOCLINUX),
	CASE(ioctl, "tioclinux-high", BAD_FD, HIGH(TIOCLINUX)),

	CALL(ptrace, PTRACE_PEEKDATA, 0),
	CALL(process_vm_readv, 0, 0, 0, 0, 0, BAD_FLAGS),
	CALL(process_vm_writev, 0, 0, 0, 0, 0, BAD_FLAGS),
	CALL(pidfd_getfd, BAD_FD, BAD_FD),
	CALL(kcmp, 0, 0),
	CALL(userfaultfd, BAD_FLAGS),
	CALL(bpf, BAD_FLAGS),
	CALL(perf_event_open, BAD_POINTER, 0, 0, BAD_FD, BAD_FLAGS),

	CALL(vmsplice, BAD_FD),
	CALL(name_to_handle_at, BAD_FD, BAD_POINTER, BAD_POINTER, BAD_POINTER, BAD_FLAGS),
	CALL(mbind, BAD_POINTER, 0, BAD_FLAGS),
	CALL(set_mempolicy, BAD_FLAGS),
	CALL(get_mempolicy, 0, 0, 0, 0, BAD_FLAGS),
	CALL(migrate_pages, -1),
	CALL(move_pages, 0, 0, 0, 0, 0, BAD_FLAGS),
	CASE(madvise, "mergeable", BAD_POINTER, 0, MADV_MERGEABLE),
	CASE(prctl, "memory-merge", SET_MEMORY_MERGE, 1, BAD_FLAGS),

	CALL(init_module, BAD_POINTER, 0, BAD_POINTER),
	CALL(finit_module, BAD_FD, BAD_POINTER, BAD_FLAGS),
	CALL(delete_module, BAD_POINTER),
	CALL(kexec_load, 0, -1, BAD_POINTER, BAD_FLAGS),
	CALL(kexec_file_load, BAD_FD, BAD_FD, 0, BAD_POINTER, BAD_FLAGS),
	CALL(reboot, 0, 0, BAD_FLAGS),
	CALL(swapon, BAD_POINTER, BAD_FLAGS),
	CALL(swapoff, BAD_POINTER),
	CALL(acct, BAD_POINTER),
	CALL(quotactl, BAD_FLAGS, BAD_POINTER),
	CALL(syslog, BAD_FLAGS),
	CALL(settimeofday, BAD_POINTER),
	CALL(clock_settime, 0, BAD_POINTER),
	CALL(adjtimex, BAD_POINTER),
	CALL(clock_adjtime, 0, BAD_POINTER),
	CALL(open_by_handle_at, BAD_FD, BAD_POINTER),
	CALL(fanotify_init, BAD_FLAGS),
	CASE(personality, "no-aslr", ADDR_NO_RANDOMIZE),
	CASE(personality, "read-exec", READ_IMPLIES_EXEC),

#ifdef __x86_64__
	CALL(modify_ldt, 0, BAD_POINTER, 0),
	CALL(iopl, 4),
	CALL(ioperm, 0, 0),
	{ "x32", X32_BIT | SYS_getpid },
	{ "i386", .special = call_as_i386 },
#endif
};
/* clang-format on */

static long make_call(const void *context)
{
	const struct call *call = context;
	const long *a = call->args;

	return syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static bool is_named(const struct call *call, char **names)
{
	while (*names && strcmp(*names, call->name) != 0)
		names++;
	return *names;
}

int job_refused(char **args)
{
	ARRAY_EACH(call, calls)
		if (!*args || is_named(call, args))
			printf("%s %s\n", call->name,
			       outcome_in_child(call->special ?: make_call, call));
	return 0;
}

int job_yield(char **args)
{
	struct call call = CALL(sched_yield, 0);

	ARRAY_EACH(argument, call.args)
		if (*args)
			*argument = number(*args++);
	puts(outcome_in_child(make_call, &call));
	return 0;
}
