#include "container/exec.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cgroup/child.h"
#include "cgroup/scope.h"
#include "cgroup/stats.h"
#include "container/internal.h"
#include "isolation/isolation.h"
#include "kernel/process.h"
#include "kernel/relay.h"
#include "launch/opener.h"
#include "monitor/client.h"
#include "policy/policy.h"
#include "prepare/labels.h"
#include "state/store.h"

/* cgroup v1 shows no limit as a number near INT64_MAX. */
#define NO_MEMORY_LIMIT (UINT64_C(1) << 62)

#define AUTO_PIPES __attribute__((cleanup(output_close)))
#define AUTO_NAMESPACES __attribute__((cleanup(namespace_set_close)))

/* Fills in what the exec's process leaves out from that of the container's init. */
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

/*
 * Opens a file in init's directory in /proc.  If the caller is not allowed to, init opens the file
 * on its behalf.
 */
static int open_in_init(const struct container *c, const char *name, int flags, struct error *err)
{
	const char *path = arena_printf(c->rt->arena, "/proc/%d/%s", c->init.pid, name);

	int fd = open(path, flags | O_CLOEXEC);
	if (fd >= 0 || errno != EACCES)
		return fd < 0 ? error_sys(err, "open %s", path) : fd;

	fd = opener_request(c->dir_fd, c->init.pid, name, flags, err);
	if (fd != -ECONNREFUSED && fd != -ENOENT)
		return fd;
	errno = EACCES;
	return error_sys(err, "open %s", path);
}

int container_open_root(const struct container *c, struct error *err)
{
	return open_in_init(c, "root", O_PATH, err);
}

static int open_namespace(const void *container, const char *name, struct error *err)
{
	return open_in_init(container, name, O_RDONLY, err);
}

/*
 * Puts the sealed network into `set`.  An init that waits for `start` is in the decoy namespace
 * instead (see launch/network.c), and holds the sealed one open as a descriptor.
 */
static int find_sealed_network(const struct container *c, struct namespace_set *set,
			       struct error *err)
{
	const struct record_init *init = &c->init;
	struct arena *arena = c->rt->arena;

	if (init->sealed_fd && namespace_inode(set, CLONE_NEWNET) != init->sealed_network) {
		AUTO_FD int fd =
			open_in_init(c, arena_printf(arena, "fd/%d", init->sealed_fd), O_PATH, err);
		TRY(fd);
		TRY(namespace_add(set, CLONE_NEWNET, arena_printf(arena, "/proc/self/fd/%d", fd),
				  err));
	}
	if (namespace_inode(set, CLONE_NEWNET) != init->sealed_network)
		return error_set(err, EPERM, "the container has left its sealed network");
	return 0;
}

static int open_namespaces(const struct container *c, struct namespace_set *set, int *chroot_fd,
			   struct error *err)
{
	int result = namespace_add_process(set, c->init.pid, err);

	TRY(result == -EACCES ? namespace_add_through(set, open_namespace, c, err) : result);
	if (c->record.profile.sealed_network)
		TRY(find_sealed_network(c, set, err));
	if (c->record.chrooted)
		TRY(*chroot_fd = container_open_root(c, err));
	return 0;
}

static int find_namespaces(const struct container *c, struct namespace_set *set, int *chroot_fd,
			   struct error *err)
{
	int result = open_namespaces(c, set, chroot_fd, err);

	/* If init is still alive now, its pid cannot have been reused while /proc/PID was read. */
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

static bool has_limits(const struct run_limits *limits)
{
	return limits->timeout_ms || limits->cpu_time_ms || limits->memory || limits->output;
}

static bool needs_monitor(const struct exec_request *request)
{
	return has_limits(&request->limits) || request->wants_result ||
	       request->attachment.capture_fds;
}

/*
 * Applies the profile to the request's limits.  Environment variables may come from the image, so
 * they can only lower a limit.
 */
static int resolve_limits(const struct container *c, struct exec_request *request,
			  struct error *err)
{
	struct profile profile = c->record.profile;
	struct run_limits *limits = &request->limits;
	const struct {
		enum limit kind;
		uint64_t *value;
	} rows[] = {
		{ LIMIT_EXEC_TIMEOUT, &limits->timeout_ms },
		{ LIMIT_EXEC_CPU_TIME, &limits->cpu_time_ms },
		{ LIMIT_EXEC_MEMORY, &limits->memory },
		{ LIMIT_EXEC_OUTPUT, &limits->output },
	};
	struct limits applied = { 0 };

	TRY(policy_read_environment(&request->process.env, &profile, err));
	ARRAY_EACH(row, rows) {
		if (!request->supervised)
			*row->value = profile_limit(&profile, row->kind, *row->value);
		applied.of[row->kind] = *row->value;
	}
	return isolation_check_exec(&profile, &applied, err);
}

/* Fails unless the container's monitor can enforce the exec's limits and give its result. */
static int check_monitor(const struct container *c, const struct exec_request *request,
			 struct error *err)
{
	if (request->sub_cgroup)
		return error_set(
			err, EINVAL,
			"an exec with limits or a result gets its own cgroup; leave --cgroup out");
	if (!c->record.monitored)
		return error_set(
			err, ENOTSUP,
			"only a monitor can enforce an exec's limits or give its result; use a "
			"hardened profile, or give this one exec_timeout or exec_memory");
	if (!c->record.protocol && (request->limits.cpu_time_ms || request->limits.output ||
				    request->wants_result || request->attachment.capture_fds))
		return error_set(
			err, EPROTONOSUPPORT,
			"an earlier sbx-runtime created the container, and its monitor cannot "
			"limit an exec's CPU time or output, or give its result; create it again");
	if (request->supervised && !has_limits(&request->limits))
		return 0;
	return cgroup_require(&c->record.cgroup, err);
}

/* An exec that needs no monitor can run without one.  Its refused calls then go uncounted. */
static int connect_monitor(const struct container *c, const struct exec_request *request,
			   struct launch *launch, struct error *err)
{
	if (needs_monitor(request))
		TRY(check_monitor(c, request, err));
	if (!c->record.monitored)
		return 0;

	launch->monitor_fd = monitor_connect(c->dir_fd, err);
	if (launch->monitor_fd != -ECONNREFUSED)
		return launch->monitor_fd < 0 ? launch->monitor_fd : 0;
	if (!needs_monitor(request))
		return 0;
	return error_set(
		err, ECHILD,
		"the container's monitor is dead, so an exec's limits cannot hold; restart the container");
}

static int plan_process_of(const struct container *c, struct exec_request *request,
			   const struct launch *launch, struct hardener *hardener,
			   struct plan *plan, struct error *err)
{
	const struct record *record = &c->record;
	struct plan_options options = { .preserved_fds = request->preserved_fds,
					.monitored = launch->monitor_fd >= 0,
					.old_monitor = !c->record.protocol,
					.no_new_keyring = record->no_new_keyring };

	if (record->config.process)
		inherit(&request->process, record->config.process);
	harden_process(hardener, &request->process);
	TRY(labels_choose_for_exec(hardener, record->config.process, &request->process, err));
	TRY(prepare_filter(c->rt, &record->config, &record->profile, &options.filter, err));
	TRY(isolation_plan_exec(&(struct planner){ c->rt->arena, &record->config, &record->profile,
						   hardener->host, NULL, &options, plan },
				&request->process, launch->namespaces->types, err));
	plan->marked = request->supervised && !record->cgroup.dirs.count;
	TRY(lsm_check(&plan->process.labels, err));
	return attachment_check(&request->attachment, &plan->process, err);
}

/* Returns the settings that give a cgroup the memory controller, with this limit or with none. */
static int plan_memory(struct arena *arena, uint64_t limit, cgroup_settings *settings,
		       struct error *err)
{
	struct opt_i64 size = { true, limit ? (int64_t)limit : -1 };
	/* `swap` is the limit on memory and swap together, so the same size allows no swap. */
	struct oci_resources resources = { .memory = { .limit = size, .swap = size } };
	struct cgroup_layout layout;

	TRY(cgroup_layout_probe(arena, &layout, err));
	TRY(plan_resources(arena, &resources, &layout, false /* updating */, settings, err));
	plan_socket_memory(arena, &resources.memory, &layout, settings);
	return 0;
}

/*
 * Creates the exec's cgroup.  The monitor gets its name first, and so can remove it even if this
 * process is killed.
 */
static int create_cgroup(const struct container *c, const struct exec_request *request,
			 const struct output_pipes *pipes, struct launch *launch, struct error *err)
{
	const struct cgroup *parent = &c->record.cgroup;
	struct arena *arena = c->rt->arena;
	cgroup_settings settings = { 0 };
	uint32_t salt;

	if (getrandom(&salt, sizeof salt, GRND_INSECURE) < 0)
		return error_sys(err, "name the cgroup");

	/* An exec's peak memory can be measured only if the container has the memory controller. */
	bool measured = request->wants_result && isolation_measures_execs(&c->record.profile);
	uint64_t shared = measured ? cgroup_stat(parent, CGROUP_MEMORY_LIMIT) : 0;
	struct exec_announcement announcement = {
		.cgroup_name = arena_printf(arena, "exec-%08x", salt),
		.own_memory = request->limits.memory || shared,
		.limits = request->limits,
		.supervised = request->supervised,
	};
	/* Repeat the container's limit, since Java and others read only their own cgroup's. */
	if (announcement.own_memory)
		TRY(plan_memory(arena,
				request->limits.memory           ?:
					shared < NO_MEMORY_LIMIT ? shared :
								   0,
				&settings, err));

	struct cgroup *cgroup = ARENA_NEW(arena, struct cgroup);
	*cgroup = cgroup_child(arena, parent, announcement.cgroup_name, announcement.own_memory);
	launch->cgroup = cgroup;
	if (launch->monitor_fd >= 0)
		TRY(monitor_announce_exec((struct channel){ launch->monitor_fd, launch->unframed },
					  &announcement, pipes, err));
	return cgroup_child_create(parent, cgroup, &settings, err);
}

/* Creates the exec's streams.  Inside a backend, a supervised exec gets its link too. */
static int open_streams(const struct container *c, const struct exec_request *request,
			struct output_pipes *pipes, struct launch *launch, struct exec_handle *exec,
			struct error *err)
{
	struct attachment attachment = request->attachment;
	AUTO_FD int far_fd = -1;

	if (request->supervised && launch->plan->jail) {
		TRY(isolation_require_extra_fd(&c->record.profile, "a workspace's command", err));
		TRY(command_link_open(attachment.extra_fd, &exec->link_fd, &far_fd, err));
		attachment.extra_fd = &far_fd;
	} else if (attachment.extra_fd) {
		TRY(isolation_require_process(&c->record.profile, "an exec's descriptor 3", err));
	}
	return attachment_open_streams(&attachment, request->limits.output, pipes, launch, err);
}

/* Finds a supervised exec's pid inside the container.  Call it once the program has started. */
static int find_inner_pid(const struct launch *launch, struct exec_handle *exec, struct error *err)
{
	return exec->inner_pid = exec->link_fd < 0 ? process_inner_pid(launch->pidfd) :
						     command_link_wait_for_pid(exec->link_fd, err);
}

/* Creates the exec's streams and cgroup, and keeps a connection to the monitor for its result. */
static int create_host_resources(const struct container *c, const struct exec_request *request,
				 struct launch *launch, struct exec_handle *exec, struct error *err)
{
	AUTO_PIPES struct output_pipes pipes = OUTPUT_PIPES_INIT;

	TRY(scope_move_caller(&c->record.cgroup, err));
	TRY(open_streams(c, request, &pipes, launch, exec, err));
	if (!c->record.monitored || request->sub_cgroup ||
	    (!c->record.cgroup.dirs.count && !request->supervised))
		return 0;
	TRY(create_cgroup(c, request, &pipes, launch, err));
	if (launch->monitor_fd < 0 || !launch->foreground || launch->unframed)
		return 0;

	exec->monitor_fd = fcntl(launch->monitor_fd, F_DUPFD_CLOEXEC, 0);
	return exec->monitor_fd < 0 ? error_sys(err, "keep a connection to the monitor") : 0;
}

/*
 * The container's processes can send SIGSTOP to the new one.  The caller of a supervised exec could
 * then never return to enforce the timeout, so the process is continued until it runs its program.
 */
static int launch_program(const struct exec_request *request, struct launch *launch,
			  struct exec_handle *exec, struct error *err)
{
	struct sigaction before;

	if (request->supervised)
		process_continue_children(&before);
	bool failed = launch_begin(launch, err) < 0 || launch_prepare(launch, err) < 0 ||
		      attachment_deliver(&request->attachment, launch, err) < 0 ||
		      launch_run_program(launch, err) < 0 ||
		      (request->supervised && find_inner_pid(launch, exec, err) < 0);
	if (request->supervised)
		sigaction(SIGCHLD, &before, NULL);
	if (failed)
		launch_abort(launch);
	return failed ? -err->code : 0;
}

int exec_start(struct container *c, struct exec_request *request, struct exec_handle *exec,
	       struct error *err)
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
	TRY(resolve_limits(c, request, err));
	TRY(connect_monitor(c, request, &launch, err));
	TRY(host_probe(&host, c->rt->rootless, err));
	TRY(plan_process_of(c, request, &launch, &hardener, &plan, err));
	container_fill_launch(c, &launch);
	launch.state.status = OCI_RUNNING;
	TRY(create_host_resources(c, request, &launch, exec, err));

	/* The launch may have to wait for a `resume`, which needs the lock. */
	store_unlock(c->dir_fd);
	exec->relay_signals = request->attachment.relay_signals;
	if (exec->relay_signals)
		relay_hold_signals();
	exec->started_ms = clock_now_ms();
	TRY(launch_program(request, &launch, exec, err));

	exec->arena = c->rt->arena;
	exec->limits = request->limits;
	exec->needs_result =
		request->wants_result || request->limits.output || request->attachment.capture_fds;
	exec->unmeasured = !isolation_measures_execs(&c->record.profile) || plan.marked;
	exec->pid = launch.pid;
	exec->cgroup = launch.cgroup;
	exec->mark_fd = fd_take(&launch.mark_fd);
	exec->pidfd = fd_take(&launch.pidfd);
	exec->console_fd = fd_take(&launch.console_fd);
	prepare_log(c->id, &hardener, &plan);
	return 0;
}
