/*
 * The allow-list, written from the kernel's table of system calls.
 *
 * The errno of a refusal matters: libc and most programs fall back to an older call on ENOSYS, and
 * give up on EPERM.  So a call that has a fallback gets ENOSYS.  So does every unlisted call: those
 * newer than this list, and clone3, whose flags a filter cannot read.
 *
 * Libraries try some features in ordinary use, and work as well without them.  Those refusals are
 * quiet: reporting them would make harmless programs look suspect.
 */
#include "seccomp/allowlist.h"

#include <linux/net.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>

#include "base/text.h"
#include "seccomp/notify.h"

#define ALLOW SECCOMP_RET_ALLOW
#define FAIL(code) (SECCOMP_RET_ERRNO | (code))

/* clang-format off */
#define IS(argument, value) { TEST_EQUAL, argument, UINT32_MAX, value }
#define IS_NOT(argument, value) { TEST_DIFFERENT, argument, UINT32_MAX, value }
#define HAS_ANY(argument, bits) { TEST_DIFFERENT, argument, bits, 0 }
/* The mask leaves out SOCK_NONBLOCK and SOCK_CLOEXEC, which share the argument with the type. */
#define TYPE_IS(type) { TEST_EQUAL, 1, 0xf, type }
#define TYPE_IS_NOT(type) { TEST_DIFFERENT, 1, 0xf, type }

#define NAMESPACES (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | \
		    CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)

enum { SET_MEMORY_MERGE = 67 }; /* PR_SET_MEMORY_MERGE, from Linux 6.4 */
enum { PROTOCOL_MPTCP = 262 };  /* IPPROTO_MPTCP, from glibc 2.32 */

static const struct call_case allowed[] = { { ALLOW } };
static const struct call_case denied[] = { { FAIL(EPERM) } };
static const struct call_case hidden[] = { { FAIL(ENOSYS) } };
static const struct call_case absent[] = { { FAIL(ENOSYS), .quiet = true } };

/* A user namespace grants capabilities, and with them nf_tables, xfrm and filesystem parsers. */
static const struct call_case clone_cases[] = {
	{ FAIL(EPERM), { HAS_ANY(0, NAMESPACES) } },
	{ ALLOW },
};

static const struct call_case unshare_cases[] = {
	{ FAIL(EPERM), { HAS_ANY(0, NAMESPACES | CLONE_NEWTIME) } },
	{ ALLOW },
};

/*
 * Keeps the workload out of the kernel's rarely used protocol code.  These rules do not block the
 * network; the empty network namespace does.
 */
static const struct call_case socket_cases[] = {
	{ ALLOW, { IS(0, AF_UNIX) } },
	{ ALLOW, { IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE) } },
	/* PAM and useradd try the audit log, and abort on EPERM.  libudev and ss try the others. */
	{ FAIL(EPROTONOSUPPORT), { IS(0, AF_NETLINK), IS(2, NETLINK_AUDIT) }, .quiet = true },
	{ FAIL(EPROTONOSUPPORT), { IS(0, AF_NETLINK), IS(2, NETLINK_KOBJECT_UEVENT) }, .quiet = true },
	{ FAIL(EPROTONOSUPPORT), { IS(0, AF_NETLINK), IS(2, NETLINK_SOCK_DIAG) }, .quiet = true },
	{ FAIL(EPROTONOSUPPORT), { IS(0, AF_NETLINK) } },
	{ FAIL(EAFNOSUPPORT), { IS_NOT(0, AF_INET), IS_NOT(0, AF_INET6) } },
	{ FAIL(EPERM), { TYPE_IS(SOCK_RAW) } },
	{ FAIL(EPERM), { TYPE_IS(SOCK_PACKET) } },
	/* With protocol 0, the other types pick SCTP or DCCP. */
	{ FAIL(EPROTONOSUPPORT), { TYPE_IS_NOT(SOCK_STREAM), TYPE_IS_NOT(SOCK_DGRAM) } },
	{ ALLOW, { IS(2, 0) } },
	{ ALLOW, { IS(2, IPPROTO_TCP) } },
	{ ALLOW, { IS(2, IPPROTO_UDP) } },
	{ ALLOW, { IS(2, IPPROTO_ICMP) } },
	{ ALLOW, { IS(2, IPPROTO_ICMPV6) } },
	/* Go tries MPTCP for every listener, and then uses TCP. */
	{ FAIL(EPROTONOSUPPORT), { IS(2, PROTOCOL_MPTCP) }, .quiet = true },
	{ FAIL(EPROTONOSUPPORT) },
};

/* A filter cannot read socketcall()'s arguments, so only the direct calls may create sockets. */
static const struct call_case socketcall_cases[] = {
	{ FAIL(ENOSYS), { IS(0, SYS_SOCKET) } },
	{ FAIL(ENOSYS), { IS(0, SYS_SOCKETPAIR) } },
	{ ALLOW },
};

/* TCP_ULP loads kernel modules on demand.  TLS libraries try it, and work without it. */
static const struct call_case setsockopt_cases[] = {
	{ FAIL(ENOPROTOOPT), { IS(1, IPPROTO_TCP), IS(2, TCP_ULP) }, .quiet = true },
	{ ALLOW },
};

/* These requests inject input into the caller's terminal, or load line disciplines. */
static const struct call_case ioctl_cases[] = {
	{ FAIL(EPERM), { IS(1, TIOCSTI) } },
	{ FAIL(EPERM), { IS(1, TIOCLINUX) } },
	{ FAIL(EPERM), { IS(1, TIOCSETD) } },
	{ ALLOW },
};

/* Page merging (KSM) lets one container detect what another has in memory. */
static const struct call_case madvise_cases[] = {
	{ FAIL(EPERM), { IS(2, MADV_MERGEABLE) } },
	{ ALLOW },
};

static const struct call_case prctl_cases[] = {
	{ FAIL(EPERM), { IS(0, SET_MEMORY_MERGE) } },
	{ ALLOW },
};

/* 0xffffffff only queries the personality.  The refused flags weaken the address space layout. */
static const struct call_case personality_cases[] = {
	{ ALLOW, { IS(0, UINT32_MAX) } },
	{ FAIL(EPERM), { HAS_ANY(0, ~(uint32_t)(PER_LINUX32 | UNAME26)) } },
	{ ALLOW },
};

static const struct call_case debugger_personality_cases[] = {
	{ ALLOW, { IS(0, UINT32_MAX) } },
	{ FAIL(EPERM), { HAS_ANY(0, ~(uint32_t)(PER_LINUX32 | UNAME26 | ADDR_NO_RANDOMIZE)) } },
	{ ALLOW },
};

/*
 * Refuses a second seccomp listener.  The monitor, a process outside the container, holds the
 * first.  If the monitor died, a listener that the workload installed could allow the calls that
 * this filter refuses.
 */
static const struct call_case notifying_seccomp_cases[] = {
	{ FAIL(EBUSY), { IS(0, SECCOMP_SET_MODE_FILTER), HAS_ANY(1, SECCOMP_FILTER_FLAG_NEW_LISTENER) } },
	{ ALLOW },
};

/* The monitor bounds the container's part of the host's one quota of asynchronous I/O. */
static const struct call_case notifying_io_setup_cases[] = { { FILTER_CHECK_AIO } };

/* The monitor notes an allocation that a disk limit refuses. */
static const struct call_case notifying_fallocate_cases[] = { { FILTER_CHECK_DISK } };

#define DEBUGGING "ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp"

const struct call_group allowlist[] = {
	/* Accessing another process of the container, as debuggers and LeakSanitizer do. */
	{ DEBUGGING, allowed, FILTER_PTRACE },
	{ DEBUGGING " process_madvise", denied },
	{ "personality", debugger_personality_cases, FILTER_PTRACE },

	{ "personality", personality_cases },
	{ "clone", clone_cases },
	{ "unshare", unshare_cases },
	{ "socket socketpair", socket_cases },
	{ "socketcall", socketcall_cases },
	{ "setsockopt", setsockopt_cases },
	{ "ioctl", ioctl_cases },
	{ "madvise", madvise_cases },
	{ "prctl", prctl_cases },
	{ "seccomp", notifying_seccomp_cases, ALLOWLIST_NOTIFYING },
	{ "io_setup", notifying_io_setup_cases, ALLOWLIST_NOTIFYING },
	{ "fallocate", notifying_fallocate_cases, ALLOWLIST_NOTIFYING },

	/* Changing the container's namespaces, mounts or root, or bypassing them. */
	{ "setns mount umount umount2 pivot_root chroot fchroot open_by_handle_at", denied },
	/* Common building blocks of kernel exploits. */
	{ "userfaultfd bpf perf_event_open", denied },
	/* Administering the host. */
	{ "init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff "
	  "acct quotactl quotactl_fd syslog iopl ioperm vhangup fanotify_init fanotify_mark "
	  "sethostname setdomainname settimeofday stime clock_settime clock_settime64 adjtimex "
	  "clock_adjtime clock_adjtime64", denied },

	/* Keyrings carry data between runs.  The rest is the newer mount API, and rarely used code. */
	{ "keyctl add_key request_key fsopen fspick fsconfig fsmount open_tree open_tree_attr "
	  "move_mount mount_setattr listns vmsplice modify_ldt", hidden },

	/* io_uring bypasses the socket rules.  libuv, and so Node, tries it at every start. */
	{ "io_uring_setup io_uring_enter io_uring_register", absent },
	/* NUMA placement is the host's to decide.  BLAS libraries, libnuma and the JVM try it. */
	{ "mbind set_mempolicy set_mempolicy_home_node get_mempolicy migrate_pages move_pages",
	  absent },
	/* Before Linux 6.14, cachestat shows which pages of a shared file others have read. */
	{ "cachestat", absent },
	/* Their callers fall back to files in /proc or to ioctl, so this kernel code can stay shut. */
	{ "name_to_handle_at statmount listmount lsm_get_self_attr lsm_set_self_attr "
	  "lsm_list_modules file_getattr file_setattr", absent },

	/* Reading and writing open files. */
	{ "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek _llseek "
	  "sendfile sendfile64 splice tee copy_file_range close close_range dup dup2 dup3 fcntl "
	  "fcntl64 flock pipe pipe2 ftruncate ftruncate64 fallocate fadvise64 fadvise64_64 "
	  "arm_fadvise64_64 readahead fsync fdatasync sync syncfs sync_file_range "
	  "arm_sync_file_range", allowed },
	/* Names in the container's own filesystems.  Without CAP_MKNOD, mknod makes only FIFOs. */
	{ "open openat openat2 creat access faccessat faccessat2 stat stat64 lstat lstat64 fstat "
	  "fstat64 newfstatat fstatat64 statx statfs statfs64 fstatfs fstatfs64 getdents getdents64 "
	  "getcwd chdir fchdir mkdir mkdirat rmdir link linkat symlink symlinkat readlink readlinkat "
	  "unlink unlinkat rename renameat renameat2 mknod mknodat truncate truncate64 umask",
	  allowed },
	/* Owners, modes, times and extended attributes of files. */
	{ "chmod fchmod fchmodat fchmodat2 chown chown32 fchown fchown32 lchown lchown32 fchownat "
	  "utime utimes futimesat utimensat utimensat_time64 getxattr lgetxattr fgetxattr getxattrat "
	  "setxattr lsetxattr fsetxattr setxattrat listxattr llistxattr flistxattr listxattrat "
	  "removexattr lremovexattr fremovexattr removexattrat", allowed },
	/* Waiting for events.  Databases need the older asynchronous I/O. */
	{ "select _newselect pselect6 pselect6_time64 poll ppoll ppoll_time64 epoll_create "
	  "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 signalfd "
	  "signalfd4 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch io_setup "
	  "io_destroy io_submit io_cancel io_getevents io_pgetevents io_pgetevents_time64", allowed },
	/* A process's own memory, executable mappings included, since compilers run here. */
	{ "brk mmap mmap2 munmap mremap mprotect msync mincore mlock mlock2 munlock mlockall "
	  "munlockall membarrier memfd_create pkey_alloc pkey_free pkey_mprotect mseal "
	  "map_shadow_stack", allowed },
	/* Starting, ending and waiting for processes and threads. */
	{ "fork vfork execve execveat exit exit_group wait4 waitid waitpid pidfd_open arch_prctl "
	  "set_thread_area get_thread_area set_tid_address set_robust_list get_robust_list rseq "
	  "futex futex_time64 futex_waitv futex_wait futex_wake futex_requeue rseq_slice_yield "
	  "riscv_flush_icache", allowed },
	/*
	 * The kernel makes these calls in a process that the host traces with uprobes, and a refusal
	 * crashes that process.  It rejects them from any other code.
	 */
	{ "uretprobe uprobe", allowed },
	/* Signals, which cannot leave the pid namespace. */
	{ "kill tkill tgkill pidfd_send_signal pause restart_syscall sigaltstack rt_sigaction "
	  "rt_sigprocmask rt_sigpending rt_sigsuspend rt_sigreturn rt_sigtimedwait "
	  "rt_sigtimedwait_time64 rt_sigqueueinfo rt_tgsigqueueinfo sigaction sigprocmask "
	  "sigreturn", allowed },
	/* Ids.  Changing them needs a capability, which only the `build` profile keeps. */
	{ "getpid getppid gettid getpgid getpgrp getsid setpgid setsid getuid geteuid getresuid "
	  "getgid getegid getresgid getgroups setuid setreuid setresuid setfsuid setgid setregid "
	  "setresgid setfsgid setgroups getuid32 geteuid32 getresuid32 getgid32 getegid32 "
	  "getresgid32 getgroups32 setuid32 setreuid32 setresuid32 setfsuid32 setgid32 setregid32 "
	  "setresgid32 setfsgid32 setgroups32 capget capset", allowed },
	/* Limits and scheduling, which without capabilities only go down. */
	{ "getrlimit ugetrlimit setrlimit prlimit64 getrusage getpriority setpriority ioprio_get "
	  "ioprio_set getcpu sched_yield sched_getaffinity sched_setaffinity sched_getattr "
	  "sched_setattr sched_getparam sched_setparam sched_getscheduler sched_setscheduler "
	  "sched_get_priority_max sched_get_priority_min sched_rr_get_interval "
	  "sched_rr_get_interval_time64", allowed },
	/* Reading clocks, sleeping and timers. */
	{ "time times gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64 "
	  "nanosleep clock_nanosleep clock_nanosleep_time64 alarm getitimer setitimer timer_create "
	  "timer_delete timer_getoverrun timer_gettime timer_gettime64 timer_settime "
	  "timer_settime64 timerfd_create timerfd_gettime timerfd_gettime64 timerfd_settime "
	  "timerfd_settime64", allowed },
	/* Using the sockets that could be made. */
	{ "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt send "
	  "sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg recvmmsg_time64", allowed },
	/* System V and POSIX IPC, which cannot leave the ipc namespace. */
	{ "ipc shmget shmat shmdt shmctl semget semop semtimedop semtimedop_time64 semctl msgget "
	  "msgsnd msgrcv msgctl mq_open mq_unlink mq_timedsend mq_timedsend_time64 mq_timedreceive "
	  "mq_timedreceive_time64 mq_notify mq_getsetattr", allowed },
	/* Querying the system, and a program confining itself further. */
	{ "uname sysinfo getrandom seccomp landlock_create_ruleset landlock_add_rule "
	  "landlock_restrict_self", allowed },
	{ 0 },
};
/* clang-format on */

const struct call_case *allowlist_find(const char *name, unsigned variant)
{
	for (const struct call_group *group = allowlist; name && group->names; group++)
		if (!(group->needs & ~variant) && text_has_word(group->names, name))
			return group->cases;
	return absent;
}
