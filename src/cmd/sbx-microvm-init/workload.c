/*
 * Adapts the container's config to the guest's kernel, and launches its processes.  The host has
 * applied the profile already.  The jail is the container around QEMU, on the host.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "cgroup/stats.h"
#include "cmd/sbx-microvm-init/internal.h"
#include "kernel/inroot.h"
#include "kernel/unixsock.h"
#include "launch/launch.h"

#define WORKLOAD_CGROUP "/workload"
#define AUTO_NAMESPACES __attribute__((cleanup(namespace_set_close)))

/* There is no network namespace, since the guest's network has only a loopback. */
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

/*
 * Makes a bind mount for the guest.  The host has mounted the source already, so the new source is
 * the destination's path below GUEST_ROOT.
 */
static int make_bind(struct arena *arena, int root_fd, const struct oci_mount *requested,
		     struct oci_mount *bind, struct error *err)
{
	static const char kept[] = "ro rro nosuid rnosuid noexec rnoexec";
	char source[PATH_MAX + 1] = "";

	AUTO_FD int fd = inroot_open(root_fd, requested->destination, O_PATH, err);
	TRY(fd);
	if (readlink(arena_printf(arena, "/proc/self/fd/%d", fd), source, PATH_MAX) < 0)
		return error_sys(err, "find %s", requested->destination);
	*bind = oci_mount_make(arena, "bind", arena_printf(arena, "%s", source),
			       requested->destination, "rbind");
	LIST_EACH(option, requested->options)
		if (text_has_word(kept, *option))
			*LIST_PUSH(arena, &bind->options) = *option;
	return 0;
}

/* Returns whether `path` is at or below one of the mounts that `config` has so far. */
static bool is_covered(struct arena *arena, const struct oci_config *config, const char *path)
{
	LIST_EACH(earlier, config->mounts)
		if (path_within(path_clean(arena, path), path_clean(arena, earlier->destination)))
			return true;
	return false;
}

/*
 * Returns whether a bind mount has noexec or nosuid, which only the guest can enforce.  The host
 * enforces "ro", but sees the execution of a file as a mere read.
 */
static bool restricts_programs(const struct oci_config *config, const struct oci_mount *bind)
{
	return oci_mount_has_option(bind, "noexec") || oci_mount_has_option(bind, "rnoexec") ||
	       (!config->process->no_new_privileges &&
		(oci_mount_has_option(bind, "nosuid") || oci_mount_has_option(bind, "rnosuid")));
}

/*
 * Opens a directory, so that virtiofs turns a mount of the host there into a mount in the guest.
 * Until then, the directory can be mistaken for the root.
 */
static void trigger_submount(int root_fd, const char *path)
{
	int fd = inroot_open(root_fd, path, O_PATH | O_DIRECTORY, &(struct error){ 0 });
	fd_drop(&fd);
}

static struct oci_mount without_label(struct arena *arena, const struct oci_mount *requested)
{
	struct oci_mount mount = { requested->destination, requested->type, requested->source };

	LIST_EACH(option, requested->options)
		if (!text_starts(*option, "context="))
			*LIST_PUSH(arena, &mount.options) = *option;
	return mount;
}

/*
 * Rewrites the mounts for the guest.  The kernel's own filesystems are mounted afresh.  The others
 * are visible below GUEST_ROOT already, and are bound again only if an earlier mount covers them or
 * they restrict programs.
 */
static int adapt_mounts(struct arena *arena, struct oci_config *config, struct error *err)
{
	static const char own_types[] = "proc sysfs devpts mqueue cgroup cgroup2 tmpfs";
	__auto_type requested = config->mounts;

	AUTO_FD int root_fd = open(GUEST_ROOT, O_PATH | O_CLOEXEC);
	config->mounts = (__typeof__(requested)){ 0 };
	LIST_EACH(mount, requested) {
		bool covered = is_covered(arena, config, mount->destination);
		bool bind = oci_mount_is_bind(mount) || !text_has_word(own_types, mount->type);

		if (bind && !covered && !restricts_programs(config, mount))
			continue;
		if (!covered)
			trigger_submount(root_fd, mount->destination);

		struct oci_mount *local = LIST_PUSH(arena, &config->mounts);
		if (bind)
			TRY(make_bind(arena, root_fd, mount, local, err));
		else
			*local = without_label(arena, mount);
	}
	return 0;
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
	return adapt_mounts(arena, config, err);
}

static int launch_process(struct launch *launch, struct workload_process *process,
			  struct error *err)
{
	if (launch_begin(launch, err) < 0 || launch_prepare(launch, err) < 0 ||
	    launch_run_program(launch, err) < 0) {
		launch_abort(launch);
		process->cannot_run = err->kind == ERROR_CANNOT_EXECUTE;
		return -err->code;
	}
	process->pid = launch->pid;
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

static const char *exec_cgroup_path(struct arena *arena, unsigned exec)
{
	return arena_printf(arena, CGROUP_ROOT WORKLOAD_CGROUP "/exec-%u", exec);
}

static int create_exec_cgroup(struct workload *w, struct launch *launch,
			      struct workload_process *process, struct error *err)
{
	process->exec = ++w->execs;

	const char *path = exec_cgroup_path(launch->arena, process->exec);
	launch->sub_cgroup = strrchr(path, '/') + 1;
	return mkdir(path, 0755) < 0 ? error_sys(err, "make the cgroup %s", path) : 0;
}

void workload_end_exec(unsigned exec, bool kill)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = exec_cgroup_path(&arena, exec);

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
	struct runner_spec spec = { 0 };
	struct plan plan = { 0 };
	AUTO_LAUNCH struct launch launch = { &arena, &plan, &w->cgroup, LAUNCH_INIT,
					     .namespaces = &joined };

	TRY(runner_spec_parse(&arena, process->spec, &spec, err));
	adapt_process(spec.config.process, process->size);

	struct profile profile = { .hardened = spec.profile.hardened };
	struct plan_options options = { .reaper = spec.reaper && !w->pid, .no_new_keyring = true };
	struct planner p = { &arena, &spec.config, &profile, &w->host, &layout, &options, &plan };
	TRY(w->pid ? plan_guest_exec(w, &p, &joined, err) : plan_init(w, &p, &spec, err));
	use_host_filters(&spec, &plan);
	if (plan.reaper)
		TRY(unixsock_pair(&w->notices_fd, &launch.monitor_fd, err));
	if (w->pid)
		TRY(create_exec_cgroup(w, &launch, process, err));
	TRY(launch_process(&launch, process, err));
	if (!w->pid)
		w->pid = process->pid;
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
