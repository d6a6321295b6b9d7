#include "kernel/process.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/poll.h"

#ifndef SYS_process_mrelease
#define SYS_process_mrelease 448
#endif

enum { WAIT_PIDFD = 3 }; /* P_PIDFD, which older versions of glibc lack */
enum { HAND_OVER_GAP_BYTES = 32 << 10 };
enum { EXIT_TIMEOUT_MS = 10000, CALL_STACK_BYTES = 64 << 10 };
enum { STAT_START_TIME = 22, STAT_EXIT_CODE = 52 }; /* fields of /proc/PID/stat */

/* The kernel's struct pidfd_info, PIDFD_GET_INFO and PIDFD_INFO_EXIT, from Linux 6.15. */
struct pidfd_facts {
	uint64_t mask, cgroup_id;
	uint32_t ids[11];
	int32_t exit_code;
};

#define GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define FACT_EXIT (1U << 3)

pid_t process_fork(uint64_t flags, int cgroup_fd, int *pidfd, struct error *err)
{
	struct clone_args args = {
		.flags = flags | (cgroup_fd >= 0 ? CLONE_INTO_CGROUP : 0) |
			 (pidfd ? CLONE_PIDFD : 0),
		.pidfd = (uintptr_t)pidfd,
		/* clone3() refuses an exit signal together with CLONE_PARENT. */
		.exit_signal = flags & CLONE_PARENT ? 0 : SIGCHLD,
		.cgroup = cgroup_fd >= 0 ? (uint64_t)cgroup_fd : 0,
	};
	long pid = syscall(SYS_clone3, &args, sizeof args);

	return pid < 0 ? error_sys(err, "start a process") : (pid_t)pid;
}

pid_t process_hand_over(int (*function)(void *context), void *context, int *pidfd,
			struct error *err)
{
	/* Further down the caller's own stack, which grows on demand and has a guard gap. */
	char *stack = (char *)__builtin_frame_address(0) - HAND_OVER_GAP_BYTES;
	pid_t pid = clone(function, stack, CLONE_VM | CLONE_PARENT | (pidfd ? CLONE_PIDFD : 0),
			  context, pidfd);

	return pid < 0 ? error_sys(err, "start a process") : pid;
}

int process_call(int (*function)(void *context), void *context)
{
	AUTO_FREE char *stack = malloc(CALL_STACK_BYTES);
	int status = 0;

	pid_t pid = stack ? clone(function, stack + CALL_STACK_BYTES,
				  CLONE_VM | CLONE_VFORK | SIGCHLD, context) :
			    -1;
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return -1;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : ECHILD;
	return errno ? -1 : 0;
}

bool process_was_killed(int pidfd)
{
	siginfo_t info = { 0 };

	/*
	 * process_mrelease() gives EINVAL unless the process is exiting or has a fatal signal
	 * pending, so a healthy child costs this one call.  Any other is about to become a zombie.
	 */
	if (syscall(SYS_process_mrelease, pidfd, 0) < 0 && errno != ESRCH && errno != EAGAIN)
		return false;
	if (process_wait_until(pidfd, clock_now_ms() + EXIT_TIMEOUT_MS))
		waitid((idtype_t)WAIT_PIDFD, (id_t)pidfd, &info, WEXITED | WNOWAIT);
	return info.si_code == CLD_KILLED && info.si_status == SIGKILL;
}

int process_open(pid_t pid, struct error *err)
{
	long pidfd = syscall(SYS_pidfd_open, pid, 0);
	return pidfd < 0 ? error_sys(err, "open process %d", pid) : (int)pidfd;
}

int process_read_stat(pid_t pid, uint64_t fields[static PROCESS_STAT_FIELDS], struct error *err)
{
	char path[32] = "/proc/self/stat", line[2048];

	if (pid)
		snprintf(path, sizeof path, "/proc/%d/stat", pid);
	if (file_read_small(AT_FDCWD, path, line, sizeof line) < 0)
		return error_sys(err, "read %s", path);

	/* The name, field 2, can hold anything but ends at the last parenthesis. */
	const char *at = strrchr(line, ')');
	for (int field = 3; field < PROCESS_STAT_FIELDS; field++) {
		if (!at || !(at = strchr(at + 1, ' ')))
			return error_set(err, EIO, "%s has no field %d", path, field);
		fields[field] = strtoull(at, NULL, 10);
	}
	return 0;
}

static int read_stat(pid_t pid, int wanted, uint64_t *value, struct error *err)
{
	uint64_t fields[PROCESS_STAT_FIELDS] = { 0 };

	TRY(process_read_stat(pid, fields, err));
	*value = fields[wanted];
	return 0;
}

int process_start_time(pid_t pid, uint64_t *ticks, struct error *err)
{
	return read_stat(pid, STAT_START_TIME, ticks, err);
}

void process_reap_by(int pidfd, int64_t deadline_ms)
{
	struct error ignored;

	if (!process_wait_until(pidfd, deadline_ms))
		process_signal(pidfd, SIGKILL, &ignored);
	process_wait(pidfd, &ignored);
}

int process_peek_status(pid_t pid, int pidfd)
{
	struct pidfd_facts facts = { .mask = FACT_EXIT };
	struct error ignored;
	uint64_t status = 0;

	/* If the pidfd still takes a signal after the read, the pid had not been reused. */
	if (read_stat(pid, STAT_EXIT_CODE, &status, &ignored) == 0 &&
	    process_signal(pidfd, 0, &ignored) == 0)
		return (int)status;
	if (ioctl(pidfd, GET_FACTS, &facts) == 0 && facts.mask & FACT_EXIT)
		return facts.exit_code;
	return -1;
}

int process_find(pid_t pid, uint64_t start_time, struct error *err)
{
	AUTO_FD int pidfd = process_open(pid, err);
	/* EINVAL and ENOENT: the number now belongs to a thread. */
	if (pidfd < 0 && pidfd != -ESRCH && pidfd != -EINVAL && pidfd != -ENOENT)
		return pidfd;

	uint64_t actual = 0;
	int result = pidfd < 0 ? -ESRCH : process_start_time(pid, &actual, err);
	if (result < 0 && result != -ESRCH && result != -ENOENT)
		return result;
	/* The process is gone, or its pid was reused, or it has ended and is not yet reaped. */
	if (result < 0 || actual != start_time || process_wait_until(pidfd, clock_now_ms()))
		return error_set(err, ESRCH, "no such process");
	return fd_take(&pidfd);
}

static void continue_stopped_children(int signal)
{
	int saved = errno;

	(void)signal;
	for (siginfo_t info = { 0 };
	     waitid(P_ALL, 0, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid; info.si_pid = 0)
		kill(info.si_pid, SIGCONT);
	errno = saved;
}

void process_continue_children(struct sigaction *before)
{
	struct sigaction resume = { .sa_handler = continue_stopped_children,
				    .sa_flags = SA_RESTART };

	sigaction(SIGCHLD, &resume, before);
}

pid_t process_inner_pid(int pidfd)
{
	char path[48], info[1024];
	long pid = 0;

	/* The line "NSpid:" has the pid in each namespace, the innermost last. */
	snprintf(path, sizeof path, "/proc/self/fdinfo/%d", pidfd);
	file_read_small(AT_FDCWD, path, info, sizeof info);
	char *at = strstr(info, "NSpid:");
	for (at = at ? at + strlen("NSpid:") : NULL; at && *at == '\t';)
		pid = strtol(at + 1, &at, 10);
	return pid < 0 ? 0 : (pid_t)pid;
}

int process_signal(int pidfd, int signal, struct error *err)
{
	if (syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) < 0)
		return error_sys(err, "send signal %d", signal);
	return 0;
}

bool process_wait_until(int pidfd, int64_t deadline_ms)
{
	return poll_readable(pidfd, deadline_ms);
}

int process_wait(int pidfd, struct error *err)
{
	siginfo_t info = { 0 };

	if (TEMP_FAILURE_RETRY(waitid((idtype_t)WAIT_PIDFD, (id_t)pidfd, &info, WEXITED)) < 0)
		return error_sys(err, "wait for a process");
	/* For a process that a signal killed, the wait() status is the signal's number. */
	return info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
}

int process_shell_status(int status)
{
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int process_reap(int pidfd, struct error *err)
{
	int status = process_wait(pidfd, err);
	return status < 0 ? status : process_shell_status(status);
}

void process_reset_signals(void)
{
	/*
	 * Use raw system calls: libc skips the signals that it reserves.  All zeros are both a
	 * sigaction with SIG_DFL and an empty signal set.  NSIG / 8 is the size in bytes of the
	 * kernel's signal set.
	 */
	static const uint64_t zeros[8];

	for (int signal = 1; signal < NSIG; signal++)
		syscall(SYS_rt_sigaction, signal, zeros, NULL, NSIG / 8);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeros, NULL, NSIG / 8);
}

size_t process_count_cpus(void)
{
	cpu_set_t cpus[PROCESS_CPU_SETS];

	if (sched_getaffinity(0, sizeof cpus, cpus) < 0)
		return 1;
	return (size_t)CPU_COUNT_S(sizeof cpus, cpus);
}
