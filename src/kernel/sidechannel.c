#include "kernel/sidechannel.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "base/file.h"

enum { SET_MEMORY_MERGE = 67 }; /* PR_SET_MEMORY_MERGE, from Linux 6.4 */
enum { ONE_THREAD = 0 };        /* PR_SCHED_CORE_SCOPE_THREAD */

static const int speculations[] = {
	PR_SPEC_STORE_BYPASS,
#ifdef __x86_64__
	PR_SPEC_INDIRECT_BRANCH,
#endif
};

bool sidechannel_smt_is_active(void)
{
	char active[4];

	if (file_read_small(AT_FDCWD, "/sys/devices/system/cpu/smt/active", active, sizeof active) <
	    0)
		return error_is_shortage(errno);
	return active[0] == '1';
}

bool sidechannel_has_core_scheduling(void)
{
	uint64_t cookie;
	return prctl(PR_SCHED_CORE, PR_SCHED_CORE_GET, 0, ONE_THREAD, &cookie) == 0;
}

int sidechannel_schedule_cores(pid_t partner, struct error *err)
{
	if (!sidechannel_smt_is_active() ||
	    prctl(PR_SCHED_CORE, partner ? PR_SCHED_CORE_SHARE_FROM : PR_SCHED_CORE_CREATE, partner,
		  ONE_THREAD, 0) == 0)
		return 0;
	error_sys(err, "use core scheduling");
	return error_add(err, "use a kernel with CONFIG_SCHED_CORE, or boot with nosmt");
}

int sidechannel_separate_cores(pid_t pid, struct error *err)
{
	if (sidechannel_smt_is_active() &&
	    prctl(PR_SCHED_CORE, PR_SCHED_CORE_CREATE, pid, ONE_THREAD, 0) < 0)
		return error_sys(err, "use core scheduling");
	return 0;
}

/* Returns whether the CPU lacks the flaw, or the kernel mitigates it for every process. */
static bool is_already_safe(int state)
{
	return state >= 0 && !(state & (PR_SPEC_ENABLE | PR_SPEC_PRCTL));
}

bool sidechannel_can_limit_speculation(void)
{
	ARRAY_EACH(kind, speculations) {
		int state = prctl(PR_GET_SPECULATION_CTRL, *kind, 0, 0, 0);

		bool per_process = state >= 0 && state & PR_SPEC_PRCTL;
		if (!is_already_safe(state) && !per_process)
			return false;
	}
	return true;
}

int sidechannel_limit_speculation(struct error *err)
{
	ARRAY_EACH(kind, speculations) {
		if (is_already_safe(prctl(PR_GET_SPECULATION_CTRL, *kind, 0, 0, 0)) ||
		    prctl(PR_SET_SPECULATION_CTRL, *kind, PR_SPEC_FORCE_DISABLE, 0, 0) == 0)
			continue;
		error_sys(err, "turn speculation off");
		return error_add(err, SIDECHANNEL_SPECULATION_FIX);
	}
	return 0;
}

void sidechannel_disable_ksm(void)
{
	prctl(SET_MEMORY_MERGE, 0, 0, 0, 0); /* fails only if the kernel lacks the feature */
}
