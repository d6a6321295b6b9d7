#include "kernel/tuning.h"

#include <linux/keyctl.h>
#include <linux/mempolicy.h>
#include <linux/securebits.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/process.h"

enum { IOPRIO_PROCESS = 1, IOPRIO_SHIFT = 13, IOPRIO_REALTIME = 1 };
enum { DEFAULT_TIMER_SLACK_NS = 50000 };

int tuning_raise_hard_limit(const struct tuning_rlimit *limit, struct error *err)
{
	struct rlimit now;

	if (getrlimit(limit->resource, &now) < 0)
		return error_sys(err, "read %s", limit->name);
	if (limit->value.rlim_max <= now.rlim_max)
		return 0;
	if (setrlimit(limit->resource, &(struct rlimit){ now.rlim_cur, limit->value.rlim_max }) ==
	    0)
		return 0;
	error_sys(err, "raise the hard limit of %s to %ju", limit->name,
		  (uintmax_t)limit->value.rlim_max);
	return error_add(err, "ask for at most %ju, which the runtime itself has",
			 (uintmax_t)now.rlim_max);
}

int tuning_set_rlimit(const struct tuning_rlimit *limit, struct error *err)
{
	if (setrlimit(limit->resource, &limit->value) < 0)
		return error_sys(err, "set %s", limit->name);
	return 0;
}

int tuning_set_scheduler(const struct tuning_scheduler *scheduler, struct error *err)
{
	if (syscall(SYS_sched_setattr, 0, scheduler, 0) < 0)
		return error_sys(err, "apply process.scheduler");
	return 0;
}

int tuning_set_io_priority(int io_class, int level, struct error *err)
{
	if (syscall(SYS_ioprio_set, IOPRIO_PROCESS, 0, io_class << IOPRIO_SHIFT | level) < 0)
		return error_sys(err, "apply process.ioPriority");
	return 0;
}

int tuning_set_affinity(const cpu_set_t *cpus, struct error *err)
{
	if (sched_setaffinity(0, sizeof *cpus, cpus) < 0)
		return error_sys(err, "apply process.execCPUAffinity");
	return 0;
}

int tuning_set_memory_policy(const struct tuning_memory_policy *policy, struct error *err)
{
	/* set_mempolicy() reads one bit fewer than its `maxnode` argument. */
	if (syscall(SYS_set_mempolicy, policy->mode, &policy->nodes, CPU_SETSIZE + 1) < 0)
		return error_sys(err, "apply linux.memoryPolicy");
	return 0;
}

int tuning_new_keyring(struct error *err)
{
	if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) >= 0 || errno == ENOSYS)
		return 0;
	error_sys(err, "make a session keyring");
	return error_add(err, "raise kernel.keys.maxkeys, or pass --no-new-keyring");
}

/*
 * Fails if `result` is an error, except for ENOSYS from a kernel without the feature, and EPERM
 * from a seccomp filter around the runtime.
 */
static int check_reset(long result, const char *setting, struct error *err)
{
	if (result >= 0 || errno == ENOSYS || errno == EPERM)
		return 0;
	return error_sys(err, "reset the inherited %s", setting);
}

int tuning_reset_affinity(struct error *err)
{
	cpu_set_t all_cpus[PROCESS_CPU_SETS];

	/* The kernel narrows this mask to the cpuset, now and whenever the cpuset changes. */
	memset(all_cpus, 0xff, sizeof all_cpus);
	return check_reset(sched_setaffinity(0, sizeof all_cpus, all_cpus), "CPU affinity", err);
}

int tuning_reset_inherited(struct error *err)
{
	TRY(check_reset(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0), "memory policy", err));
	TRY(check_reset(syscall(SYS_personality, PER_LINUX), "personality", err));
	TRY(check_reset(prctl(PR_SET_TIMERSLACK, DEFAULT_TIMER_SLACK_NS, 0, 0, 0), "timer slack",
			err));
	TRY(check_reset(prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0), "huge page flag", err));

	/* With this bit, a workload keeps its capabilities after setuid().  The others restrict. */
	int bits = prctl(PR_GET_SECUREBITS, 0, 0, 0, 0);
	if (bits > 0 && bits & SECBIT_NO_SETUID_FIXUP)
		bits = prctl(PR_SET_SECUREBITS, bits & ~SECBIT_NO_SETUID_FIXUP, 0, 0, 0);
	return check_reset(bits, "securebits", err);
}

static int drop_cpu_priority(void)
{
	int policy = sched_getscheduler(0);
	bool realtime = policy == SCHED_FIFO || policy == SCHED_RR;

	/* SCHED_DEADLINE and SCHED_RESET_ON_FORK do not survive the fork that made this process. */
	if (policy < 0 ||
	    (realtime && sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }) < 0))
		return -1;

	/* getpriority() also returns -1 on failure, in which case nice 0 is the safe choice. */
	return getpriority(PRIO_PROCESS, 0) < 0 ? setpriority(PRIO_PROCESS, 0, 0) : 0;
}

int tuning_drop_priority(struct error *err)
{
	static const struct rlimit zero = { 0, 0 };
	long io = syscall(SYS_ioprio_get, IOPRIO_PROCESS, 0);

	if ((io < 0 && errno != ENOSYS) ||
	    (io >> IOPRIO_SHIFT == IOPRIO_REALTIME &&
	     syscall(SYS_ioprio_set, IOPRIO_PROCESS, 0, 0) < 0) ||
	    drop_cpu_priority() < 0 || setrlimit(RLIMIT_RTPRIO, &zero) < 0 ||
	    setrlimit(RLIMIT_NICE, &zero) < 0)
		return error_sys(err, "give up the caller's priority");
	return 0;
}
