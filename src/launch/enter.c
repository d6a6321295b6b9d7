/* Moves the launched process from the runtime's cgroups and namespaces into the container's. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/process.h"
#include "kernel/procfs.h"
#include "kernel/sidechannel.h"
#include "launch/internal.h"

/* A container cannot reach the memory or descriptors of a non-dumpable process (CVE-2016-9962). */
static int set_dumpable(bool dumpable, struct error *err)
{
	if (prctl(PR_SET_DUMPABLE, dumpable, 0, 0, 0) < 0)
		return error_sys(err, "protect the process from its neighbours");
	return 0;
}

int enter_defaults(struct child *c, struct error *err)
{
	const struct plan_process *process = &c->plan->process;

	if (!process->initial_cpus) /* which launch_begin() has applied */
		TRY(tuning_reset_affinity(err));
	TRY(tuning_reset_inherited(err));
	return process->drop_priority ? tuning_drop_priority(err) : 0;
}

int enter_cgroups(struct child *c, struct error *err)
{
	if (c->launch->joins_cgroup &&
	    file_write_small(c->launch->cgroup_fd, "cgroup.procs", "0") < 0)
		return error_sys(err, "join the container's cgroup");
	return cgroup_join_v1(c->launch->cgroup, err);
}

/* These settings need privileges that root of a user namespace lacks. */
int enter_privileged(struct child *c, struct error *err)
{
	const struct plan_process *process = &c->plan->process;

	if (process->oom_score_adj &&
	    procfs_write(c->proc_fd, "self/oom_score_adj", process->oom_score_adj, err) < 0)
		return error_wrap(err, "process.oomScoreAdj");
	LIST_EACH(limit, process->rlimits)
		TRY(tuning_raise_hard_limit(limit, err));
	if (process->io_class)
		TRY(tuning_set_io_priority(process->io_class, process->io_level, err));
	if (process->core_scheduling)
		TRY(sidechannel_schedule_cores(c->launch->init_pid, err));
	if (process->limit_speculation)
		TRY(sidechannel_limit_speculation(err));
	if (process->disable_ksm)
		sidechannel_disable_ksm();
	return set_dumpable(false, err);
}

/*
 * Creates the user namespace, and waits for the runtime to write its id maps.  The maps in /proc
 * are writable only while this process is dumpable, which is safe as no container can see it yet.
 */
static int make_user_namespace(const struct child *c, struct error *err)
{
	if (c->first_fd < 0) /* the fork has created it, and root may write to any process's maps */
		return child_wait_for_proceed(c->channel_fd, NULL /* passed_fd */, err);

	TRY(userns_create(c, err));
	TRY(set_dumpable(true, err));
	TRY(message_send(CHANNEL(c->first_fd), MESSAGE_NEED_IDMAP, 0, -1 /* no fd */, err));
	return child_wait_for_proceed(c->first_fd, NULL /* passed_fd */, err);
}

/* Writes the time namespace's offsets.  Like the id maps, that file needs a dumpable process. */
static int set_clocks(const struct child *c, struct error *err)
{
	TRY(set_dumpable(true, err));
	if (procfs_write(c->proc_fd, "self/timens_offsets", c->plan->time_offsets, err) < 0)
		return error_wrap(err, "linux.timeOffsets");
	return 0;
}

int enter_namespaces(struct child *c, struct error *err)
{
	const struct plan *plan = c->plan;
	/* A launch with a single fork has created the pid namespace in that fork. */
	uint32_t done = CLONE_NEWUSER | (c->first_fd < 0 ? CLONE_NEWPID : 0);
	uint32_t later = rootfs_is_detached(c) ? CLONE_NEWNS : 0; /* see rootfs_attach() */

	if (plan->nest)
		return nest_enter_namespaces(c, err);
	TRY(namespace_join(c->launch->namespaces, plan->joined, err));
	if (plan->created & CLONE_NEWUSER)
		TRY(make_user_namespace(c, err));
	if ((plan->created | plan->joined) & CLONE_NEWUSER)
		TRY(creds_become_root(err));

	/* Create the other namespaces after the user namespace, so that it owns them. */
	TRY(namespace_unshare(plan->created & ~(done | later), err));
	if (plan->time_offsets)
		TRY(set_clocks(c, err));
	return set_dumpable(false, err);
}

/* unshare() creates a time namespace only for children that have memory of their own. */
int enter_time_namespace(struct child *c, struct error *err)
{
	if (!(c->plan->created & CLONE_NEWTIME))
		return 0;

	AUTO_FD int fd = openat(c->proc_fd, "self/ns/time_for_children", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || setns(fd, CLONE_NEWTIME) < 0)
		return error_sys(err, "enter the time namespace");
	return 0;
}

int enter_pid_namespace(struct child *c, int (*remaining_steps)(void *c), struct error *err)
{
	struct child *sibling = arena_copy(c->arena, c, sizeof *c);
	int pidfd = -1;

	pid_t pid = process_hand_over(remaining_steps, sibling, c->plan->nest ? &pidfd : NULL, err);
	if (pid == -EAGAIN)
		return error_add(err, "the container is at its limit of processes");
	TRY(pid);
	_exit(message_send(CHANNEL(c->first_fd), MESSAGE_INIT_PID, pid, pidfd, err) < 0 ? 1 : 0);
}

int enter_session(struct child *c, struct error *err)
{
	fd_drop(&c->first_fd);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (c->launch->program_fds[fd] >= 0 && dup2(c->launch->program_fds[fd], fd) < 0)
			return error_sys(err, "take the streams");
	return setsid() < 0 ? error_sys(err, "start a session") : 0;
}

int enter_mark(struct child *c, struct error *err)
{
	if (!c->plan->marked)
		return 0;
	TRY(namespace_unshare(CLONE_NEWUTS, err));

	AUTO_FD int fd = open("/proc/self/ns/uts", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "open the exec's namespace");
	return child_send_to_runtime(c, MESSAGE_MARK, 0, fd, err);
}

int enter_names_and_sysctls(struct child *c, struct error *err)
{
	const struct plan *plan = c->plan;

	if (plan->hostname && sethostname(plan->hostname, strlen(plan->hostname)) < 0)
		return error_sys(err, "set the hostname");
	if (plan->domainname && setdomainname(plan->domainname, strlen(plan->domainname)) < 0)
		return error_sys(err, "set the domainname");
	LIST_EACH(sysctl, plan->sysctls)
		if (procfs_write(c->proc_fd, sysctl->key, sysctl->value, err) < 0)
			return error_wrap(err, "linux.sysctl");
	return 0;
}
