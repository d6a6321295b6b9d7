/*
 * Adapts the container's config to the guest's kernel, and launches its processes.  The host has
 * applied the profile already.  The jail is the container around QEMU, on the host.
 */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cgroup/child.h"
#include "cgroup/stats.h"
#include "cmd/sbx-microvm-init/internal.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "launch/launch.h"

#define WORKLOAD_CGROUP "/workload"
#define AUTO_NAMESPACES __attribute__((cleanup(namespace_set_close)))

/* There is no network namespace, since the guest's network is the container's alone. */
static const uint32_t namespaces[] = {
	CLONE_NEWPID, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNS, CLONE_NEWCGROUP,
};

/*
 * Removes the labels, CPU affinity and OOM score, which apply to the jail.  Sets the terminal's
 * size.
 */
static void adapt_process(struct oci_process *process, struct winsize size)
{
	process->apparmor_profile = process->selinux_label = NULL;
	process->exec_cpu_affinity = (struct oci_cpu_affinity){ 0 };
	process->oom_score_adj.set = false;
	if (size.ws_row || size.ws_col)
		process->console_size = (struct oci_box){ size.ws_row, size.ws_col };
}

/* Reduces the config to what applies under the guest's kernel.  The jail enforces the rest. */
static int adapt_config(struct arena *arena, struct oci_config *config, struct error *err)
{
	const struct oci_linux os = config->os;

	config->root = (struct oci_root){ GUEST_ROOT };
	config->os = (struct oci_linux){
		.resources = { .memory.limit = os.resources.memory.limit,
			       .pids = os.resources.pids },
		.seccomp = os.seccomp,
		.masked_paths = os.masked_paths,
		.readonly_paths = os.readonly_paths,
		.personality = os.personality,
	};
	ARRAY_EACH(type, namespaces)
		LIST_PUSH(arena, &config->os.namespaces)->type = *type;
	return guest_adapt_mounts(arena, config, err);
}

/* Keeps the new process running, since init would wait for ever if the workload stopped it. */
static bool launch_unstoppably(struct launch *launch, struct error *err)
{
	struct sigaction action;
	sigset_t none, blocked;

	sigemptyset(&none);
	process_continue_children(&action);
	sigprocmask(SIG_SETMASK, &none, &blocked);
	bool done = launch_begin(launch, err) >= 0 && launch_prepare(launch, err) >= 0 &&
		    launch_run_program(launch, err) >= 0;
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	sigaction(SIGCHLD, &action, NULL);
	raise(SIGCHLD); /* in place of any that the handler has taken */
	return done;
}

static int launch_process(struct launch *launch, struct workload_process *process,
			  struct error *err)
{
	if (!launch_unstoppably(launch, err)) {
		launch_abort(launch);
		process->cannot_run = err->kind == ERROR_CANNOT_EXECUTE;
		return -err->code;
	}
	process->pid = launch->pid;
	process->inner_pid = process_inner_pid(launch->pidfd);
	process->console_fd = fd_take(&launch->console_fd);
	return 0;
}

/* Puts the spec's seccomp filters in the plan.  The host compiled them, since it is faster. */
static void use_host_filters(const struct runner_spec *spec, struct plan *plan)
{
	for (size_t i = 0; i < COUNT_OF(spec->filters); i++)
		plan->process.filters[i] = (struct filter){ (const void *)spec->filters[i].items,
							    (uint16_t)spec->filters[i].count };
}

/* Sets the sysctls for the whole guest.  The level allows only a few, all about the network. */
static int set_sysctls(struct arena *arena, const struct oci_config *config, struct error *err)
{
	LIST_EACH(sysctl, config->os.sysctl) {
		char *path = arena_printf(arena, "/proc/sys/%s", sysctl->key);

		for (char *dot = path; (dot = strchr(dot, '.'));)
			*dot = '/';
		if (file_write_small(AT_FDCWD, path, sysctl->value) < 0)
			return error_sys(err, "linux.sysctl.%s", sysctl->key);
	}
	return 0;
}

static int plan_init(struct workload *w, const struct planner *p, struct runner_spec *spec,
		     struct error *err)
{
	TRY(set_sysctls(p->arena, &spec->config, err));
	TRY(adapt_config(p->arena, &spec->config, err));
	TRY(host_probe(&w->host, false /* rootless */, err));
	TRY(plan_container(p, err));
	/* In the container's mount namespace, an earlier mount may cover a bind's source. */
	LIST_EACH(mount, p->plan->rootfs.mounts)
		mount->from_host = mount->kind == PLAN_BIND;
	/* The device filter is slow to load, and needless for a process that cannot mknod(). */
	p->plan->filter_devices =
		!spec->profile.hardened || spec->profile.capabilities & CAP_BIT(CAP_MKNOD);
	TRY(cgroup_plan(&w->arena, p->cgroups,
			&(struct cgroup_request){ WORKLOAD_CGROUP, p->plan->settings }, &w->cgroup,
			err));
	return cgroup_create(&w->cgroup, &p->plan->settings, err);
}

static int plan_guest_exec(const struct workload *w, const struct planner *p,
			   struct namespace_set *joined, struct error *err)
{
	if (namespace_add_process(joined, w->pid, err) < 0 || !(joined->types & CLONE_NEWPID))
		return error_set(err, ESRCH, "cannot exec in a stopped container");
	return plan_exec(p, p->config->process, joined->types, err);
}

static const char *exec_cgroup_name(struct arena *arena, uint32_t exec)
{
	return arena_printf(arena, "exec-%u", exec);
}

static int create_exec_cgroup(struct launch *launch, uint32_t exec, struct error *err)
{
	launch->sub_cgroup = exec_cgroup_name(launch->arena, exec);

	const char *path =
		arena_printf(launch->arena, CGROUP_ROOT WORKLOAD_CGROUP "/%s", launch->sub_cgroup);
	return mkdir(path, 0755) < 0 ? error_sys(err, "make the cgroup %s", path) : 0;
}

int workload_signal_exec(const struct workload *w, uint32_t exec, int signal, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup cgroup = cgroup_child(&arena, &w->cgroup, exec_cgroup_name(&arena, exec),
					    false /* limits_memory */);

	int result = cgroup_signal(&cgroup, signal, err);
	return result == -ENOENT ? 0 : result;
}

void workload_remove_execs(void)
{
	glob_t found = { 0 };

	glob(CGROUP_ROOT WORKLOAD_CGROUP "/exec-*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		rmdir(found.gl_pathv[i]); /* which fails while it has a process */
	globfree(&found);
}

/* Keeps the memory limit from killing a workspace's init, and tells the host that it runs. */
static int finish_idle_start(struct arena *arena, const struct workload_process *process,
			     struct error *err)
{
	if (file_write_small(AT_FDCWD, arena_printf(arena, "/proc/%d/oom_score_adj", process->pid),
			     "-1000") < 0 ||
	    write(process->extra_fd, ".", 1) != 1)
		return error_sys(err, "report the start");
	return 0;
}

int workload_start(struct workload *w, struct workload_process *process, struct error *err)
{
	static const struct cgroup_layout layout = { CGROUP_ROOT, "/" };
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_NAMESPACES struct namespace_set joined = { 0 };
	struct runner_spec spec = { 0 };
	struct plan plan = { 0 };
	AUTO_LAUNCH struct launch launch = { &arena, &plan, &w->cgroup, LAUNCH_INIT,
					     .namespaces = &joined };

	TRY(runner_spec_parse(&arena, process->spec, &spec, err));
	adapt_process(spec.config.process, process->size);

	struct profile profile = { .hardened = spec.profile.hardened };
	struct plan_options options = { .reaper = spec.reaper && !w->pid,
					.idle = spec.idle,
					.no_new_keyring = true };
	struct planner p = { &arena, &spec.config, &profile, &w->host, &layout, &options, &plan };
	TRY(w->pid ? plan_guest_exec(w, &p, &joined, err) : plan_init(w, &p, &spec, err));
	use_host_filters(&spec, &plan);
	if (plan.reaper)
		TRY(unixsock_pair(&w->notices_fd, &launch.monitor_fd, err));
	if (w->pid)
		TRY(create_exec_cgroup(&launch, process->exec, err));
	if (process->extra_fd >= 0 && !spec.idle)
		launch.program_fds[PROGRAM_EXTRA_FD] = fd_take(&process->extra_fd);
	TRY(launch_process(&launch, process, err));
	if (!w->pid)
		w->pid = process->pid;
	return spec.idle ? finish_idle_start(&arena, process, err) : 0;
}

int workload_limit_memory(uint32_t pages, struct error *err)
{
	char text[32];

	snprintf(text, sizeof text, "%" PRIu64, (uint64_t)pages * LINK_PAGE_BYTES);
	if (file_write_small(AT_FDCWD, CGROUP_ROOT WORKLOAD_CGROUP "/memory.max", text) < 0)
		return error_sys(err, "change the memory limit");
	return 0;
}

void workload_read_notices(struct workload *workload)
{
	if (workload->notices_fd >= 0)
		workload->status = launch_command_status(workload->notices_fd, workload->status);
}

bool workload_is_over(const struct workload *workload)
{
	return workload->status >= 0 && cgroup_stat(&workload->cgroup, CGROUP_PIDS_CURRENT) == 1;
}

uint8_t workload_hits(const struct workload *workload)
{
	return (cgroup_stat(&workload->cgroup, CGROUP_OOM_KILLS) ? EXIT_HIT_MEMORY : 0) |
	       (cgroup_stat(&workload->cgroup, CGROUP_PIDS_REFUSED) ? EXIT_HIT_PIDS : 0);
}
