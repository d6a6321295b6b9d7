/* Creates the container's user namespace, with quotas that are apart from the host's. */
#include <limits.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/process.h"
#include "kernel/procfs.h"
#include "launch/internal.h"

/* Each quota's file for the caller's user namespace, and for the initial one. */
static const struct {
	const char *own, *initial;
} inotify_quotas[] = {
	{ "sys/user/max_inotify_instances", "sys/fs/inotify/max_user_instances" },
	{ "sys/user/max_inotify_watches", "sys/fs/inotify/max_user_watches" },
};

/* Returns the number in a file below /proc, or INT_MAX if this kernel lacks the file. */
static int read_quota(const struct child *c, const char *path, struct error *err)
{
	char text[32];

	if (file_read_small(c->proc_fd, path, text, sizeof text) < 0)
		return errno == ENOENT ? INT_MAX : error_sys(err, "read /proc/%s", path);
	return (int)MIN(strtoul(text, NULL, 10), INT_MAX);
}

/* Creates the user namespace, and gives it a quarter of each of the caller's inotify quotas. */
static int unshare_with_inotify_quotas(const struct child *c, struct error *err)
{
	int quotas[COUNT_OF(inotify_quotas)];

	for (size_t i = 0; i < COUNT_OF(quotas); i++) {
		int own = read_quota(c, inotify_quotas[i].own, err);
		int initial = own < 0 ? own : read_quota(c, inotify_quotas[i].initial, err);

		TRY(quotas[i] = MIN(own, initial));
	}
	TRY(namespace_unshare(CLONE_NEWUSER, err));
	for (size_t i = 0; i < COUNT_OF(quotas); i++)
		if (quotas[i] != INT_MAX &&
		    procfs_write(c->proc_fd, inotify_quotas[i].own,
				 arena_printf(c->arena, "%d", howmany(quotas[i], 4)), err) < 0)
			return error_wrap(err, "limit inotify");
	return 0;
}

/*
 * Sets the effective uid, which a new user namespace takes as its owner.  CAP_SYS_ADMIN is raised
 * again, because some hosts refuse or confine a user namespace that is created without it.
 */
static int become_owner(uid_t owner, struct error *err)
{
	if (seteuid(owner) < 0)
		return error_sys(err, "become user %u, to own the user namespace", owner);
	return creds_set_caps(&(struct creds){ 0 }, CAP_BIT(CAP_SYS_ADMIN), err);
}

int userns_create(const struct child *c, struct error *err)
{
	if (c->plan->userns_owner)
		TRY(become_owner(c->plan->userns_owner, err));
	return c->plan->limit_inotify ? unshare_with_inotify_quotas(c, err) :
					namespace_unshare(CLONE_NEWUSER, err);
}

static bool raises_hard_limit(const struct plan_process *process)
{
	struct rlimit now;

	LIST_EACH(limit, process->rlimits)
		if (getrlimit(limit->resource, &now) < 0 || limit->value.rlim_max > now.rlim_max)
			return true;
	return false;
}

bool userns_at_fork(const struct plan *plan)
{
	const struct plan_process *process = &plan->process;

	/* A bundle's root, unlike a scratch root's mount point, may be another user's directory. */
	return plan->userns_owner && plan->created & CLONE_NEWPID && !plan->joined && !plan->nest &&
	       plan->rootfs.scratch && !process->oom_score_adj && !process->io_class &&
	       !raises_hard_limit(process) && getuid() == 0;
}

pid_t userns_fork(const struct plan *plan, int cgroup_fd, int *pidfd, struct error *err)
{
	struct creds_saved saved;

	pid_t pid = creds_act_as(plan->userns_owner, &saved, err);
	if (pid == 0)
		pid = process_fork(CLONE_NEWUSER | CLONE_NEWPID, cgroup_fd, pidfd, err);
	if (pid != 0)
		TRY(creds_restore(&saved, err));
	return pid == -ENOSPC ? error_add(err, "raise the user.max_*_namespaces sysctls") : pid;
}
