#include "seccomp/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/sockios.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/arena.h"

enum { NOBODY = 65534 };

/*
 * Switches from root to the first of two users that is mapped.  Two failures are expected when
 * "root" is an ordinary user in a user namespace, as under rootless Podman: setgroups() may be
 * denied there (EPERM), and both users may be unmapped (EINVAL).
 */
static int leave_root(pid_t leader, struct error *err)
{
	const uid_t ids[] = { CONFINE_FIRST_ID + (uid_t)leader, NOBODY };

	if (setgroups(0, NULL) < 0 && errno != EPERM)
		return error_sys(err, "drop the supplementary groups");
	ARRAY_EACH(id, ids) {
		if (setresgid(*id, *id, *id) == 0 && setresuid(*id, *id, *id) == 0)
			break;
		if (errno != EINVAL)
			return error_sys(err, "become user %u", *id);
	}
	return 0;
}

static int drop_privileges(pid_t leader, struct error *err)
{
	if (geteuid() == 0)
		TRY(leave_root(leader, err));

	cap_t none = cap_init();
	int result = cap_set_proc(none);
	cap_free(none);
	if (result < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || chdir("/") < 0)
		return error_sys(err, "give up privilege");
	return 0;
}

/* Loads and frees `filter`.  `result` is that of building it: 0, or a negative errno. */
static int load_filter(scmp_filter_ctx filter, int result, struct error *err)
{
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_sys(err, "load a seccomp filter") : 0;
}

int confine_apart(pid_t leader, struct error *err)
{
	/* abort() signals its own process, so that stays possible. */
	const struct scmp_arg_cmp other_pid = SCMP_A0(SCMP_CMP_NE, (scmp_datum_t)getpid());
	const struct scmp_arg_cmp any_pid = SCMP_A0(SCMP_CMP_NE, 0);
	const struct {
		int call;
		struct scmp_arg_cmp condition; /* all zeros if the call is always refused */
	} refused[] = {
		{ SCMP_SYS(kill), other_pid },
		{ SCMP_SYS(tgkill), other_pid },
		{ SCMP_SYS(tkill) },
		{ SCMP_SYS(rt_sigqueueinfo) },
		{ SCMP_SYS(rt_tgsigqueueinfo) },
		{ SCMP_SYS(pidfd_send_signal) },
		/* These choose the process that gets SIGIO. */
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, F_SETOWN) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, F_SETOWN_EX) },
		{ SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, FIOSETOWN) },
		{ SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, SIOCSPGRP) },
		{ SCMP_SYS(ptrace) },
		{ SCMP_SYS(process_vm_readv) },
		{ SCMP_SYS(process_vm_writev) },
		{ SCMP_SYS(pidfd_getfd) },
		{ SCMP_SYS(prlimit64), any_pid },
		{ SCMP_SYS(setpriority) },
		{ SCMP_SYS(sched_setaffinity) },
		{ SCMP_SYS(sched_setattr) },
		{ SCMP_SYS(sched_setscheduler) },
	};

	TRY(drop_privileges(leader, err));

	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int result = filter ? 0 : -ENOMEM;
	for (size_t i = 0; result == 0 && i < COUNT_OF(refused); i++)
		result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), refused[i].call,
						refused[i].condition.op ? 1 : 0,
						&refused[i].condition);
	return load_filter(filter, result, err);
}

int confine_to_calls(pid_t leader, const int *calls, size_t count, struct error *err)
{
	TRY(drop_privileges(leader, err));
	/* A change of user clears this setting, so it comes afterwards. */
	if (leader != getpid() && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_sys(err, "arrange to end with the parent process");

	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? 0 : -ENOMEM;
	for (size_t i = 0; result == 0 && i < count; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	return load_filter(filter, result, err);
}
