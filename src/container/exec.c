/* Another process in a container, under the profile that the container was made with. */
#include <fcntl.h>

#include "base/clock.h"
#include "container/container.h"
#include "kernel/process.h"
#include "monitor/relay.h"
#include "state/store.h"

#define AUTO_NAMESPACES __attribute__((cleanup(namespace_set_close)))

static void inherit(struct oci_process *process, const struct oci_process *init)
{
	process->capabilities = process->capabilities ?: init->capabilities;
	process->apparmor_profile = process->apparmor_profile ?: init->apparmor_profile;
	process->selinux_label = process->selinux_label ?: init->selinux_label;
	process->scheduler = process->scheduler ?: init->scheduler;
	process->io_priority = process->io_priority ?: init->io_priority;
	process->no_new_privileges |= init->no_new_privileges;
	if (!process->rlimits.count)
		process->rlimits = init->rlimits;
	if (!process->oom_score_adj.set)
		process->oom_score_adj = init->oom_score_adj;
	if (!process->user.umask.set)
		process->user.umask = init->user.umask;
	if (!process->exec_cpu_affinity.initial && !process->exec_cpu_affinity.final)
		process->exec_cpu_affinity = init->exec_cpu_affinity;
}

/* A created container waits in the namespace that its engine wires, which is not for us. */
static int find_sealed_network(const struct container *c, struct namespace_set *set,
			       struct error *err)
{
	const struct record_init *init = &c->init;

	if (init->sealed_fd && namespace_inode(set, CLONE_NEWNET) != init->sealed_network)
		TRY(namespace_add(
			set, CLONE_NEWNET,
			arena_printf(c->rt->arena, "/proc/%d/fd/%d", init->pid, init->sealed_fd),
			err));
	if (namespace_inode(set, CLONE_NEWNET) != init->sealed_network)
		return error_set(err, EPERM, "the container has left its sealed network");
	return 0;
}

static int open_namespaces(const struct container *c, struct namespace_set *set, int *chroot_fd,
			   struct error *err)
{
	TRY(namespace_add_process(set, c->init.pid, err));
	if (c->record.profile.sealed_network)
		TRY(find_sealed_network(c, set, err));
	if (!c->record.chrooted)
		return 0;

	*chroot_fd =
		open(arena_printf(c->rt->arena, "/proc/%d/root", c->init.pid), O_PATH | O_CLOEXEC);
	return *chroot_fd < 0 ? error_sys(err, "open the container's root") : 0;
}

static int find_namespaces(const struct container *c, struct namespace_set *set, int *chroot_fd,
			   struct error *err)
{
	int result = open_namespaces(c, set, chroot_fd, err);

	/* If init is still alive, its pid was not another process's while we used it. */
	if (result == -ENOENT || process_await(c->pidfd, clock_now_ms()))
		return error_set(err, ESRCH,
				 "cannot exec in a stopped container: container not running");
	return result;
}

static int check_status(const struct container *c, bool ignore_paused, struct error *err)
{
	if (container_require_alive(c, err) < 0)
		return error_wrap(err, "cannot exec in a stopped container");
	if (!ignore_paused && container_status(c) == OCI_PAUSED)
		return error_set(
			err, EBUSY,
			"cannot exec in a paused container; resume it, or pass --ignore-paused");
	return 0;
}

static int plan_process_of(const struct container *c, struct exec_request *request, uint32_t joined,
			   struct hardener *hardener, struct plan *plan, struct error *err)
{
	const struct record *record = &c->record;
	struct plan_options options = { .preserved_fds = request->preserved_fds,
					.no_new_keyring = record->no_new_keyring };

	if (record->config.process)
		inherit(&request->process, record->config.process);
	harden_process(hardener, &request->process);
	TRY(prepare_filter(c->rt, &record->config, &record->profile, &options.filter, err));
	TRY(plan_exec(&(struct planner){ c->rt->arena, &record->config, &record->profile,
					 hardener->host, NULL, &options, plan },
		      &request->process, joined, err));
	TRY(lsm_check(&plan->process.labels, err));
	return attachment_check(&request->attachment, &plan->process, err);
}

int container_exec(struct container *c, struct exec_request *request, struct error *err)
{
	AUTO_NAMESPACES struct namespace_set namespaces = { 0 };
	struct host_facts host;
	struct hardener hardener = { c->rt->arena, &c->record.profile, &host };
	struct plan plan = { 0 };
	AUTO_LAUNCH struct launch launch = {
		LAUNCH_INIT,
		.plan = &plan,
		.namespaces = &namespaces,
		.sub_cgroup = request->sub_cgroup,
		.foreground = !request->attachment.detach,
	};

	TRY(check_status(c, request->ignore_paused, err));
	TRY(find_namespaces(c, &namespaces, &launch.chroot_fd, err));
	/* The rest may wait for a `resume`, and a `delete` ends it through the cgroup. */
	store_unlock(c->dir_fd);

	host_probe(&host, c->rt->rootless);
	TRY(plan_process_of(c, request, namespaces.types, &hardener, &plan, err));
	container_describe(c, &launch);
	launch.state.status = OCI_RUNNING;
	if (launch.foreground)
		relay_hold_signals();

	if (launch_prepare(&launch, err) < 0 ||
	    attachment_make(&request->attachment, &launch, err) < 0 ||
	    launch_release(&launch, err) < 0) {
		launch_abort(&launch);
		return -err->code;
	}
	prepare_log(c->id, &hardener, &plan);
	return launch.foreground ? relay_wait(launch.pidfd, launch.console_fd, err) : 0;
}
