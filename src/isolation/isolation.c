#include "isolation/isolation.h"

#include <linux/sched.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "isolation/internal.h"
#include "isolation/view.h"
#include "kernel/apparmor.h"
#include "kernel/libexec.h"
#include "protocol/runner_spec.h"

/*
 * Engines set these sysctls for every container.  They only permit low ports and ping sockets,
 * which no level restricts.
 */
static const char harmless_sysctls[] =
	"net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range";

/* The type, mount point and options of the filesystems that every jail has. */
static const char *const jail_mounts[][3] = {
	{ "proc", "/proc", "nosuid,noexec,nodev,ro" },
	{ "tmpfs", "/dev", "nosuid,noexec,mode=755" },
	{ "devpts", "/dev/pts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620" },
	{ "tmpfs", "/run", "nosuid,nodev,mode=1777" },
};

/*
 * Returns whether a mount is a view of the kernel, such as /proc.  The backend provides those
 * itself.  If the host mounted them, the backend's file server would expose the host's.
 */
static bool is_kernel_filesystem(const struct oci_mount *mount)
{
	return !oci_mount_is_bind(mount) &&
	       text_has_word("proc sysfs devpts mqueue cgroup cgroup2", mount->type);
}

/* Returns the description of a level, or NULL for the process level. */
static const struct level *level_of(enum isolation isolation)
{
	static const struct level *const levels[ISOLATION_LEVELS] = {
		[ISOLATION_GVISOR] = &level_gvisor,
		[ISOLATION_MICROVM] = &level_microvm,
		[ISOLATION_WASM] = &level_wasm,
	};
	return levels[isolation];
}

static const char *level_name(const struct profile *profile)
{
	return named_value_name(profile_isolation_names, profile->isolation);
}

int isolation_require_process(const struct profile *profile, const char *what, struct error *err)
{
	if (!profile->isolation)
		return 0;
	return error_set(
		err, ENOTSUP,
		"the isolation level %s cannot honour %s; do without, or use the level process",
		level_name(profile), what);
}

int isolation_require_extra_fd(const struct profile *profile, const char *what, struct error *err)
{
	const struct level *level = level_of(profile->isolation);

	if (!level || level->passes_extra_fd)
		return 0;
	return error_set(err, ENOTSUP, "the isolation level %s cannot run %s; use another level",
			 level_name(profile), what);
}

/* Refuses the features that no level above process supports. */
static int check_config(const struct planner *p, struct error *err)
{
	const struct oci_config *config = p->config;
	const struct oci_namespace *pids = oci_find_namespace(config, CLONE_NEWPID);
	const struct oci_namespace *mounts = oci_find_namespace(config, CLONE_NEWNS);
	const char *what = NULL;

	if (!pids || pids->path || !mounts || mounts->path)
		what = "a shared pid or mount namespace";
	if (config->hooks.at[OCI_START_CONTAINER].count)
		what = "startContainer hooks, which would run outside its backend";
	if (p->options->fixed_addresses)
		what = "--deterministic";
	LIST_EACH(sysctl, config->os.sysctl)
		if (!text_has_word(harmless_sysctls, sysctl->key))
			what = arena_printf(p->arena, "linux.sysctl.%.200s", sysctl->key);
	LIST_EACH(device, config->os.devices)
		if (!p->profile->hardened || device->type == OCI_DEVICE_FIFO)
			what = arena_printf(p->arena, "the device %.200s", device->path);
	return what ? isolation_require_process(p->profile, what, err) : 0;
}

static filter_code copy_filter(struct arena *arena, const struct filter *filter)
{
	return (filter_code){ arena_copy(arena, filter->code,
					 filter->length * sizeof *filter->code),
			      filter->length };
}

/*
 * Writes the runner spec into the plan.  The filters come from the workload's plan, which is made
 * without a monitor, and so has no seccomp listener.
 */
static int plan_runner_spec(const struct planner *p, const struct oci_process *process,
			    struct error *err)
{
	const struct plan_process *planned = &p->plan->process;
	struct oci_process copy = *process;
	struct runner_spec spec = {
		.version = RUNNER_SPEC_VERSION,
		.config = *p->config,
		.profile = *p->profile,
		.filters = { copy_filter(p->arena, &planned->filters[0]),
			     copy_filter(p->arena, &planned->filters[1]) },
		.sealed_network = p->plan->sealed_network && p->plan->created & CLONE_NEWNET &&
				  !p->plan->gateway && !p->plan->late_gateway,
		.reaper = p->plan->reaper,
		.idle = p->plan->idle,
	};

	if (planned->preserved_fds)
		return isolation_require_process(p->profile, "preserved descriptors", err);
	if (p->config->os.seccomp && p->config->os.seccomp->listener_path)
		return isolation_require_process(p->profile, "a seccomp agent", err);
	copy.env = (string_list){ planned->env.items, planned->env.count };
	spec.config.process = &copy;
	p->plan->runner_spec = schema_to_text(p->arena, &runner_spec_schema, &spec, JSON_COMPACT);
	return 0;
}

/*
 * Returns the jail's configuration without its mounts.  The runner gets none of the workload's
 * environment, since LD_PRELOAD would run the workload's code outside the backend.
 */
static struct jail default_jail(const struct planner *p, const struct level *level,
				const struct oci_process *process)
{
	struct oci_process *runner = arena_copy(p->arena, process, sizeof *process);
	struct jail jail = { p->arena, p->host, p->config, *p->profile, *p->config };

	runner->args = runner->env = (string_list){ 0 };
	*LIST_PUSH(p->arena, &runner->args) = path_from(p->arena, JAIL_BACKEND, level->runner);
	*LIST_PUSH(p->arena, &runner->args) = p->plan->exec ? "exec" : "run";
	*LIST_PUSH(p->arena, &runner->env) = "HOME=/run";
	runner->cwd = "/";
	runner->capabilities = ARENA_NEW(p->arena, struct oci_capabilities);
	runner->no_new_privileges = true;

	jail.config.process = runner;
	jail.profile.hardened = true;
	jail.profile.root = ROOT_AS_ASKED;
	jail.profile.limits = jail.profile.max_limits = (struct limits){ 0 };
	if (level->set_privileges)
		level->set_privileges(&jail);
	if (p->profile->hardened && process->apparmor_profile && level->apparmor_profile)
		runner->apparmor_profile = level->apparmor_profile;
	return jail;
}

/* Replaces the workload's mounts and devices with the jail's.  `image` may be NULL. */
static int add_jail_mounts(struct jail *jail, const struct level *level, const char *image,
			   struct error *err)
{
	struct oci_config *config = &jail->config;

	config->root.readonly = true;
	config->hooks = (struct oci_hooks){ 0 };
	config->mounts = (__typeof__(config->mounts)){ 0 };
	config->os.devices = (__typeof__(config->os.devices)){ 0 };
	config->os.resources.devices = (__typeof__(config->os.resources.devices)){ 0 };
	config->os.rootfs_propagation = 0;
	ARRAY_EACH(row, jail_mounts)
		*LIST_PUSH(jail->arena, &config->mounts) =
			oci_mount_make(jail->arena, (*row)[0], (*row)[0], (*row)[1], (*row)[2]);
	for (const char *const *dir = view_system_dirs; *dir; dir++)
		TRY(view_bind(jail->arena, *dir, *dir, config, &jail->files, err));
	TRY(view_bind(jail->arena, "/etc/ld.so.cache", "/etc/ld.so.cache", config, &jail->files,
		      err));

	TRY(level->add_mounts(jail, err));
	if (level->add_overhead)
		level->add_overhead(&config->os.resources);
	if (image)
		TRY(jail_bind_readonly(jail, image, JAIL_IMAGE, err));
	if (jail_bind_readonly(jail, libexec_path(jail->arena, level->runner),
			       config->process->args.items[0], err) < 0)
		return error_add(err, "install it with the runtime");
	return 0;
}

/*
 * Returns a planner for the jail.  It is not `monitored`, since system calls that are denied to the
 * backend must not be reported as the workload's.
 */
static struct planner jail_planner(const struct planner *p, const struct jail *jail)
{
	struct plan_options *options = arena_copy(p->arena, p->options, sizeof *options);

	options->monitored = options->idle = false;
	options->scratch_root = options->reaper = true;
	options->files = jail->files;
	options->image_layers = (plan_stack){ 0 };
	options->host_disk = NULL;
	if (!jail->config.os.seccomp)
		options->filter = (struct filter){ 0 };
	return (struct planner){ p->arena,
				 &jail->config,
				 &jail->profile,
				 p->host,
				 p->cgroups,
				 options,
				 ARENA_NEW(p->arena, struct plan) };
}

/* Plans the workload's root and process, leaving out what the backend provides. */
static int plan_workload(const struct planner *p, const struct level *level, const char *empty_dir,
			 struct error *err)
{
	struct oci_config config = *p->config;
	struct plan_options options = *p->options;
	struct planner workload = *p;

	workload.config = &config;
	workload.options = &options;
	options.monitored = false;
	config.mounts = (__typeof__(config.mounts)){ 0 };
	LIST_EACH(mount, p->config->mounts)
		if (!is_kernel_filesystem(mount))
			*LIST_PUSH(p->arena, &config.mounts) = *mount;
	if (level->hides_image) {
		config.root = (struct oci_root){ empty_dir, .readonly = true };
		options.scratch_root = true;
	}

	TRY(plan_container(&workload, err));
	/*
	 * Create the mount points for the backend's own mounts, since the root may be read-only
	 * later.
	 */
	LIST_EACH(mount, p->config->mounts)
		if (is_kernel_filesystem(mount) && !level->hides_image)
			*LIST_PUSH(p->arena, &p->plan->rootfs.mount_points) =
				path_clean(p->arena, mount->destination);
	p->plan->rootfs.devices.count = 0;
	p->plan->rootfs.dev_links = false;
	p->plan->finds_program = !level->hides_image;
	return plan_runner_spec(p, config.process, err);
}

int isolation_plan(const struct planner *p, const char *empty_dir, struct error *err)
{
	const struct level *level = level_of(p->profile->isolation);
	struct plan *plan = p->plan;

	if (!level)
		return plan_container(p, err);
	TRY(check_config(p, err));
	TRY(plan_workload(p, level, empty_dir, err));

	const char *image = p->options->scratch_root ? p->options->image : p->config->root.path;
	struct jail jail = default_jail(p, level, p->config->process);
	if (add_jail_mounts(&jail, level, level->hides_image ? image : NULL, err) < 0)
		return error_wrap(err, "the isolation level %s", level_name(p->profile));
	if (level->private_network && !(plan->created & CLONE_NEWNET))
		return isolation_require_process(p->profile,
						 "a network shared with another container", err);
	struct planner outer = jail_planner(p, &jail);
	TRY(plan_container(&outer, err));

	outer.plan->decoy_network = plan->decoy_network;
	outer.plan->rootfs.first_number = (int)plan->rootfs.mounts.count;
	plan->rootfs.jail_rootfs = &outer.plan->rootfs;
	plan->settings = outer.plan->settings;
	plan->device_rules = outer.plan->device_rules;
	plan->jail = outer.plan;
	return 0;
}

int isolation_plan_exec(const struct planner *p, const struct oci_process *process, uint32_t joined,
			struct error *err)
{
	const struct level *level = level_of(p->profile->isolation);
	struct plan_options options = *p->options;
	struct planner workload = *p;

	if (!level)
		return plan_exec(p, process, joined, err);
	workload.options = &options;
	options.monitored = false;
	TRY(plan_exec(&workload, process, joined, err));
	TRY(plan_runner_spec(p, process, err));

	struct jail jail = default_jail(p, level, process);
	struct planner outer = jail_planner(p, &jail);
	p->plan->finds_program = !level->hides_image;
	p->plan->jail = outer.plan;
	return plan_exec(&outer, jail.config.process, joined, err);
}

int isolation_check_exec(const struct profile *profile, const struct limits *limits,
			 struct error *err)
{
	const struct level *level = level_of(profile->isolation);

	if (!level)
		return 0;
	if (limits->of[LIMIT_EXEC_TIMEOUT] && !level->can_kill_exec)
		return isolation_require_process(profile, "an exec's timeout", err);
	if (limits->of[LIMIT_EXEC_OUTPUT] && !level->can_kill_exec)
		return isolation_require_process(profile, "an exec's output limit", err);
	if (limits->of[LIMIT_EXEC_MEMORY] && !level->execs_in_cgroup)
		return isolation_require_process(profile, "an exec's memory limit", err);
	if (limits->of[LIMIT_EXEC_CPU_TIME] && !level->execs_in_cgroup)
		return isolation_require_process(profile, "an exec's CPU time limit", err);
	return 0;
}

int isolation_check_rules(const struct profile *profile, const struct egress *egress,
			  struct error *err)
{
	const struct level *level = level_of(profile->isolation);

	return level && level->check_rules ? level->check_rules(egress, err) : 0;
}

int isolation_load_apparmor(const struct profile *profile, struct error *err)
{
	const struct level *level = level_of(profile->isolation);

	return level && level->apparmor_profile ?
		       apparmor_ensure_loaded(level->apparmor_profile, err) :
		       0;
}

bool isolation_measures_execs(const struct profile *profile)
{
	const struct level *level = level_of(profile->isolation);

	return !level || level->execs_in_cgroup;
}

int isolation_plan_update(const struct profile *profile, const struct oci_resources *before,
			  struct oci_resources *resources, struct error *err)
{
	const struct level *level = level_of(profile->isolation);
	if (!level)
		return 0;

	if (resources->pids.limit.value != before->pids.limit.value && !level->execs_in_cgroup)
		return isolation_require_process(profile, "a new limit of processes", err);
	if (level->add_overhead)
		level->add_overhead(resources);
	return 0;
}

bool isolation_owns_memory(const struct profile *profile)
{
	const struct level *level = level_of(profile->isolation);

	return level && level->limit_memory;
}

int isolation_limit_memory(const struct profile *profile, int root_fd, uint64_t bytes,
			   struct error *err)
{
	if (level_of(profile->isolation)->limit_memory(root_fd, bytes, err) < 0)
		return error_wrap(err, "change the memory limit");
	return 0;
}

int isolation_file_cache_ms(const struct profile *profile)
{
	const struct level *level = level_of(profile->isolation);

	return level ? level->file_cache_ms : 0;
}

int isolation_probe(struct arena *arena, enum isolation isolation, const char **found,
		    struct error *err)
{
	const struct level *level = level_of(isolation);
	const char *runner = libexec_path(arena, level->runner);

	TRY(level->probe(arena, found, err));
	if (access(runner, X_OK) == 0)
		return 0;
	error_sys(err, "run %s", runner);
	return error_add(err, "install it with the runtime");
}
