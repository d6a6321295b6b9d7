/*
 * Starts a writable directory from a layer, which is one directory of a snapshot.
 *
 * The directory becomes an overlay of the layer, or a copy of it.  An overlay can rename a lower
 * directory only with redirect_dir, which takes the host's privileges.  So for a container with its
 * own id range, the runtime makes the overlay.
 */
#include <inttypes.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "kernel/copytree.h"
#include "kernel/namespace.h"
#include "kernel/process.h"
#include "launch/internal.h"

static int set_quota(const struct child *c, uint64_t bytes, uint64_t inodes, struct error *err)
{
	const char *options[] = { arena_printf(c->arena, "size=%" PRIu64, bytes),
				  arena_printf(c->arena, "nr_inodes=%" PRIu64, inodes), NULL };

	return mount_reconfigure(c->root_fd, options, err);
}

int layer_copy(const struct child *c, int place_fd, int number, struct error *err)
{
	struct statfs before, after;

	AUTO_FD int layer_fd = source_get(c, number, err);
	TRY(layer_fd);
	if (fstatfs(place_fd, &before) < 0)
		return error_sys(err, "measure the disk");
	TRY(set_quota(c, UINT64_C(1) << 60, UINT64_C(1) << 40, err));
	if (copytree(layer_fd, place_fd, err) < 0)
		return error_wrap(err, "start from the snapshot");
	if (fstatfs(place_fd, &after) < 0)
		return error_sys(err, "measure the disk");

	/* As much stays free as was before the copy. */
	return set_quota(
		c, (after.f_blocks - after.f_bfree + before.f_bfree) * (uint64_t)after.f_bsize,
		after.f_files - after.f_ffree + before.f_ffree, err);
}

/*
 * Sets the filesystem ids to the owner of the directory "work", and keeps all capabilities.  The
 * overlay creates files with these ids, and the container's tmpfs has none for the host's root.
 */
static int take_owner_of_work(struct error *err)
{
	struct stat st;

	if (stat("work", &st) < 0 || prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0)
		return error_sys(err, "take the container's ids");
	setfsgid(st.st_gid);
	setfsuid(st.st_uid);
	return 0;
}

/* Runs in a child process, because overlayfs takes layers only from its own mount namespace. */
static int make_and_send(const struct launch *launch, const struct plan_mount *layer, int place_fd,
			 struct error *err)
{
	const char *label = launch->plan->process.labels.selinux_mount;
	const char *options[] = {
		/* The layer covers the working directory, so this path ends in the layer. */
		arena_printf(launch->arena, "lowerdir=..%s", layer->destination),
		"upperdir=upper",
		"workdir=work",
		namespace_in_user() ? "userxattr" : "redirect_dir=on",
		"metacopy=off", /* it would hide a failed copy from kernel/copyup.h */
		label ? arena_printf(launch->arena, "context=%s", label) : NULL,
		NULL,
	};

	if (setns(launch->pidfd, CLONE_NEWNS) < 0 || fchdir(place_fd) < 0)
		return error_sys(err, "enter the container's mount namespace");
	TRY(take_owner_of_work(err));
	AUTO_FD int fd =
		mount_new("overlay", "overlay", options, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID, err);
	TRY(fd);
	return message_send(CHANNEL(launch->channel_fd), MESSAGE_PROCEED, 0, fd, err);
}

int layer_supply_overlay(const struct launch *launch, const struct plan_mount *layer, int place_fd,
			 struct error *err)
{
	AUTO_FD int pidfd = -1;
	pid_t pid = process_fork(0, -1, &pidfd, err);

	TRY(pid);
	if (pid == 0) {
		/* The launched process fails with this error, and so reports it to the runtime. */
		if (make_and_send(launch, layer, place_fd, err) < 0)
			message_send_error(CHANNEL(launch->channel_fd), err);
		_exit(0);
	}
	int status = process_reap(pidfd, err);
	return status <= 0 ?
		       status :
		       error_set(err, ECHILD, "making the overlay ended with status %d", status);
}
