#include "kernel/tuning.h"

#include <linux/keyctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { IOPRIO_PROCESS = 1, IOPRIO_SHIFT = 13 };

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
