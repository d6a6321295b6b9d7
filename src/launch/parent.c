/* The runtime's side of a launch: forks the process, and answers its requests. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "kernel/netlink.h"
#include "kernel/process.h"
#include "kernel/procfs.h"
#include "kernel/selinux.h"
#include "kernel/unixsock.h"
#include "kernel/userns.h"
#include "launch/internal.h"

static bool writes_to_proc(const struct plan *plan)
{
	const struct plan_process *process = &plan->process;

	LIST_EACH(mount, plan->rootfs.mounts)
		if (mount->idmap)
			return true;
	return plan->map.uids || plan->created & CLONE_NEWTIME || plan->sysctls.count ||
	       process->oom_score_adj || process->labels.apparmor || process->labels.selinux;
}

/*
 * Returns whether the launch must fork twice.  Only a child can enter a pid namespace, and a new
 * namespace belongs to its creator's user namespace.
 */
static bool needs_two_forks(const struct plan *plan)
{
	return (plan->created & CLONE_NEWUSER && !userns_at_fork(plan)) ||
	       plan->joined & (CLONE_NEWUSER | CLONE_NEWPID);
}

static int unexpected(struct launch *launch, const struct message *message, struct error *err)
{
	if (message->type != MESSAGE_END)
		return error_set(err, EPROTO, "message %u from the container is out of turn",
				 message->type);

	int status = process_reap(launch->pidfd, err);
	if (status < 0)
		return status;
	return error_set(err, ECHILD, "the container's process ended during set-up with status %d",
			 status);
}

/* Writes the id maps of a process that waits for them on `fd`. */
static int map_process(struct launch *launch, int fd, struct error *err)
{
	TRY(launch->plan->nest ?
		    nest_write_maps(launch, err) :
		    idmap_write(launch->proc_fd, launch->pid, &launch->plan->map, err));
	return message_send(CHANNEL(fd), MESSAGE_PROCEED, 0, -1 /* no fd */, err);
}

/*
 * Answers the first process of a launch that forks twice, and reaps it.  Then points `launch` at
 * the second process, which CLONE_PARENT has made a child of the caller too.
 */
static int follow_first_process(struct launch *launch, int first_fd, struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(message_receive(CHANNEL(first_fd), &message, err));
	if (message.type == MESSAGE_NEED_IDMAP && launch->plan->map.uids) {
		TRY(map_process(launch, first_fd, err));
		TRY(message_receive(CHANNEL(first_fd), &message, err));
	}
	if (message.type != MESSAGE_INIT_PID)
		return unexpected(launch, &message, err);

	TRY(process_reap(launch->pidfd, err));
	fd_drop(&launch->pidfd);
	TRY(launch->pid =
		    launch->plan->nest ? nest_find_init(launch, message.fd, err) : message.value);
	launch->pidfd = process_open(launch->pid, err);
	return launch->pidfd < 0 ? launch->pidfd : 0;
}

static pid_t fork_process(struct launch *launch, bool twice, struct error *err)
{
	const struct plan *plan = launch->plan;
	int cgroup_fd = launch->joins_cgroup ? -1 : launch->cgroup_fd;

	if (plan->nest)
		return nest_fork(launch, cgroup_fd, err);
	if (!twice && plan->created & CLONE_NEWUSER)
		return userns_fork(plan, cgroup_fd, &launch->pidfd, err);

	pid_t pid = process_fork(twice ? 0 : plan->created & CLONE_NEWPID, cgroup_fd,
				 &launch->pidfd, err);
	if (pid == -EAGAIN && plan->exec && cgroup_fd >= 0)
		return error_add(err, "the container is at its limit of processes");
	return pid == -EPERM ?
		       error_add(err, "run as root, or use a user namespace (spec --rootless)") :
		       pid;
}

static int start_process(struct launch *launch, struct error *err)
{
	bool twice = needs_two_forks(launch->plan);
	AUTO_FD int far_fd = -1, first_fd = -1, far_first_fd = -1;

	TRY(unixsock_pair(&launch->channel_fd, &far_fd, err));
	if (twice)
		TRY(unixsock_pair(&first_fd, &far_first_fd, err));

	TRY(launch->pid = fork_process(launch, twice, err));
	if (launch->pid == 0) {
		close(launch->channel_fd);
		fd_drop(&first_fd);
		child_main(&(struct child){ launch, launch->plan, launch->arena, far_fd,
					    far_first_fd, launch->start_fd, launch->monitor_fd,
					    launch->opener_fd, launch->proc_fd, .root_fd = -1,
					    .disk_fd = -1, .netlink_fd = -1, .sealed_fd = -1 });
	}

	/*
	 * Some kernels kill a child that is forked into a cgroup, if that cgroup and the parent's
	 * have had cgroup.kill written a different number of times (Linux 6.14 to 7.2, and
	 * backports).  Moving takes a global lock and some milliseconds, so it is the second
	 * choice.
	 */
	if (launch->cgroup_fd >= 0 && !launch->joins_cgroup && process_was_killed(launch->pidfd)) {
		TRY(process_reap(launch->pidfd, err));
		fd_drop(&launch->pidfd);
		fd_drop(&launch->channel_fd);
		fd_drop(&far_fd);
		fd_drop(&first_fd);
		fd_drop(&far_first_fd);
		launch->joins_cgroup = true;
		return start_process(launch, err);
	}

	fd_drop(&launch->opener_fd);
	fd_drop(&far_fd);
	fd_drop(&far_first_fd);
	fd_drop(&launch->monitor_fd);
	if (!launch->plan->nest) /* whose program gets them later, from the caller */
		ARRAY_EACH(fd, launch->program_fds)
			fd_drop(fd);
	if (!twice)
		return launch->plan->map.uids ? map_process(launch, launch->channel_fd, err) : 0;
	if (follow_first_process(launch, first_fd, err) == 0)
		return 0;
	return launch->plan->created & CLONE_NEWUSER ? userns_explain(err) : -err->code;
}

static int map_ids(const struct launch *launch, const struct plan_mount *mount, int tree_fd,
		   struct error *err)
{
	AUTO_FD int userns_fd = mount->map.uids ?
					idmap_namespace(launch->proc_fd, &mount->map, err) :
					idmap_namespace_of(launch->proc_fd, launch->pid, err);
	if (userns_fd < 0)
		return userns_fd;
	return mount_set_idmap(tree_fd, userns_fd, mount->idmap == PLAN_IDMAP_RECURSIVE, err);
}

static int copy_for_child(const struct launch *launch, const struct plan_mount *mount,
			  struct error *err)
{
	AUTO_FD int tree_fd = launch_copy_source(launch->plan, mount, err);
	if (tree_fd < 0)
		return tree_fd;

	/*
	 * A copy made here is a peer of the host's mount, so mounts on it would appear on the host.
	 * Make it a slave, unless both the mount and the root ask for shared propagation.
	 */
	if (!(mount->propagation & MS_SHARED && launch->plan->rootfs.propagation & MS_SHARED))
		TRY(mount_set_propagation(tree_fd, MS_SLAVE | MS_REC, err));

	/*
	 * These errors mean that the filesystem has no idmapped mounts, or the mount is idmapped
	 * already.
	 */
	int mapped = mount->idmap ? map_ids(launch, mount, tree_fd, err) : 0;
	bool unsupported = mapped == -EINVAL || mapped == -EPERM || mapped == -ENOTSUP;
	if (!(mount->idmap_optional && unsupported))
		TRY(mapped);
	return message_send(CHANNEL(launch->channel_fd), MESSAGE_PROCEED, 0, tree_fd, err);
}

static int supply_mount(struct launch *launch, const struct message *message, struct error *err)
{
	const struct plan_rootfs *rootfs = &launch->plan->rootfs;
	const struct plan_mount *mount = source_by_number(rootfs, message->value);

	if (message->fd >= 0 && rootfs->hidden_disk)
		return stack_supply(launch, message->fd, message->value, err);
	if (!mount || mount->kind != PLAN_BIND)
		return unexpected(launch, message, err);
	if (copy_for_child(launch, mount, err) == 0)
		return 0;
	error_wrap(err, "mount %s", mount->destination);
	return mount == &rootfs->tree ? error_add(err, "or make the root read-only") : -err->code;
}

/*
 * Loads the device filter.  Only a new cgroup gets the copy that containers share: an existing
 * cgroup may have that copy attached already, and cannot attach it twice.
 */
static int load_devices(struct launch *launch, struct error *err)
{
	const struct cgroup *cgroup = launch->cgroup;
	bool fresh = cgroup->dirs.count && cgroup->dirs.items[0].made;

	return launch->devices_fd = devices_load(&launch->plan->device_rules,
						 fresh ? launch->shared_dir : NULL, err);
}

/*
 * Attaches the device filter.  This follows the mounts, which may need block devices that it
 * denies.
 */
static int attach_devices(struct launch *launch, struct error *err)
{
	AUTO_FD int program_fd = fd_take(&launch->devices_fd);
	return program_fd < 0 ? 0 : devices_attach(launch->cgroup_fd, program_fd, err);
}

static int move_interfaces(const struct plan *plan, int inside_fd, struct error *err)
{
	if (!plan->net_devices.count)
		return 0;

	AUTO_FD int outside_fd = netlink_open(err);
	if (outside_fd < 0)
		return outside_fd;
	LIST_EACH(device, plan->net_devices)
		if (netlink_move(outside_fd, device->key, inside_fd, device->value, err) < 0)
			return error_wrap(err, "linux.netDevices");
	return 0;
}

/* The hooks come last, so that they can adjust the cgroup. */
static int after_mounts(struct launch *launch, int netlink_fd, struct error *err)
{
	struct oci_state state = launch->state;

	state.status = OCI_CREATING;
	state.pid = launch->pid;
	TRY(attach_devices(launch, err));
	if (launch->plan->gateway || launch->plan->late_gateway)
		TRY(launch->network_fd = netlink_namespace(netlink_fd, err));
	TRY(move_interfaces(launch->plan, netlink_fd, err));
	TRY(hooks_run_beside(&launch->plan->prestart, &state, &launch->pidfd, err));
	TRY(hooks_run_beside(&launch->plan->create_runtime, &state, &launch->pidfd, err));
	return message_send(CHANNEL(launch->channel_fd), MESSAGE_PROCEED, 0, -1 /* no fd */, err);
}

/*
 * Answers the process until MESSAGE_CREATED.  Messages must come in the order of their numbers,
 * except that MESSAGE_NEED_MOUNT and MESSAGE_SCRATCH may repeat.
 */
static int serve(struct launch *launch, struct error *err)
{
	for (uint32_t earliest = MESSAGE_NEED_MOUNT;;) {
		AUTO_MESSAGE(message);

		TRY(message_receive(CHANNEL(launch->channel_fd), &message, err));
		if (message.type == MESSAGE_MARK && launch->mark_fd < 0) {
			launch->mark_fd = fd_take(&message.fd);
			continue;
		}
		if (message.type < earliest || message.type > MESSAGE_CREATED)
			return unexpected(launch, &message, err);
		if (message.type > MESSAGE_SCRATCH)
			earliest = message.type + 1;

		if (message.type == MESSAGE_NEED_MOUNT) {
			TRY(supply_mount(launch, &message, err));
		} else if (message.type == MESSAGE_SCRATCH && message.value == SCRATCH_OVERLAY) {
			*LIST_PUSH(launch->arena, &launch->overlay_fds) = fd_take(&message.fd);
		} else if (message.type == MESSAGE_SCRATCH) {
			int *slot = &launch->scratch_fds[(uint32_t)message.value % SCRATCH_SLOTS];
			fd_drop(slot);
			*slot = fd_take(&message.fd);
		} else if (message.type == MESSAGE_MOUNTED) {
			TRY(after_mounts(launch, message.fd, err));
		} else if (message.type == MESSAGE_CONSOLE) {
			launch->console_fd = fd_take(&message.fd);
		} else { /* MESSAGE_CREATED */
			memcpy(&launch->sealed_network, message.body,
			       sizeof launch->sealed_network);
			launch->sealed_fd = message.value;
			return attach_devices(launch, err);
		}
	}
}

static int check_streams(const struct launch *launch, struct error *err)
{
	const struct plan_process *process = &launch->plan->process;

	for (int fd = 0; process->labels.selinux && !process->terminal && fd <= STDERR_FILENO; fd++)
		TRY(selinux_check_stream(
			process->labels.selinux, fd,
			launch->program_fds[fd] >= 0 ? launch->program_fds[fd] : fd, err));
	return 0;
}

/* Gives a disk the container's SELinux label, which the files on it then inherit. */
static int label_disk(const struct plan *plan, struct error *err)
{
	const struct plan_disk *disk = plan->rootfs.host_disk;
	const char *label = plan->process.labels.selinux_mount;

	if (!disk || !label)
		return 0;
	AUTO_FD int fd = openat(disk->mount_fd, disk->path ?: ".", O_PATH | O_CLOEXEC);
	return fd < 0 ? error_sys(err, "open the disk") : selinux_label_directory(fd, label, err);
}

int launch_begin(struct launch *launch, struct error *err)
{
	TRY(check_streams(launch, err));
	TRY(label_disk(launch->plan, err));
	/* A sandbox has no hook, and no mount that could propagate to the host. */
	if (writes_to_proc(launch->plan))
		TRY(launch->proc_fd =
			    launch->plan->rootfs.scratch ? procfs_open_own(err) : procfs_open(err));
	if (launch->plan->rootfs.detachable)
		launch->blank_fd = blank_open(launch->shared_dir);
	if (launch->cgroup->dirs.count)
		TRY(launch->cgroup_fd = cgroup_open(launch->cgroup, launch->sub_cgroup, err));
	/*
	 * Set the initial affinity before the fork: these CPUs may be outside the container's
	 * cpuset.
	 */
	if (launch->plan->process.initial_cpus)
		TRY(tuning_set_affinity(launch->plan->process.initial_cpus, err));
	return start_process(launch, err);
}

int launch_prepare(struct launch *launch, struct error *err)
{
	const struct plan *plan = launch->plan;

	/* The launched process sets up its namespaces and mounts meanwhile. */
	if (plan->filter_devices)
		TRY(load_devices(launch, err));
	TRY(cgroup_apply_late(launch->cgroup, &plan->settings, err));
	return serve(launch, err);
}

int launch_commit(struct launch *launch, struct error *err)
{
	return message_send(CHANNEL(launch->channel_fd), MESSAGE_PROCEED, 0, -1 /* no fd */, err);
}

static int hand_to_agent(const struct launch *launch, int listener_fd, struct error *err)
{
	struct oci_process_state greeting = {
		.version = launch->state.version,
		.pid = launch->pid,
		.metadata = launch->agent_metadata,
		.state = launch->state,
	};

	*LIST_PUSH(launch->arena, &greeting.fds) = "seccompFd";
	const char *text =
		schema_to_text(launch->arena, &oci_process_state_schema, &greeting, JSON_COMPACT);
	if (unixsock_deliver(launch->agent_path, text, listener_fd, err) < 0)
		return error_wrap(err, "linux.seccomp.listenerPath");
	return 0;
}

int launch_run_program(struct launch *launch, struct error *err)
{
	/* Only `start`, which has no plan, can meet a process that an earlier release forked. */
	struct channel channel = { launch->channel_fd, launch->unframed && !launch->plan };

	/*
	 * The process replies with a seccomp listener at most once, and only if there is an agent
	 * to take it.  A successful execve() then closes the channel, which gives MESSAGE_END.
	 */
	for (bool agent_waits = launch->agent_path;; agent_waits = false) {
		AUTO_MESSAGE(message);

		TRY(message_send(channel, MESSAGE_PROCEED, 0, -1 /* no fd */, err));
		TRY(message_receive(channel, &message, err));
		/* A value means that the process closed its end without reading our message. */
		if (message.type == MESSAGE_END && message.value)
			return error_set(err, ESRCH, "the container's process ended during set-up");
		if (message.type == MESSAGE_END)
			return 0;
		if (message.type != MESSAGE_LISTENER || !agent_waits)
			return unexpected(launch, &message, err);
		TRY(hand_to_agent(launch, message.fd, err));
	}
}

void launch_abort(struct launch *launch)
{
	struct error ignored;

	if (launch->pidfd >= 0 && process_signal(launch->pidfd, SIGKILL, &ignored) == 0)
		process_reap(launch->pidfd, &ignored);
}

void launch_close(struct launch *launch)
{
	int *fds[] = { &launch->chroot_fd,  &launch->start_fd,   &launch->monitor_fd,
		       &launch->pidfd,      &launch->channel_fd, &launch->console_fd,
		       &launch->proc_fd,    &launch->cgroup_fd,  &launch->devices_fd,
		       &launch->network_fd, &launch->opener_fd,  &launch->blank_fd,
		       &launch->mark_fd };

	ARRAY_EACH(fd, fds)
		fd_drop(*fd);
	ARRAY_EACH(fd, launch->program_fds)
		fd_drop(fd);
	ARRAY_EACH(fd, launch->scratch_fds)
		fd_drop(fd);
	LIST_EACH(fd, launch->overlay_fds)
		fd_drop(fd);
}
