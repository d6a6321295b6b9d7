/*
 * Creates a sandbox's user and pid namespaces inside those of an outer sandbox: see struct
 * plan_nest.
 *
 * The outer workload can see the launched processes, and has every capability in their new user
 * namespace.  So they never become dumpable, not even for the id maps and the clock offsets.
 */
#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/inroot.h"
#include "kernel/process.h"
#include "launch/internal.h"

pid_t nest_fork(struct launch *launch, int cgroup_fd, struct error *err)
{
	AUTO_FD int own_fd = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);

	if (own_fd < 0 || setns(launch->plan->nest->pidfd, CLONE_NEWPID) < 0)
		return error_sys(err, "join the outer sandbox's pid namespace");
	pid_t pid = process_fork(0, cgroup_fd, &launch->pidfd, err);
	/* The monitor is forked next, and must not be in that namespace. */
	if (pid != 0 && setns(own_fd, CLONE_NEWPID) < 0)
		return error_sys(err, "leave the outer sandbox's pid namespace");
	return pid;
}

/*
 * Only a process in the parent user namespace may write id maps.  This one keeps the host's root as
 * its user, who owns the files of a non-dumpable process.
 */
static int write_maps_from_outer(void *context)
{
	const struct launch *launch = context;
	const struct plan *plan = launch->plan;

	AUTO_FD int dir_fd =
		openat(launch->proc_fd, arena_printf(launch->arena, "%d", launch->pid), O_PATH);
	if (dir_fd < 0 || setns(plan->nest->pidfd, CLONE_NEWUSER) < 0 ||
	    file_write_small(dir_fd, "uid_map", plan->map.uids) < 0 ||
	    file_write_small(dir_fd, "gid_map", plan->map.gids) < 0)
		return errno;
	return 0;
}

int nest_write_maps(struct launch *launch, struct error *err)
{
	if (process_call(write_maps_from_outer, launch) < 0)
		return error_sys(err, "write the id maps of a nested sandbox");
	return 0;
}

/* A mount can be copied only from within its mount namespace. */
int nest_copy_borrowed(struct child *c, struct error *err)
{
	if (!c->plan->rootfs.borrowed.count)
		return 0;

	AUTO_FD int own_fd = openat(c->proc_fd, "self/ns/mnt", O_RDONLY | O_CLOEXEC);
	if (own_fd < 0 || setns(c->plan->nest->pidfd, CLONE_NEWNS) < 0)
		return error_sys(err, "join the outer sandbox's mount namespace");
	LIST_EACH(path, c->plan->rootfs.borrowed) {
		AUTO_FD int fd = open(*path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0)
			return error_sys(err, "open the outer sandbox's %s", *path);
		TRY(*LIST_PUSH(c->arena, &c->borrowed) =
			    mount_clone(fd, true /* recursive */, err));
	}
	if (setns(own_fd, CLONE_NEWNS) < 0)
		return error_sys(err, "leave the outer sandbox's mount namespace");
	return 0;
}

int nest_attach_borrowed(struct child *c, struct error *err)
{
	for (size_t i = 0; i < c->borrowed.count; i++) {
		AUTO_FD int tree_fd = fd_take(&c->borrowed.items[i]);
		AUTO_FD int target_fd = inroot_make(c->root_fd, c->plan->rootfs.borrowed.items[i],
						    S_IFDIR | 0755, err);

		TRY(target_fd);
		TRY(mount_attach(tree_fd, target_fd, err));
	}
	return 0;
}

int nest_enter_namespaces(struct child *c, struct error *err)
{
	const struct plan *plan = c->plan;
	const char *offsets = plan->time_offsets;

	/* Only the host's root can open this file of a non-dumpable process. */
	AUTO_FD int offsets_fd =
		offsets ? openat(c->proc_fd, "self/timens_offsets", O_WRONLY | O_CLOEXEC) : -1;
	if ((offsets && offsets_fd < 0) || setns(plan->nest->pidfd, CLONE_NEWUSER) < 0)
		return error_sys(err, "join the outer sandbox's user namespace");
	TRY(creds_become_root(err));

	TRY(userns_create(c, err));
	TRY(message_send(CHANNEL(c->first_fd), MESSAGE_NEED_IDMAP, 0, -1 /* no fd */, err));
	TRY(child_wait_for_proceed(c->first_fd, NULL /* passed_fd */, err));
	TRY(creds_become_root(err));

	TRY(namespace_unshare(plan->created & ~(uint32_t)CLONE_NEWUSER, err));
	if (offsets && write(offsets_fd, offsets, strlen(offsets)) < 0)
		return error_sys(err, "set the clocks of a nested sandbox");
	return 0;
}

pid_t nest_find_init(const struct launch *launch, int pidfd, struct error *err)
{
	char text[512];

	file_read_small(launch->proc_fd, arena_printf(launch->arena, "self/fdinfo/%d", pidfd), text,
			sizeof text);
	const char *line = strstr(text, "\nPid:");
	pid_t pid = line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : 0;
	return pid > 0 ? pid : error_set(err, ESRCH, "cannot find the init of a nested sandbox");
}
