/* From the config, as it was hardened for the host, to processes in the guest. */
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "cgroup/stats.h"
#include "cmd/sbx-microvm-init/guest.h"
#include "kernel/inroot.h"
#include "kernel/unixsock.h"
#include "launch/launch.h"

#define WORKLOAD_CGROUP "/workload"
#define AUTO_NAMESPACES __attribute__((cleanup(namespace_set_close)))

/* The guest's own network has nothing but a loopback. */
static const uint32_t namespaces[] = {
	CLONE_NEWPID, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNS, CLONE_NEWCGROUP,
};

/* Labels, and the place among the host's CPUs and victims, are the jail's. */
static void localise_process(struct oci_process *process, struct winsize size)
{
	process->apparmor_profile = process->selinux_label = NULL;
	process->exec_cpu_affinity = (struct oci_cpu_affinity){ 0 };
	process->oom_score_adj.set = false;
	if (size.ws_row || size.ws_col)
		process->console_size = (struct oci_box){ size.ws_row, size.ws_col };
}

/* The host has made the bind already, so its source is what the root shows at its destination. */
static int bind_again(struct arena *arena, int root_fd, const struct oci_mount *asked,
		      struct oci_mount *bind, struct error *err)
{
	static const char kept[] = "ro rro nosuid rnosuid noexec rnoexec";
	char source[PATH_MAX + 1] = "";

	AUTO_FD int fd = inroot_open(root_fd, asked->destination, O_PATH, err);
	TRY(fd);
	if (readlink(arena_printf(arena, "/proc/self/fd/%d", fd), source, PATH_MAX) < 0)
		return error_sys(err, "find %s", asked->destination);
	*bind = oci_mount_make(arena, "bind", arena_printf(arena, "%s", source), asked->destination,
			       "rbind");
	LIST_EACH(option, asked->options)
		if (text_has_word(kept, *option))
			*LIST_PUSH(arena, &bind->options) = *option;
	return 0;
}

static bool is_covered(struct arena *arena, const struct oci_config *config, const char *path)
{
	LIST_EACH(earlier, config->mounts)
		if (path_within(path_clean(arena, path), path_clean(arena, earlier->destination)))
			return true;
	return false;
}

/* The host enforces "ro", but only sees a file being read when it is run. */
static bool restricts_programs(const struct oci_config *config, const struct oci_mount *bind)
{
	return oci_mount_has_option(bind, "noexec") || oci_mount_has_option(bind, "rnoexec") ||
	       (!config->process->no_new_privileges &&
		(oci_mount_has_option(bind, "nosuid") || oci_mount_has_option(bind, "rnosuid")));
}

/* A mount of the host's becomes one here when it is entered.  Till then it can pass for the root.
 */
static void enter_mount(int root_fd, const char *path)
{
	int fd = inroot_open(root_fd, path, O_PATH | O_DIRECTORY, &(struct error){ 0 });
	fd_drop(&fd);
}

static struct oci_mount without_label(struct arena *arena, const struct oci_mount *asked)
{
	struct oci_mount mount = { asked->destination, asked->type, asked->source };

	LIST_EACH(option, asked->options)
		if (!text_starts(*option, "context="))
			*LIST_PUSH(arena, &mount.options) = *option;
	return mount;
}

/* The kernel's own filesystems are made anew.  Others are used as they lie in the root, where that
 * will do. */
static int localise_mounts(struct arena *arena, struct oci_config *config, struct error *err)
{
	static const char own_types[] = "proc sysfs devpts mqueue cgroup cgroup2 tmpfs";
	__auto_type asked = config->mounts;

	AUTO_FD int root_fd = open(GUEST_ROOT, O_PATH | O_CLOEXEC);
	config->mounts = (__typeof__(asked)){ 0 };
	LIST_EACH(mount, asked) {
		bool covered = is_covered(arena, config, mount->destination);
		bool bind = oci_mount_is_bind(mount) || !text_has_word(own_types, mount->type);

		if (bind && !covered && !restricts_programs(config, mount))
			continue;
		if (!covered)
			enter_mount(root_fd, mount->destination);

		struct oci_mount *local = LIST_PUSH(arena, &config->mounts);
		if (bind)
			TRY(bind_again(arena, root_fd, mount, local, err));
		else
			*local = without_label(arena, mount);
	}
	return 0;
}

/* Keeps what applies to a process under this kernel.  The jail has seen to the rest. */
static int localise(struct arena *arena, struct oci_config *config, struct error *err)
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
	return localise_mounts(arena, config, err);
}

static int launch_process(struct launch *launch, struct workload_process *process,
			  struct error *err)
{
	if (launch_begin(launch, err) < 0 || launch_prepare(launch, err) < 0 ||
	    launch_release(launch, err) < 0) {
		launch_abort(launch);
		process->cannot_run = launch->cannot_run;
		return -err->code;
	}
	process->pid = launch->pid;
	process->console_fd = fd_take(&launch->console_fd);
	return 0;
}

/* They were compiled on the host, where that is quicker. */
static void take_filters(const struct runner_spec *job, struct plan *plan)
{
	for (size_t i = 0; i < COUNT_OF(job->filters); i++)
		plan->process.filters[i] = (struct filter){ (const void *)job->filters[i].items,
							    (uint16_t)job->filters[i].count };
}

/* The level admits only a few, all about the network. */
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

static int plan_first(struct workload *w, const struct planner *p, struct runner_spec *job,
		      struct error *err)
{
	TRY(set_sysctls(p->arena, &job->config, err));
	TRY(localise(p->arena, &job->config, err));
	host_probe(&w->host, false);
	TRY(plan_container(p, err));
	/* A process that can make no node needs no filter on them, which is slow to load. */
	p->plan->filter_devices =
		!job->profile.hardened || job->profile.capabilities & CAP_BIT(CAP_MKNOD);
	TRY(cgroup_place(&w->arena, p->cgroups,
			 &(struct cgroup_request){ WORKLOAD_CGROUP, p->plan->settings }, &w->cgroup,
			 err));
	return cgroup_create(&w->cgroup, &p->plan->settings, err);
}

static int plan_next(const struct workload *w, const struct planner *p,
		     struct namespace_set *joined, struct error *err)
{
	if (namespace_add_process(joined, w->pid, err) < 0 || !(joined->types & CLONE_NEWPID))
		return error_set(err, ESRCH, "cannot exec in a stopped container");
	return plan_exec(p, p->config->process, joined->types, err);
}

static const char *cgroup_of(struct arena *arena, unsigned exec)
{
	return arena_printf(arena, CGROUP_ROOT WORKLOAD_CGROUP "/exec-%u", exec);
}

static int enclose_exec(struct workload *w, struct launch *launch, struct workload_process *process,
			struct error *err)
{
	process->exec = ++w->execs;

	const char *path = cgroup_of(launch->arena, process->exec);
	launch->sub_cgroup = strrchr(path, '/') + 1;
	return mkdir(path, 0755) < 0 ? error_sys(err, "make the cgroup %s", path) : 0;
}

void workload_end_exec(unsigned exec, bool kill)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = cgroup_of(&arena, exec);

	if (kill)
		file_write_small(AT_FDCWD, path_from(&arena, path, "cgroup.kill"), "1");
	else
		rmdir(path);
}

int workload_start(struct workload *w, struct workload_process *process, struct error *err)
{
	static const struct cgroup_layout layout = { CGROUP_ROOT, "/" };
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_NAMESPACES struct namespace_set joined = { 0 };
	struct runner_spec job = { 0 };
	struct plan plan = { 0 };
	AUTO_LAUNCH struct launch launch = { &arena, &plan, &w->cgroup, LAUNCH_INIT,
					     .namespaces = &joined };

	TRY(runner_spec_parse(&arena, process->spec, &job, err));
	localise_process(job.config.process, process->size);

	struct profile profile = { .hardened = job.profile.hardened };
	struct plan_options options = { .reaper = job.reaper && !w->pid, .no_new_keyring = true };
	struct planner p = { &arena, &job.config, &profile, &w->host, &layout, &options, &plan };
	TRY(w->pid ? plan_next(w, &p, &joined, err) : plan_first(w, &p, &job, err));
	take_filters(&job, &plan);
	if (plan.reaper)
		TRY(unixsock_pair(&w->notices_fd, &launch.monitor_fd, err));
	if (w->pid)
		TRY(enclose_exec(w, &launch, process, err));
	TRY(launch_process(&launch, process, err));
	w->pid = w->pid ?: process->pid;
	return 0;
}

int workload_status(const struct workload *workload, int status)
{
	return workload->notices_fd < 0 ? status :
					  launch_command_status(workload->notices_fd, status);
}

uint8_t workload_hits(const struct workload *workload)
{
	return (cgroup_stat(&workload->cgroup, CGROUP_OOM_KILLS) ? EXIT_HIT_MEMORY : 0) |
	       (cgroup_stat(&workload->cgroup, CGROUP_PIDS_REFUSED) ? EXIT_HIT_PIDS : 0);
}
