#include "prepare/prepare.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "isolation/isolation.h"
#include "kernel/submounts.h"
#include "policy/policy.h"
#include "prepare/labels.h"
#include "prepare/pod.h"
#include "seccomp/cache.h"
#include "state/idrange.h"
#include "json/document.h"

enum { FEW_MOUNTS = 100 };

int prepare_read(const struct runtime *rt, const char *bundle, struct preparation *prep,
		 struct error *err)
{
	AUTO_FREE char *real = realpath(bundle ?: ".", NULL);
	if (!real)
		return error_sys(err, "open the bundle %s", bundle ?: ".");

	prep->bundle = arena_printf(rt->arena, "%s", real);
	TRY(document_load(rt->arena, path_from(rt->arena, real, "config.json"), &oci_config_schema,
			  &prep->config, err));
	TRY(runtime_profile(rt, &prep->config.annotations, &prep->profile, err));
	if (!prep->config.process)
		return 0;
	return policy_read_environment(&prep->config.process->env, &prep->profile, err);
}

/* Returns `result`.  In a dry run, a failure is added to the notes instead, and 0 is returned. */
static int note_if_dry(const struct runtime *rt, struct preparation *prep, int result,
		       const struct error *err)
{
	if (result >= 0 || !prep->dry)
		return result;
	*LIST_PUSH(rt->arena, &prep->notes) = arena_printf(rt->arena, "%s", err->text);
	return 0;
}

/* Fills in facts->below, and notes whether the path or one of those is a namespace's file. */
static int survey_below(const struct runtime *rt, struct preparation *prep,
			host_mount_points *points, struct host_path *facts, struct error *err)
{
	/* For many directories, as a sandbox has, one reading of the table usually costs less. */
	bool test_first = S_ISDIR(facts->mode) && !points->count && !prep->dry &&
			  !prep->options.scratch_root && prep->config.mounts.count <= FEW_MOUNTS;
	int possible = test_first ? submounts_may_exist(facts->real, err) : 1;

	TRY(possible);
	if (possible)
		TRY(host_inspect_below(rt->arena, points, facts, err));
	prep->options.binds_namespace |= facts->magic == NSFS_MAGIC;
	LIST_EACH(below, facts->below)
		prep->options.binds_namespace |= below->magic == NSFS_MAGIC;
	return 0;
}

static int survey_path(const struct runtime *rt, struct preparation *prep, const char *field,
		       const char **path, host_mount_points *points, struct host_path *facts,
		       struct error *err)
{
	*path = path_from(rt->arena, prep->bundle, *path);
	if (!prep->profile.hardened && !prep->dry)
		return 0;
	int result = host_inspect(rt->arena, *path, facts, err);
	if (result == 0)
		result = survey_below(rt, prep, points, facts, err);
	return note_if_dry(rt, prep, result < 0 ? error_wrap(err, "%s", field) : 0, err);
}

static int survey_layers(const struct runtime *rt, struct preparation *prep,
			 const struct oci_mount *mount, host_mount_points *points,
			 struct bundle_facts *facts, struct error *err)
{
	string_list paths = harden_overlay_layers(rt->arena, mount);

	LIST_EACH(path, paths) {
		struct overlay_layer *layer = LIST_PUSH(rt->arena, &facts->layers);

		layer->written = *path;
		TRY(survey_path(rt, prep, arena_printf(rt->arena, "mount %s", mount->destination),
				path, points, &layer->path, err));
	}
	return 0;
}

static int survey_paths(const struct runtime *rt, struct preparation *prep,
			struct bundle_facts *facts, struct error *err)
{
	const char *const private_dirs[] = { rt->root, rt->shared_dir, RUNTIME_SYSTEM_ROOT };
	struct oci_config *config = &prep->config;
	host_mount_points points = { 0 };

	ARRAY_EACH(dir, private_dirs) {
		AUTO_FREE char *real = realpath(*dir, NULL);
		*LIST_PUSH(rt->arena, &facts->private_dirs) = path_clean(rt->arena, real ?: *dir);
	}
	/* A scratch root needs only some directory to be mounted on, in its own namespace. */
	if (prep->options.scratch_root)
		config->root.path = facts->private_dirs.items[0];
	else
		TRY(survey_path(rt, prep, "root.path", &config->root.path, &points, &facts->root,
				err));

	facts->sources = arena_alloc(rt->arena, config->mounts.count, sizeof *facts->sources);
	for (size_t i = 0; i < config->mounts.count; i++) {
		struct oci_mount *mount = &config->mounts.items[i];

		if (oci_mount_is_bind(mount) && !oci_mount_has_option(mount, "remount"))
			TRY(survey_path(rt, prep,
					arena_printf(rt->arena, "mount %s", mount->destination),
					&mount->source, &points, &facts->sources[i], err));
		if (prep->profile.hardened)
			TRY(survey_layers(rt, prep, mount, &points, facts, err));
	}
	return 0;
}

static int survey_namespaces(const struct runtime *rt, struct preparation *prep,
			     struct bundle_facts *facts, struct error *err)
{
	LIST_EACH(ns, prep->config.os.namespaces) {
		if (!ns->path)
			continue;
		TRY(note_if_dry(rt, prep, namespace_add(&prep->namespaces, ns->type, ns->path, err),
				err));

		if (!(prep->namespaces.types & ns->type))
			continue;

		/* Without root, pid 1's namespaces cannot be read, but cannot be joined either. */
		uint64_t inode = namespace_inode(&prep->namespaces, ns->type);
		uint64_t own_inode = inode ? namespace_inode_of(0 /* self */, ns->type) : 0;
		uint64_t host_inode = own_inode ? namespace_inode_of(1, ns->type) : 0;
		bool pid_1_hidden =
			own_inode && (errno == EACCES || errno == EPERM || errno == ENOENT);
		if (!host_inode && !pid_1_hidden)
			return error_sys(err, "compare %s with the host's namespaces", ns->path);
		if (inode == own_inode)
			prep->options.own_namespaces |= ns->type;
		if (inode == own_inode || inode == host_inode)
			facts->host_namespaces |= ns->type;
		else if (ns->type == CLONE_NEWNET && prep->profile.sealed_network)
			facts->sealed_sibling = pod_find_network(rt, ns->path, prep);
	}
	return 0;
}

static int claim_id_range(const struct runtime *rt, struct preparation *prep,
			  struct bundle_facts *facts, struct error *err)
{
	prep->options.owns_id_range =
		harden_needs_ids(&prep->profile, &prep->config, facts->host_namespaces);
	if (!prep->options.owns_id_range || prep->dry) {
		facts->first_id = IDRANGE_FIRST;
		return 0;
	}
	if (rt->rootless)
		return error_set(
			err, EPERM,
			"the profile's tenant control \"user-namespace\" needs root; or give the config a user namespace");
	TRY(idrange_claim(rt->shared_dir, prep->claim_owner, &prep->first_id, err));
	facts->first_id = prep->first_id;
	return 0;
}

int prepare_host(const struct runtime *rt, const struct profile *profile, struct host_facts *host,
		 struct error *err)
{
	TRY(host_probe(host, rt->rootless, err));
	return profile_limits_disk_rates(profile) ? host_list_disks(rt->arena, host, err) : 0;
}

static bool is_native_only(const struct profile *profile)
{
	return profile->hardened && !(profile->allow & FILTER_32_BIT);
}

int prepare_filter(const struct runtime *rt, const struct oci_config *config,
		   const struct profile *profile, struct filter *filter, struct error *err)
{
	if (!config->os.seccomp)
		return 0;
	return filter_compile_cached(rt->arena, rt->shared_dir, config->os.seccomp,
				     is_native_only(profile), filter, err);
}

int prepare_plan(const struct runtime *rt, struct preparation *prep, struct error *err)
{
	struct oci_config *config = &prep->config;
	struct bundle_facts facts = { 0 };

	TRY(prepare_host(rt, &prep->profile, &prep->host, err));
	if (prep->dry && rt->rootless) /* an engine would run the container as root */
		prep->host.held_caps = prep->host.known_caps;
	TRY(note_if_dry(rt, prep, cgroup_layout_probe(rt->arena, &prep->cgroups, err), err));
	TRY(survey_paths(rt, prep, &facts, err));
	if (isolation_wants_wasm(config, !prep->options.scratch_root) &&
	    profile_raise_isolation(&prep->profile, "wasm", err) < 0)
		return error_wrap(err, "the entry point is a WebAssembly module");
	TRY(survey_namespaces(rt, prep, &facts, err));
	TRY(claim_id_range(rt, prep, &facts, err));

	prep->hardener = (struct hardener){ rt->arena, &prep->profile, &prep->host };
	TRY(harden_config(&prep->hardener, &facts, config, err));
	TRY(note_if_dry(rt, prep, labels_choose(rt, prep, err), err));

	if (!prep->dry)
		TRY(prepare_filter(rt, config, &prep->profile, &prep->options.filter, err));
	else if (config->os.seccomp)
		TRY(filter_compile(rt->arena, config->os.seccomp, is_native_only(&prep->profile),
				   &prep->options.filter, err));

	TRY(isolation_plan(&(struct planner){ rt->arena, config, &prep->profile, &prep->host,
					      &prep->cgroups, &prep->options, &prep->plan },
			   facts.private_dirs.items[0], err));
	return note_if_dry(rt, prep, lsm_check(&prep->plan.process.labels, err), err);
}

void prepare_log(const char *id, const struct hardener *hardener, const struct plan *plan)
{
	LIST_EACH(change, hardener->changes)
		log_write(LOG_INFO, "%s: profile %s: %s: %.900s -> %.900s (%s)", id,
			  hardener->profile->name, change->field, change->asked, change->applied,
			  change->rule);
	if (plan)
		LIST_EACH(warning, plan->warnings)
			log_write(LOG_WARNING, "%s", *warning);
}

void prepare_close(struct preparation *prep)
{
	namespace_set_close(&prep->namespaces);
}
