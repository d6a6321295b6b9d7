/*
 * Refused system calls.  The filter has decided already, and all that we add is the count: no
 * answer lets a call through, and without us each of them fails with ENOSYS.
 */
#include <sys/ioctl.h>

#include "monitor/watch.h"
#include "seccomp/notify.h"

void denial_answer(struct watch *w, int listener_fd)
{
	struct seccomp_notif call = { 0 };

	if (ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return; /* a signal took the caller away */

	int code = (int)(filter_run(w->m->filter, &call.data) & SECCOMP_RET_DATA);
	struct seccomp_notif_resp answer = { .id = call.id, .error = -(code ?: EPERM) };
	result_count_denial(w->result, call.data.arch, call.data.nr);
	ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
