#include "kernel/userns.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/lsm.h"
#include "kernel/namespace.h"
#include "kernel/process.h"

/* The exit codes of userns_explain()'s child process. */
enum { OTHER, REFUSED, NO_CAPABILITIES };

static int restriction_error(int how, struct error *err)
{
	error_set(err, EPERM, "this host gives this user %s",
		  how == REFUSED ? "no user namespace" : "user namespaces with no capabilities");
	if (!lsm_apparmor_enabled())
		return error_add(err, "run as root, or allow them in the host's security module");
	return error_add(
		err,
		"run as root, or load the AppArmor profile that allows them to an installed "
		"runtime's hardened `sandbox`, `batch` and `serve`: as root, run `ln -s " PKGDATADIR
		"/sbx-userns /etc/apparmor.d && systemctl reload apparmor`");
}

/* Tests for CAP_SYS_ADMIN by using it.  capget() does not show what a security module denies. */
static bool lacks_capabilities(void)
{
	return unshare(CLONE_NEWUTS) < 0 && errno == EPERM;
}

int userns_enter_usable(struct error *err)
{
	/* EACCES comes from a security module. */
	if (namespace_unshare(CLONE_NEWUSER, err) < 0)
		return err->code == EACCES ? restriction_error(REFUSED, err) : -err->code;
	return lacks_capabilities() ? restriction_error(NO_CAPABILITIES, err) : 0;
}

int userns_own_files(struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct pair files[] = {
		{ "/proc/self/uid_map", arena_printf(&arena, "%u %u 1", geteuid(), geteuid()) },
		{ "/proc/self/setgroups", "deny" },
		{ "/proc/self/gid_map", arena_printf(&arena, "%u %u 1", getegid(), getegid()) },
	};

	if (geteuid() == 0)
		return 0;
	/* Those files belong to root while a process is not dumpable. */
	prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
	TRY(userns_enter_usable(err));
	ARRAY_EACH(file, files)
		if (file_write_small(AT_FDCWD, file->key, file->value) < 0)
			return error_sys(err, "write %s", file->key);
	return 0;
}

int userns_explain(struct error *err)
{
	struct error ignored;
	AUTO_FD int pidfd = -1;

	if (err->code != EPERM && err->code != EACCES)
		return -err->code;
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, &ignored);
	if (pid == 0 && unshare(CLONE_NEWUSER) < 0)
		_exit(errno == EACCES ? REFUSED : OTHER);
	if (pid == 0)
		_exit(lacks_capabilities() ? NO_CAPABILITIES : OTHER);

	int how = pid < 0 ? pid : process_reap(pidfd, &ignored);
	return how == REFUSED || how == NO_CAPABILITIES ? restriction_error(how, err) : -err->code;
}

bool userns_may_be_restricted(void)
{
	char text[16];

	if (file_read_small(AT_FDCWD, "/proc/self/attr/apparmor/current", text, sizeof text) < 0)
		return false;
	/* Any AppArmor profile may restrict them.  With no profile, a sysctl decides. */
	if (!text_equal(text, "unconfined\n"))
		return true;
	if (file_read_small(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
			    text, sizeof text) < 0)
		return errno != ENOENT; /* if the sysctl exists but is unreadable, assume yes */
	return text[0] != '0';
}
