#include "kernel/lsm.h"

#include <fcntl.h>
#include <selinux/selinux.h>

#include "base/file.h"
#include "kernel/procfs.h"

bool lsm_apparmor_enabled(void)
{
	char answer[4];

	/* If a lack of resources hides the answer, assume yes: failing is safer than unconfined. */
	if (file_read_small(AT_FDCWD, "/sys/module/apparmor/parameters/enabled", answer,
			    sizeof answer) < 0)
		return error_is_shortage(errno);
	return answer[0] == 'Y';
}

bool lsm_selinux_enabled(void)
{
	return is_selinux_enabled() > 0;
}

static int check_context(const char *field, const char *context, struct error *err)
{
	if (!context)
		return 0;
	if (!lsm_selinux_enabled())
		return error_set(
			err, ENOTSUP,
			"%s is \"%s\", but SELinux is not enabled on this host; enable it, "
			"or remove the label",
			field, context);
	if (security_check_context_raw(context) < 0)
		return error_set(err, EINVAL, "%s: the SELinux policy has no context \"%s\"", field,
				 context);
	return 0;
}

int lsm_check(const struct lsm_labels *labels, struct error *err)
{
	if (labels->apparmor && !lsm_apparmor_enabled())
		return error_set(
			err, ENOTSUP,
			"process.apparmorProfile is \"%s\", but AppArmor is not enabled on "
			"this host; enable it, or remove the label",
			labels->apparmor);
	TRY(check_context("process.selinuxLabel", labels->selinux, err));
	return check_context("linux.mountLabel", labels->selinux_mount, err);
}

/*
 * The labels are written through proc_fd.  libselinux's setters open the path /proc, which a
 * container's mounts can cover.
 */

int lsm_label_keys(int proc_fd, const struct lsm_labels *labels, struct error *err)
{
	if (!labels->selinux)
		return 0;
	return procfs_write(proc_fd, "thread-self/attr/keycreate", labels->selinux, err);
}

int lsm_label_exec(int proc_fd, const struct lsm_labels *labels, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (labels->apparmor &&
	    procfs_write(proc_fd, "thread-self/attr/apparmor/exec",
			 arena_printf(&arena, "exec %s", labels->apparmor), err) < 0)
		return error_set(err, EACCES,
				 "the kernel refuses the AppArmor profile \"%s\"; load it with "
				 "apparmor_parser",
				 labels->apparmor);
	if (labels->selinux)
		TRY(procfs_write(proc_fd, "thread-self/attr/exec", labels->selinux, err));
	return 0;
}
