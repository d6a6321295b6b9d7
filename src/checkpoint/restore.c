/*
 * Restores a container from a checkpoint.  CRIU restores the processes' credentials, seccomp
 * filters and mounts.  The rest is created anew under the current profile: the cgroup with its
 * limits and device filter, the network, and the sources of binds.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "kernel/inroot.h"
#include "kernel/netlink.h"
#include "kernel/process.h"
#include "kernel/procfs.h"
#include "kernel/sidechannel.h"

enum { FIRST_STREAM_FD = 3 };

/* What CRIU's process needs.  It mounts a tmpfs on `stage`, in a mount namespace of its own. */
struct criu_setup {
	const struct launch *launch;
	const char *stage;
	LIST(struct plan_mount) mounts; /* each has a destination below `stage` */
};

/*
 * Returns whether the saved profile allows more of a limit than `ceiling`.  This matters for the
 * limits that CRIU restores unchanged: rlimits, and the options of a tmpfs.
 */
static bool exceeds(const struct profile *saved, const struct profile *ceiling, enum limit kind)
{
	uint64_t before = saved->max_limits.of[kind], now = ceiling->max_limits.of[kind];

	/* A limit of 0 is none. */
	bool lacked_limit = profile_limit(ceiling, kind, 0 /* asked */) &&
			    !profile_limit(saved, kind, 0 /* asked */);
	bool had_higher_maximum = limit_lower(before, now) != before;

	return lacked_limit || had_higher_maximum;
}

static const char *excess_of(const struct profile *saved, const struct profile *ceiling)
{
	if (!ceiling->hardened)
		return NULL;
	if (!saved->hardened)
		return "less hardening";
	if (saved->capabilities & ~ceiling->capabilities)
		return "more capabilities";
	if (saved->allow & ~ceiling->allow)
		return "more system calls";
	if (exceeds(saved, ceiling, LIMIT_FILES))
		return "more open files";
	if (exceeds(saved, ceiling, LIMIT_DISK) || exceeds(saved, ceiling, LIMIT_INODES))
		return "more disk";
	return ceiling->root == ROOT_READ_ONLY && saved->root != ROOT_READ_ONLY ?
		       "more to write to" :
		       NULL;
}

/* Loads the manifest, and fails unless the checkpoint fits this container and its profile. */
static int load_and_check_manifest(const struct container_handle *h,
				   const struct criu_options *options,
				   struct criu_manifest *manifest, struct error *err)
{
	const struct preparation *prep = h->prep;

	TRY(criu_load_manifest(h->container.rt->arena, options->image_path, manifest, err));
	TRY(checkpoint_check(&prep->config, &prep->profile, err));

	const char *excess = excess_of(&manifest->profile, &prep->profile);
	if (excess)
		return error_set(
			err, EPERM,
			"the checkpoint was made under the profile \"%s\", with %s than \"%s\" allows; "
			"restore it under the first of the two",
			manifest->profile.name, excess, prep->profile.name);
	if (manifest->foreground && h->attachment.detach)
		return error_set(
			err, EINVAL,
			"the container ran in the foreground and dies with its parent; leave --detach out");
	return 0;
}

static int enter_network(const struct launch *launch, struct error *err)
{
	const struct plan *plan = launch->plan;

	AUTO_FD int proc_fd = procfs_open(err);
	TRY(proc_fd);
	TRY(namespace_join(launch->namespaces, plan->joined & CLONE_NEWNET, err));
	TRY(namespace_unshare(plan->created & CLONE_NEWNET, err));
	LIST_EACH(sysctl, plan->sysctls)
		if (text_starts(sysctl->key, "sys/net/"))
			TRY(procfs_write(proc_fd, sysctl->key, sysctl->value, err));
	if (!(plan->created & CLONE_NEWNET))
		return 0;

	AUTO_FD int netlink_fd = netlink_open(err);
	return netlink_fd < 0 ? netlink_fd : netlink_loopback_up(netlink_fd, err);
}

static int stage_mount(const struct plan *plan, const struct plan_mount *mount, int stage_fd,
		       struct error *err)
{
	struct stat st;

	AUTO_FD int tree_fd = launch_copy_source(plan, mount, err);
	TRY(tree_fd);
	TRY(mount_set_attrs(tree_fd, mount->tree_attrs, true /* recursive */, err));
	TRY(mount_set_attrs(tree_fd, mount->attrs, false /* recursive */, err));
	if (fstat(tree_fd, &st) < 0)
		return error_sys(err, "stat %s", mount->source);
	AUTO_FD int place_fd = inroot_make(stage_fd, mount->destination,
					   S_ISDIR(st.st_mode) ? S_IFDIR | 0700 : S_IFREG, err);
	return place_fd < 0 ? place_fd : mount_attach(tree_fd, place_fd, err);
}

/*
 * Mounts a copy of each source below `stage`, with its final flags: CRIU may keep a source's flags.
 */
static int stage_mounts(const struct criu_setup *s, struct error *err)
{
	AUTO_FD int top_fd = open("/", O_PATH | O_CLOEXEC);
	TRY(mount_set_propagation(top_fd, MS_SLAVE | MS_REC, err));

	AUTO_FD int place_fd = open(s->stage, O_PATH | O_CLOEXEC);
	AUTO_FD int stage_fd = mount_new("tmpfs", "stage", NULL, 0, err);
	TRY(stage_fd);
	TRY(mount_attach(stage_fd, place_fd, err));
	LIST_EACH(mount, s->mounts)
		TRY(stage_mount(s->launch->plan, mount, stage_fd, err));
	return 0;
}

/* Runs in CRIU's process before execve().  The restored processes inherit what is set here. */
static int set_up_criu_process(const void *context, struct error *err)
{
	const struct criu_setup *s = context;
	const struct launch *launch = s->launch;
	const struct plan_process *process = &launch->plan->process;

	TRY(tuning_reset_affinity(err));
	TRY(tuning_reset_inherited(err));
	if (file_write_small(launch->cgroup_fd, "cgroup.procs", "0") < 0)
		return error_sys(err, "join the container's cgroup");
	TRY(cgroup_join_v1(launch->cgroup, err));
	TRY(namespace_unshare(CLONE_NEWNS | (launch->plan->created & CLONE_NEWCGROUP), err));
	TRY(enter_network(launch, err));
	if (process->core_scheduling)
		TRY(sidechannel_schedule_cores(0 /* no partner */, err));
	if (process->limit_speculation)
		TRY(sidechannel_limit_speculation(err));
	if (process->new_keyring)
		TRY(tuning_new_keyring(err));
	return stage_mounts(s, err);
}

static struct plan_mount mount_for(const struct launch *launch, const struct criu_mount *wanted)
{
	struct plan_mount found = { PLAN_BIND };
	struct mount_attrs cgroup_attrs = MOUNT_READ_ONLY;

	if (wanted->kind == CRIU_MASK)
		found = (struct plan_mount){ PLAN_BIND, .source = "/dev/null",
					     .attrs = MOUNT_READ_ONLY };
	LIST_EACH(mount, launch->plan->rootfs.mounts) {
		if (wanted->kind == CRIU_BIND && mount->kind == PLAN_BIND &&
		    text_equal(mount->destination, wanted->name))
			found = *mount;
		if (mount->kind == PLAN_CGROUPS)
			cgroup_attrs = mount->attrs;
	}
	LIST_EACH(dir, launch->cgroup->dirs)
		if (wanted->kind == CRIU_CGROUP && dir->joined &&
		    text_equal(dir->controllers, wanted->name))
			found = (struct plan_mount){ PLAN_BIND, .source = dir->path,
						     .attrs = cgroup_attrs };
	return found;
}

static int add_mounts(struct criu_setup *s, const struct criu_manifest *manifest, string_list *argv,
		      struct error *err)
{
	const struct plan_rootfs *rootfs = &s->launch->plan->rootfs;
	struct arena *arena = s->launch->arena;

	LIST_EACH(saved, manifest->mounts) {
		struct plan_mount *mount = LIST_PUSH(arena, &s->mounts);

		*mount = mount_for(s->launch, saved);
		if (!mount->source)
			return error_set(
				err, ENOENT,
				"the checkpoint had the %s %s, and this container does not",
				saved->kind == CRIU_BIND ? "bind" : "cgroup", saved->name ?: "v2");
		mount->destination = arena_printf(arena, "m%td", saved - manifest->mounts.items);
		criu_add(arena, argv, "--external=mnt[%s]:%s/%s", mount->destination, s->stage,
			 mount->destination);
	}

	struct plan_mount *root = LIST_PUSH(arena, &s->mounts);
	*root = rootfs->tree;
	root->destination = "root";
	root->attrs.set |= rootfs->readonly ? MOUNT_ATTR_RDONLY : 0;
	criu_add(arena, argv, "--root=%s/root", s->stage);
	/* CRIU's newer mount code needs one source that holds all the slaves of a host mount. */
	criu_add(arena, argv, "--mntns-compat-mode");
	return 0;
}

static int apply_cgroup_limits(struct launch *launch, struct error *err)
{
	TRY(cgroup_require(launch->cgroup, err));
	TRY(launch->cgroup_fd = cgroup_open(launch->cgroup, NULL /* below */, err));
	/* A restore needs root, so it can always load the device filter. */
	TRY(launch->devices_fd =
		    devices_load(&launch->plan->device_rules, NULL /* hint_dir */, err));
	TRY(devices_attach(launch->cgroup_fd, launch->devices_fd, err));
	return cgroup_apply_late(launch->cgroup, &launch->plan->settings, err);
}

static int find_init(const char *pid_file, struct launch *launch, struct error *err)
{
	char text[32];
	uint64_t pid = 0;

	file_read_small(AT_FDCWD, pid_file, text, sizeof text); /* a failure leaves "" */
	unlink(pid_file);
	if (number_parse(text, INT32_MAX, &pid, err) < 0)
		return error_wrap(err, "the pid from CRIU");
	launch->pid = (pid_t)pid;
	if (launch->plan->sealed_network)
		launch->sealed_network = namespace_inode_of(launch->pid, CLONE_NEWNET);
	TRY(launch->pidfd = process_open(launch->pid, err));
	return 0;
}

/*
 * Runs CRIU in place of a launch.  On success, the launch's pid and pidfd are those of the restored
 * container's first process.
 */
static int restore_processes(const struct container *c, const struct criu_options *options,
			     const struct criu_manifest *manifest, struct launch *launch,
			     struct error *err)
{
	struct arena *arena = c->rt->arena;
	string_list argv = criu_begin(arena, "restore", options);
	const char *pid_file = arena_printf(arena, "%s/restore.pid", options->work_path);

	int passed[] = { STDIN_FILENO,
			 launch->program_fds[1] < 0 ? STDOUT_FILENO : launch->program_fds[1],
			 launch->program_fds[2] < 0 ? STDERR_FILENO : launch->program_fds[2] };

	/* Restoring init as CRIU's sibling makes it a child of this process, as after `create`. */
	unlink(pid_file);
	criu_add(arena, &argv, "--restore-detached");
	criu_add(arena, &argv, "--restore-sibling");
	criu_add(arena, &argv, "--pidfile=%s", pid_file);
	AUTO_FREE char *stage = realpath(path_from(arena, c->rt->root, c->id), NULL);
	struct criu_setup s = { launch, stage };
	if (!stage)
		return error_sys(err, "open the container's state");
	TRY(add_mounts(&s, manifest, &argv, err));
	for (int i = 0; i < 3 && (size_t)i < manifest->streams.count; i++)
		if (*manifest->streams.items[i])
			criu_add(arena, &argv, "--inherit-fd=fd[%d]:%s", FIRST_STREAM_FD + i,
				 manifest->streams.items[i]);

	TRY(apply_cgroup_limits(launch, err));
	struct spawn spawn = { .passed_fds = passed,
			       .passed_count = COUNT_OF(passed),
			       .enter = set_up_criu_process,
			       .context = &s };
	TRY(criu_run(arena, &argv, options, spawn, err));
	return find_init(pid_file, launch, err);
}

int checkpoint_restore(struct container_handle *h, const struct runtime *rt, const char *id,
		       const struct criu_options *options, struct error *err)
{
	struct criu_manifest manifest = { 0 };

	TRY(handle_reserve(h, rt, id, err));
	if (load_and_check_manifest(h, options, &manifest, err) < 0 ||
	    handle_create_host_resources(h, err) < 0 ||
	    restore_processes(&h->container, options, &manifest, &h->launch, err) < 0 ||
	    handle_adopt(h, err) < 0)
		return handle_abort(h, err);
	return 0;
}
