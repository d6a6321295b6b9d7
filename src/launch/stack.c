/*
 * Makes a sandbox's overlays.  Each has a directory on the sandbox's disk, outside the root:
 *
 *     upper/, work/      overlayfs's own
 *     source0/, ...      mounts of the host's directories that have the layers
 *     0, 1, ...          a symbolic link to each layer, the topmost first
 *
 * The links keep "lowerdir=0:1:2" short, since the kernel takes at most 255 bytes in one option.
 *
 * An overlay can rename a lower directory only with redirect_dir, which takes the privileges of the
 * host's root user.  The launched process lacks those once it is in a user namespace, so it can ask
 * the runtime to mount the overlay.  stack_supply() and its two helpers are the runtime's side.
 */
#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/copytree.h"
#include "kernel/namespace.h"
#include "kernel/process.h"
#include "launch/internal.h"

enum { MAX_OPTION_VALUE = 255 };

int stack_begin(struct child *c, struct stack *stack, struct error *err)
{
	*stack = (struct stack){ scratch_new_place(c, 0700, err) };
	return stack->place_fd < 0 ? stack->place_fd : 0;
}

int stack_add_path(const struct child *c, struct stack *stack, const char *path, struct error *err)
{
	if (symlinkat(path, stack->place_fd, arena_printf(c->arena, "%d", stack->layers++)) < 0)
		return error_sys(err, "prepare an overlay");
	return 0;
}

int stack_add_mount(const struct child *c, struct stack *stack, int tree_fd, string_list layers,
		    struct error *err)
{
	const char *name = arena_printf(c->arena, "source%d", stack->layers);

	if (mkdirat(stack->place_fd, name, 0700) < 0)
		return error_sys(err, "prepare an overlay");
	AUTO_FD int target_fd = openat(stack->place_fd, name, O_PATH | O_CLOEXEC);
	if (target_fd < 0)
		return error_sys(err, "prepare an overlay");
	TRY(mount_attach(tree_fd, target_fd, err));
	LIST_EACH(layer, layers)
		TRY(stack_add_path(c, stack, arena_printf(c->arena, "%s/%s", name, *layer), err));
	return layers.count ? 0 : stack_add_path(c, stack, name, err);
}

int stack_add_source(const struct child *c, struct stack *stack, int index, struct error *err)
{
	AUTO_FD int tree_fd = source_get(c, MOUNT_FIRST_LAYER - index /* they count down */, err);
	TRY(tree_fd);
	return stack_add_mount(c, stack, tree_fd, c->plan->rootfs.layer_sources.items[index].layers,
			       err);
}

/* Mounts the overlay whose directory is the working directory. */
static int mount_here(struct arena *arena, const struct plan *plan, int layers, bool in_user_ns,
		      struct error *err)
{
	const char *label = plan->process.labels.selinux_mount;
	/* volatile: the changes are thrown away, so nothing is synced, not even at the unmount. */
	static const char *const common[] = { "upperdir=upper", "workdir=work", "volatile" };
	string_list names = { 0 }, options = { 0 };

	for (int i = 0; i < layers; i++)
		*LIST_PUSH(arena, &names) = arena_printf(arena, "%d", i);
	const char *joined = text_join(arena, names.items, names.count, ":");
	if (strlen(joined) <= MAX_OPTION_VALUE)
		*LIST_PUSH(arena, &options) = arena_printf(arena, "lowerdir=%s", joined);
	else /* needs Linux 6.8 */
		LIST_EACH(name, names)
			*LIST_PUSH(arena, &options) = arena_printf(arena, "lowerdir+=%s", *name);

	ARRAY_EACH(option, common)
		*LIST_PUSH(arena, &options) = *option;
	*LIST_PUSH(arena, &options) = in_user_ns ? "userxattr" : "redirect_dir=on";
	*LIST_PUSH(arena, &options) = "metacopy=off"; /* a save needs whole files in upper/ */
	*LIST_PUSH(arena, &options) = "index=off";
	*LIST_PUSH(arena, &options) = "xino=on"; /* one device number, for `du -x` and the like */
	if (label)
		*LIST_PUSH(arena, &options) = arena_printf(arena, "context=%s", label);
	return mount_new("overlay", "overlay", options.items, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID,
			 err);
}

/*
 * Copies a bind's seed into "upper" in the working directory.  Without its origin, a directory that
 * the host has removed would list its whiteouts.
 */
static int copy_seed(const struct plan_mount *mount, struct error *err)
{
	const struct copytree_options options = { .top_metadata = true,
						  .overlay_marks = true,
						  .overlay_origins = true,
						  .first_id = mount->seed_shift };

	AUTO_FD int upper_fd = open("upper", O_PATH | O_CLOEXEC);
	if (upper_fd < 0)
		return error_sys(err, "prepare an overlay");
	return copytree_with(mount->seed->upper_fd, upper_fd, &options, err);
}

int stack_mount(const struct child *c, const struct stack *stack, const struct stat *like,
		bool by_runtime, struct error *err)
{
	int fd = -1;

	TRY(scratch_prepare_overlay(stack->place_fd, like, err));
	if (by_runtime) {
		int value = stack->seeded ? (int)(c->plan->rootfs.mounts.items - stack->seeded) :
					    stack->layers;

		TRY(child_send_to_runtime(c, MESSAGE_NEED_MOUNT, value, stack->place_fd, err));
		TRY(child_wait_for_proceed(c->channel_fd, &fd, err));
		return fd;
	}
	if (fchdir(stack->place_fd) < 0)
		return error_sys(err, "prepare an overlay");
	if (stack->seeded)
		TRY(copy_seed(stack->seeded, err));
	return mount_here(c->arena, c->plan, stack->layers,
			  (c->plan->created | c->plan->joined) & CLONE_NEWUSER, err);
}

int stack_send_upper(const struct child *c, const struct stack *stack, int slot, struct error *err)
{
	AUTO_FD int fd = openat(stack->place_fd, "upper", O_PATH | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "open an overlay's upper directory");
	return child_send_to_runtime(c, MESSAGE_SCRATCH, slot, fd, err);
}

void stack_close(struct stack *stack)
{
	fd_drop(&stack->place_fd);
}

/*
 * Sets the filesystem ids to the owner of the directory "work", and keeps all capabilities.  The
 * overlay creates files with these ids, and the container's tmpfs cannot store the host's uid 0.
 */
static int take_owner_of_work(struct error *err)
{
	struct stat st;

	if (stat("work", &st) < 0 || prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0)
		return error_sys(err, "take the container's ids");
	return creds_set_fs_ids(st.st_uid, st.st_gid, err);
}

/*
 * Runs in a child process, because overlayfs takes layers only from its own mount namespace.  For a
 * bind with a seed, which has one layer, `layers` is the negated index of its mount.
 */
static int mount_and_send(const struct launch *launch, int place_fd, int layers, struct error *err)
{
	const struct plan_mount *seeded =
		layers > 0 ? NULL : &launch->plan->rootfs.mounts.items[-layers];

	/* In the container's cgroups, the copy counts towards its memory. */
	if (seeded && launch->cgroup_fd >= 0 &&
	    file_write_small(launch->cgroup_fd, "cgroup.procs", "0") < 0)
		return error_sys(err, "join the container's cgroup");
	if (seeded)
		TRY(cgroup_join_v1(launch->cgroup, err));
	if (setns(launch->pidfd, CLONE_NEWNS) < 0 || fchdir(place_fd) < 0)
		return error_sys(err, "enter the container's mount namespace");
	TRY(take_owner_of_work(err));
	if (seeded)
		TRY(copy_seed(seeded, err));
	AUTO_FD int fd = mount_here(launch->arena, launch->plan, seeded ? 1 : layers,
				    namespace_in_user(), err);
	TRY(fd);
	return message_send(CHANNEL(launch->channel_fd), MESSAGE_PROCEED, 0, fd, err);
}

int stack_supply(const struct launch *launch, int place_fd, int layers, struct error *err)
{
	AUTO_FD int pidfd = -1;
	pid_t pid = process_fork(0, -1, &pidfd, err);

	TRY(pid);
	if (pid == 0) {
		/* The launched process gets the error, and passes it on to the runtime. */
		if (mount_and_send(launch, place_fd, layers, err) < 0)
			message_send_error(CHANNEL(launch->channel_fd), err);
		_exit(0);
	}
	int status = process_reap(pidfd, err);
	return status <= 0 ?
		       status :
		       error_set(err, ECHILD, "making the overlay ended with status %d", status);
}
