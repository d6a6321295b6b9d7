/* Another process in a container, under the profile that the container was made with. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "cgroup/child.h"
#include "cgroup/scope.h"
#include "container/monitor_client.h"
#include "isolation/isolation.h"
#include "kernel/process.h"
#include "kernel/relay.h"
#include "kernel/unixsock.h"
#include "policy/policy.h"
#include "prepare/labels.h"
#include "protocol/notice.h"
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
	if (result == -ENOENT || process_wait_until(c->pidfd, clock_now_ms()))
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

/* Variables come from whoever runs the command, or from the image, so they only tighten. */
static int settle_limits(const struct container *c, struct exec_request *request, struct error *err)
{
	struct profile profile = c->record.profile;

	TRY(policy_read_environment(&request->process.env, &profile, err));
	request->timeout_ms = profile_limit(&profile, LIMIT_EXEC_TIMEOUT, request->timeout_ms);
	request->memory = profile_limit(&profile, LIMIT_EXEC_MEMORY, request->memory);
	if (!request->timeout_ms && !request->memory)
		return 0;

	TRY(isolation_check_exec(&profile,
				 &(struct limits){ { [LIMIT_EXEC_TIMEOUT] = request->timeout_ms,
						     [LIMIT_EXEC_MEMORY] = request->memory } },
				 err));
	if (request->sub_cgroup)
		return error_set(err, EINVAL,
				 "an exec with limits gets its own cgroup; leave --cgroup out");
	if (!c->record.monitored)
		return error_set(
			err, ENOTSUP,
			"only a monitor can enforce an exec's limits; use a hardened profile, or give this one exec_timeout or exec_memory");
	return cgroup_require(&c->record.cgroup, err);
}

/* With no limit to enforce it can do without a monitor, and its refusals go uncounted. */
static int reach_monitor(const struct container *c, const struct exec_request *request,
			 struct launch *launch, struct error *err)
{
	launch->monitor_fd = c->record.monitored ? oversight_connect(c, err) : -1;
	if (c->record.monitored && launch->monitor_fd != -ECONNREFUSED)
		TRY(launch->monitor_fd);
	if (launch->monitor_fd < 0 && (request->timeout_ms || request->memory))
		return error_set(
			err, ECHILD,
			"the container's monitor is dead, so an exec's limits cannot hold; restart the container");
	return 0;
}

/* The monitor hears of it first, so that it is removed whatever becomes of us. */
static int make_cgroup(const struct container *c, const struct exec_request *request,
		       struct launch *launch, struct error *err)
{
	struct arena *arena = c->rt->arena;
	struct notice notice = { NOTICE_EXEC, 0, request->timeout_ms, request->memory };
	struct opt_i64 size = { true, (int64_t)request->memory };
	struct cgroup_layout layout;
	cgroup_settings settings = { 0 };
	uint32_t salt;

	if (!c->record.monitored || !c->record.cgroup.dirs.count || request->sub_cgroup)
		return 0;
	if (getrandom(&salt, sizeof salt, GRND_INSECURE) < 0)
		return error_sys(err, "name the cgroup");
	snprintf(notice.name, sizeof notice.name, "exec-%08x", salt);
	if (request->memory) {
		TRY(cgroup_layout_probe(arena, &layout, err));
		TRY(plan_resources(
			arena, &(struct oci_resources){ .memory = { .limit = size, .swap = size } },
			&layout, false, &settings, err));
	}

	struct cgroup *cgroup = ARENA_NEW(arena, struct cgroup);
	*cgroup = cgroup_child(arena, &c->record.cgroup, notice.name, request->memory);
	launch->cgroup = cgroup;
	if (launch->monitor_fd >= 0)
		TRY(unixsock_send(launch->monitor_fd, &notice, sizeof notice, -1, err));
	return cgroup_child_create(&c->record.cgroup, cgroup, &settings, err);
}

static int plan_process_of(const struct container *c, struct exec_request *request,
			   const struct launch *launch, struct hardener *hardener,
			   struct plan *plan, struct error *err)
{
	const struct record *record = &c->record;
	struct plan_options options = { .preserved_fds = request->preserved_fds,
					.monitored = launch->monitor_fd >= 0,
					.no_new_keyring = record->no_new_keyring };

	if (record->config.process)
		inherit(&request->process, record->config.process);
	harden_process(hardener, &request->process);
	TRY(labels_follow(hardener, record->config.process, &request->process, err));
	TRY(prepare_filter(c->rt, &record->config, &record->profile, &options.filter, err));
	TRY(isolation_plan_exec(&(struct planner){ c->rt->arena, &record->config, &record->profile,
						   hardener->host, NULL, &options, plan },
				&request->process, launch->namespaces->types, err));
	TRY(lsm_check(&plan->process.labels, err));
	return attachment_check(&request->attachment, &plan->process, err);
}

static int await_end(const struct exec_request *request, const struct launch *launch,
		     int64_t started_ms, struct error *err)
{
	int status = relay_wait(launch->pidfd, launch->console_fd, -1, err);

	TRY(status);
	if (status == SIGKILL && request->timeout_ms &&
	    clock_now_ms() - started_ms >= (int64_t)request->timeout_ms)
		log_write(LOG_WARNING,
			  "the command was killed at its timeout; raise it with --timeout");
	return process_shell_status(status);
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
		.init_pid = c->init.pid,
		.foreground = !request->attachment.detach,
	};

	TRY(check_status(c, request->ignore_paused, err));
	TRY(find_namespaces(c, &namespaces, &launch.chroot_fd, err));
	TRY(settle_limits(c, request, err));
	TRY(reach_monitor(c, request, &launch, err));
	host_probe(&host, c->rt->rootless);
	TRY(plan_process_of(c, request, &launch, &hardener, &plan, err));
	container_describe(c, &launch);
	launch.state.status = OCI_RUNNING;
	TRY(scope_move_caller(&c->record.cgroup, err));
	TRY(make_cgroup(c, request, &launch, err));

	/* The rest may wait for a `resume`, and a `delete` ends it through the cgroup. */
	store_unlock(c->dir_fd);
	if (launch.foreground)
		relay_hold_signals();

	int64_t started_ms = clock_now_ms();
	if (launch_begin(&launch, err) < 0 || launch_prepare(&launch, err) < 0 ||
	    attachment_make(&request->attachment, &launch, err) < 0 ||
	    launch_release(&launch, err) < 0) {
		launch_abort(&launch);
		return -err->code;
	}
	prepare_log(c->id, &hardener, &plan);
	return launch.foreground ? await_end(request, &launch, started_ms, err) : 0;
}
