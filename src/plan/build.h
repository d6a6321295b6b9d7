/* From a hardened config to a plan.  Nothing here makes a system call. */
#pragma once

#include "kernel/host.h"
#include "libocispec/config.h"
#include "plan/plan.h"
#include "policy/profile.h"

/* What a launch depends on besides its config. */
struct plan_options {
	bool no_pivot, no_new_keyring;
	int preserved_fds;
	bool waits;              /* `create`: others act between it and `start` */
	uint32_t own_namespaces; /* CLONE_NEW* of the paths that name one that we are in already */
	struct filter filter;    /* the bundle's, compiled; length 0 if it has none */

	bool monitored;     /* there is a monitor to send refusals to */
	bool owns_id_range; /* hardening added the user namespace, so files must keep their owners
			     */

	/* For `sandbox`. */
	bool scratch_root, reaper, idmap_optional, fixed_addresses;
	const cpu_set_t *cpus; /* NULL: all */
	plan_files files;
	const char *image; /* for a level that hides it; may be NULL */
};

struct planner {
	struct arena *arena;
	const struct oci_config *config; /* its root and bind sources are absolute */
	const struct profile *profile;
	const struct host_facts *host;
	const struct cgroup_layout *cgroups;
	const struct plan_options *options;
	struct plan *plan; /* the result, which starts zeroed */
};

int plan_container(const struct planner *p, struct error *err);

/* `joined` are the CLONE_NEW* of the container's namespaces that differ from ours. */
int plan_exec(const struct planner *p, const struct oci_process *process, uint32_t joined,
	      struct error *err);

/* With `updating`, the cgroup may hold other values already. */
int plan_resources(struct arena *arena, const struct oci_resources *resources,
		   const struct cgroup_layout *layout, bool updating, cgroup_settings *settings,
		   struct error *err);

struct plan_hooks plan_hooks(struct arena *arena, const struct oci_hooks *hooks,
			     enum oci_hook_stage stage);

/* The cgroup v2 weight that gives the same share as v1's cpu.shares. */
uint64_t plan_cpu_weight(uint64_t shares);

/* Appends every option word that the runtime itself acts on. */
void plan_mount_option_names(struct arena *arena, string_list *names);

/* The rest is for the files of this folder. */

int plan_process(const struct planner *p, const struct oci_process *process, struct error *err);
int plan_namespaces(const struct planner *p, struct error *err);
int plan_mounts(const struct planner *p, struct error *err);
int plan_devices(const struct planner *p, struct error *err);

/* Sorts the words of a mount's `options` into `mount`. */
void plan_mount_options(struct arena *arena, const string_list *options, struct plan_mount *mount);

int plan_id_mappings(struct arena *arena, const oci_id_mappings *uids, const oci_id_mappings *gids,
		     struct idmap *map, struct error *err);
