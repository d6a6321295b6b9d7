#include "seccomp/traceless.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <seccomp.h>

/* clang-format off */
/* SCMP_SYS() gives a negative number for a call that this architecture lacks. */
static const int allowed[] = {
	/* Descriptors.  No file can be opened for writing, so only pipes can be written to. */
	SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(readv), SCMP_SYS(writev), SCMP_SYS(pread64),
	SCMP_SYS(lseek), SCMP_SYS(close), SCMP_SYS(dup), SCMP_SYS(dup2), SCMP_SYS(dup3),
	SCMP_SYS(pipe2), SCMP_SYS(eventfd2), SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(pselect6),
	SCMP_SYS(epoll_create1), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait),
	/* Memory and threads. */
	SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(mprotect),
	SCMP_SYS(madvise), SCMP_SYS(mincore), SCMP_SYS(futex), SCMP_SYS(sched_yield), SCMP_SYS(rseq),
	SCMP_SYS(set_tid_address), SCMP_SYS(set_robust_list), SCMP_SYS(arch_prctl),
	SCMP_SYS(execve), SCMP_SYS(exit), SCMP_SYS(exit_group),
	/* Looking at files. */
	SCMP_SYS(access), SCMP_SYS(faccessat), SCMP_SYS(stat), SCMP_SYS(lstat), SCMP_SYS(fstat),
	SCMP_SYS(newfstatat), SCMP_SYS(statx), SCMP_SYS(statfs), SCMP_SYS(readlink),
	SCMP_SYS(readlinkat), SCMP_SYS(getdents64), SCMP_SYS(getcwd), SCMP_SYS(chdir),
	/* The process's own signals and timers. */
	SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
	SCMP_SYS(sigaltstack), SCMP_SYS(restart_syscall), SCMP_SYS(alarm), SCMP_SYS(setitimer),
	SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep),
	/* Queries. */
	SCMP_SYS(getpid), SCMP_SYS(getppid), SCMP_SYS(gettid), SCMP_SYS(getuid), SCMP_SYS(geteuid),
	SCMP_SYS(getgid), SCMP_SYS(getegid), SCMP_SYS(getrlimit), SCMP_SYS(getrusage),
	SCMP_SYS(sched_getaffinity), SCMP_SYS(uname), SCMP_SYS(sysinfo), SCMP_SYS(getrandom),
	SCMP_SYS(times), SCMP_SYS(gettimeofday), SCMP_SYS(clock_gettime), SCMP_SYS(clock_getres),
};

enum { CHANGES_FILE = O_ACCMODE | O_CREAT | O_TRUNC };
enum { SET_VMA = 0x53564d41 }; /* PR_SET_VMA, from Linux 5.17, with which Go names its memory */

/* Calls that are allowed if an argument has `value` under `mask`. */
static const struct condition {
	int call;
	uint32_t argument, mask, value;
} allowed_if[] = {
	{ SCMP_SYS(open), 1, CHANGES_FILE, O_RDONLY },
	{ SCMP_SYS(openat), 2, CHANGES_FILE, O_RDONLY },
	{ SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD },
	{ SCMP_SYS(prlimit64), 0, UINT32_MAX, 0 /* the caller */ },
	{ SCMP_SYS(prctl), 0, UINT32_MAX, PR_SET_NAME },
	{ SCMP_SYS(prctl), 0, UINT32_MAX, SET_VMA },
	/* The next program gets the same pipes for its output, so their flags must not change. */
	{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFL },
	{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFD },
	{ SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETFD },
	{ SCMP_SYS(ioctl), 1, UINT32_MAX, FIOCLEX },
	{ SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS },
	{ SCMP_SYS(ioctl), 1, UINT32_MAX, TCGETS2 },
};
/* clang-format on */

/* The offset of an argument's low half, on the little-endian architectures that are supported. */
#define ARGUMENT(index) (offsetof(struct seccomp_data, args) + (index) * sizeof(uint64_t))

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define LOAD_NUMBER LOAD(offsetof(struct seccomp_data, nr))

typedef LIST(struct sock_filter) program;

#define APPEND(arena, code, ...)                                    \
	do {                                                        \
		const struct sock_filter added[] = { __VA_ARGS__ }; \
		ARRAY_EACH(instruction, added)                      \
			*LIST_PUSH(arena, code) = *instruction;     \
	} while (0)

/* Appends code that allows a call if `test` holds between the masked argument and the value. */
static void allow_if(struct arena *arena, program *code, const struct condition *rule,
		     uint16_t test)
{
	if (rule->call >= 0)
		APPEND(arena, code, SKIP_UNLESS(BPF_JEQ, rule->call, 5),
		       LOAD(ARGUMENT(rule->argument)),
		       BPF_STMT(BPF_ALU | BPF_AND | BPF_K, rule->mask),
		       SKIP_UNLESS(test, rule->value, 1), RETURN(SECCOMP_RET_ALLOW), LOAD_NUMBER);
}

struct filter traceless_filter(struct arena *arena, pid_t last_pid)
{
	program code = { 0 };

	APPEND(arena, &code, LOAD(offsetof(struct seccomp_data, arch)),
	       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 1, 0),
	       RETURN(SECCOMP_RET_KILL_PROCESS), LOAD_NUMBER);
	ARRAY_EACH(call, allowed)
		if (*call >= 0)
			APPEND(arena, &code, SKIP_UNLESS(BPF_JEQ, *call, 1),
			       RETURN(SECCOMP_RET_ALLOW));
	ARRAY_EACH(rule, allowed_if)
		allow_if(arena, &code, rule, BPF_JEQ);
	allow_if(arena, &code, &(struct condition){ SCMP_SYS(tgkill), 0, UINT32_MAX, last_pid },
		 BPF_JGT);

	/* A filter cannot read the flags of clone3().  On ENOSYS, libc calls clone() instead. */
	APPEND(arena, &code, SKIP_UNLESS(BPF_JEQ, SCMP_SYS(clone3), 1),
	       RETURN(SECCOMP_RET_ERRNO | ENOSYS), RETURN(SECCOMP_RET_KILL_PROCESS));
	return (struct filter){ code.items, (uint16_t)code.count };
}
