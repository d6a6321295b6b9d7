/* Settings of the process that /proc does not show plainly. */
#include <sched.h>
#include <sys/personality.h>
#include <sys/resource.h>

#include "probe.h"

enum { IOPRIO_OF_PROCESS = 1, IOPRIO_CLASS_SHIFT = 13, KEYRING_ID = 0, SESSION_KEYRING = -3 };

int job_tuning(char **args)
{
	long io = syscall(SYS_ioprio_get, IOPRIO_OF_PROCESS, 0);
	int memory_policy = -1;

	(void)args;
	syscall(SYS_get_mempolicy, &memory_policy, NULL, 0, NULL, 0);
	printf("policy=%d nice=%d io=%ld/%ld personality=%x memory=%d keyring=%ld\n",
	       sched_getscheduler(0), getpriority(PRIO_PROCESS, 0), io >> IOPRIO_CLASS_SHIFT,
	       io & 7, (unsigned)personality(0xffffffff), memory_policy,
	       syscall(SYS_keyctl, KEYRING_ID, SESSION_KEYRING, 0));
	return 0;
}
