#include "cmd/sbx-egress/confine.h"

#include <grp.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/arena.h"
#include "kernel/fds.h"

enum { NOBODY = 65534 };

/*
 * Switches from root to nobody.  Two failures are expected when "root" is an ordinary user in a
 * user namespace, as under rootless Podman, and that user then keeps its ids: setgroups() may be
 * denied there (EPERM), and nobody may be unmapped (EINVAL).
 */
static int become_nobody(struct error *err)
{
	if (setgroups(0, NULL) < 0 && errno != EPERM)
		return error_sys(err, "become user %d", NOBODY);
	if (setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0)
		return 0;
	return errno == EINVAL ? 0 : error_sys(err, "become user %d", NOBODY);
}

int confine_as_nobody(struct error *err)
{
	if (geteuid() == 0)
		TRY(become_nobody(err));

	cap_t none = cap_init();
	int result = cap_set_proc(none);
	cap_free(none);
	if (result < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || chdir("/") < 0)
		return error_sys(err, "give up privilege");
	return 0;
}

int confine_parser(int fd, struct error *err)
{
	/* The calls after madvise are ones that the C library and OpenSSL make internally. */
	static const int calls[] = {
		SCMP_SYS(read),      SCMP_SYS(write),         SCMP_SYS(brk),
		SCMP_SYS(mmap),      SCMP_SYS(munmap),        SCMP_SYS(mremap),
		SCMP_SYS(madvise),   SCMP_SYS(futex),         SCMP_SYS(getpid),
		SCMP_SYS(getrandom), SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
	};

	TRY(fds_close_from(0, &fd, 1, err));
	TRY(confine_as_nobody(err));

	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? 0 : -ENOMEM;
	for (size_t i = 0; result == 0 && i < COUNT_OF(calls); i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_sys(err, "confine the parser") : 0;
}
