#include "plan/build.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/sched.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/internal.h"

struct plan_hooks plan_hooks(struct arena *arena, const struct oci_hooks *hooks,
			     enum oci_hook_stage stage)
{
	static const char *const empty_env[] = { NULL };
	struct plan_hooks planned = { .stage = oci_hook_stage_name(stage) };

	LIST_EACH(hook, hooks->at[stage]) {
		const char **path_only = arena_alloc(arena, 2, sizeof(char *));

		path_only[0] = hook->path;
		*LIST_PUSH(arena, &planned.list) = (struct plan_hook){
			.path = hook->path,
			.argv = hook->args.count ? hook->args.items : path_only,
			.envp = hook->env.count ? hook->env.items : empty_env,
			.timeout_s = hook->timeout,
		};
	}
	return planned;
}

static int check_supported(const struct oci_config *config, struct error *err)
{
	const char *cgroup = config->os.cgroups_path;

	if (!config->process)
		return error_set(err, EINVAL, "the config has no \"process\" to run");
	if (config->vm)
		return error_set(err, ENOTSUP, "vm: virtual machines are not supported; remove it");
	if (config->os.intel_rdt)
		return error_set(err, ENOTSUP, "linux.intelRdt is not supported; remove it");
	/* A path of only slashes and dots would name a cgroup that others are in. */
	if (cgroup && (path_has_dotdot(cgroup) || !cgroup[strspn(cgroup, "/.")] ||
		       strchr(cgroup, '\n') || strlen(cgroup) > PATH_MAX / 2))
		return error_set(
			err, EINVAL,
			"linux.cgroupsPath: \"%.200s\" must name a cgroup of the container's "
			"own, without \"..\" and in at most %d bytes",
			cgroup, PATH_MAX / 2);
	return 0;
}

static void add_disk_option(const struct planner *p, const char *name, enum limit kind)
{
	uint64_t limit = profile_limit(p->profile, kind, 0 /* asked */);

	if (limit)
		*LIST_PUSH(p->arena, &p->plan->rootfs.disk_options) =
			arena_printf(p->arena, "%s=%" PRIu64, name, limit);
}

static void plan_root_mount(const struct planner *p)
{
	struct plan_rootfs *rootfs = &p->plan->rootfs;
	bool mapped = p->options->owns_id_range && !rootfs->scratch;

	rootfs->overlay = p->profile->root == ROOT_OVERLAY && !rootfs->readonly && !rootfs->scratch;
	*LIST_PUSH(p->arena, &rootfs->disk_options) = "mode=755";
	add_disk_option(p, "size", LIMIT_DISK);
	add_disk_option(p, "nr_inodes", LIMIT_INODES);

	/*
	 * Without an idmap the files belong to nobody, which is good enough for a read-only root.
	 */
	rootfs->tree = (struct plan_mount){
		.kind = PLAN_BIND,
		.destination = "/",
		.source = rootfs->path,
		.recursive = true,
		.from_host = mapped,
		.idmap = mapped ? PLAN_IDMAP_TOP : PLAN_IDMAP_NONE,
		.idmap_optional = rootfs->readonly,
	};
}

static struct plan_mount *add_layers(const struct planner *p, const char *destination,
				     const struct plan_layers *layers)
{
	struct plan_mount *mount = LIST_PUSH(p->arena, &p->plan->rootfs.layer_sources);

	*mount = (struct plan_mount){
		PLAN_BIND,
		destination,
		.source = layers->dir,
		.layers = layers->paths,
		.from_host = p->options->owns_id_range,
		.idmap = p->options->owns_id_range ? PLAN_IDMAP_TOP : PLAN_IDMAP_NONE,
	};
	return mount;
}

/*
 * Plans a bind mount for each set of layers.  If the container has its own id range, the mounts are
 * idmapped.  An image's files then keep their owners.  A snapshot of directories belongs to root on
 * disk, and to the workload's user inside.
 */
static void plan_layers(const struct planner *p)
{
	const struct oci_user *user = &p->config->process->user;
	struct plan_rootfs *rootfs = &p->plan->rootfs;

	LIST_EACH(layers, rootfs->image)
		add_layers(p, "/", layers);
	LIST_EACH(file, rootfs->files) {
		if (!file->overlay_of.dir)
			continue;
		struct plan_mount *mount = add_layers(p, file->path, &file->overlay_of);
		if (!mount->idmap)
			continue;

		uint32_t first_id = p->config->os.uid_mappings.items[0].host_id;
		mount->map.uids = arena_printf(p->arena, "0 %u 1\n", first_id + user->uid);
		mount->map.gids = arena_printf(p->arena, "0 %u 1\n", first_id + user->gid);
	}
}

/* Returns whether a mount comes out the same in a detached root as in one that is at its path. */
static bool is_detachable_mount(const struct plan_rootfs *rootfs, const struct plan_mount *mount)
{
	/* A detached mount misses what the host propagates meanwhile. */
	if (mount->propagation && !(mount->propagation & MS_PRIVATE))
		return false;
	/* A source or a layer below the root's path may lead into one of the earlier mounts. */
	if (mount->kind == PLAN_BIND)
		return !path_within(mount->source, rootfs->path);
	return !text_equal(mount->type, "overlay");
}

/* Returns whether nothing in the plan needs the container's copy of the host's mounts. */
static bool is_detachable(const struct planner *p)
{
	const struct plan *plan = p->plan;
	const struct plan_rootfs *rootfs = &plan->rootfs;

	/* Only the host's root may mount while it is in the host's mount namespace. */
	if (!rootfs->pivot || p->host->rootless || (plan->created | plan->joined) & CLONE_NEWUSER)
		return false;
	/* These hooks expect the root at its path in the container's mount namespace. */
	if (plan->prestart.list.count || plan->create_runtime.list.count ||
	    plan->create_container.list.count)
		return false;
	/* An overlay or a jail is mounted on top of the root, which must be attached for that. */
	if (rootfs->scratch || rootfs->overlay || p->profile->isolation != ISOLATION_PROCESS)
		return false;
	/*
	 * Only checked paths are known to be what they seem.  The kernel leaves an older mount
	 * namespace's file out of a copy of the host's mounts, but refuses a tree that has one.
	 */
	if (!rootfs->checked_paths || p->options->binds_namespace || rootfs->propagation)
		return false;
	LIST_EACH(mount, rootfs->mounts)
		if (!is_detachable_mount(rootfs, mount))
			return false;
	return true;
}

static int plan_rootfs(const struct planner *p, struct error *err)
{
	const struct oci_linux *os = &p->config->os;
	struct plan_rootfs *rootfs = &p->plan->rootfs;

	rootfs->path = p->config->root.path;
	rootfs->readonly = p->config->root.readonly;
	rootfs->scratch = p->options->scratch_root;
	rootfs->files = p->options->files;
	rootfs->image = p->options->image_layers;
	rootfs->host_disk = p->options->host_disk;
	rootfs->checked_paths = p->profile->hardened;
	rootfs->propagation = os->rootfs_propagation;
	/* In a mount namespace that others use, pivot_root would change their root too. */
	rootfs->pivot = p->plan->created & CLONE_NEWNS && !p->options->no_pivot;

	LIST_EACH(path, os->readonly_paths)
		*LIST_PUSH(p->arena, &rootfs->readonly_paths) = *path;
	LIST_EACH(path, os->masked_paths)
		*LIST_PUSH(p->arena, &rootfs->masked_paths) = *path;
	plan_root_mount(p);
	plan_layers(p);
	if (rootfs->overlay && !(p->plan->created & CLONE_NEWNS))
		return error_set(err, EINVAL, "an overlay root needs a new mount namespace");
	TRY(plan_mounts(p, err));
	rootfs->hidden_disk = rootfs->host_disk || rootfs->layer_sources.count;
	LIST_EACH(mount, rootfs->mounts)
		rootfs->hidden_disk |= mount->overlay;
	rootfs->detachable = is_detachable(p);
	return plan_devices(p, err);
}

static void plan_egress(const struct planner *p)
{
	pair_list files = egress_files(p->arena, &p->profile->egress);

	p->plan->gateway =
		egress_allows_any(&p->profile->egress) && p->plan->created & CLONE_NEWNET;
	p->plan->late_gateway =
		p->options->changes_network && !p->plan->gateway && p->plan->created & CLONE_NEWNET;
	LIST_EACH(file, files)
		*LIST_PUSH(p->arena, &p->plan->network_files) =
			(struct plan_network_file){ file->key, file->value, strlen(file->value) };
}

int plan_container(const struct planner *p, struct error *err)
{
	const struct oci_config *config = p->config;
	struct plan *plan = p->plan;

	TRY(check_supported(config, err));
	plan->prestart = plan_hooks(p->arena, &config->hooks, OCI_PRESTART);
	plan->create_runtime = plan_hooks(p->arena, &config->hooks, OCI_CREATE_RUNTIME);
	plan->create_container = plan_hooks(p->arena, &config->hooks, OCI_CREATE_CONTAINER);
	plan->start_container = plan_hooks(p->arena, &config->hooks, OCI_START_CONTAINER);
	plan->reaper = p->options->reaper;
	plan->idle = p->options->idle;

	plan->sealed_network = p->profile->sealed_network;
	/* A decoy is needed only if an engine or a hook gets a chance to configure the network. */
	plan->decoy_network =
		plan->sealed_network &&
		(p->options->separate_start || plan->prestart.list.count ||
		 plan->create_runtime.list.count || plan->create_container.list.count);

	TRY(plan_namespaces(p, err));
	plan_egress(p);
	plan->loopback_addresses = p->options->sandbox && !plan->gateway;
	TRY(plan_process(p, config->process, err));
	plan->process.labels.selinux_mount = config->os.mount_label;
	TRY(plan_nesting(p, err));
	TRY(plan_rootfs(p, err));
	TRY(plan_resources(p->arena, &config->os.resources, p->cgroups, false /* updating */,
			   &plan->settings, err));
	if (p->profile->hardened)
		plan_socket_memory(p->arena, &config->os.resources.memory, p->cgroups,
				   &plan->settings);
	return 0;
}

int plan_exec(const struct planner *p, const struct oci_process *process, uint32_t joined,
	      struct error *err)
{
	p->plan->exec = true;
	p->plan->joined = joined;
	return plan_process(p, process, err);
}
