/*
 * Plans containers and execs at their profile's isolation level, which is what separates the
 * workload from the host: process, gvisor, microvm or wasm.  At the process level these functions
 * only call the planner of plan/build.h.  internal.h describes the other levels.
 */
#pragma once

#include "plan/build.h"

/*
 * Fills p->plan for a new container.  Above the process level, it also plans the jail and writes
 * the runner spec.  `empty_dir` is an empty directory on which a scratch root may be mounted in the
 * container's mount namespace.
 */
int isolation_plan(const struct planner *p, const char *empty_dir, struct error *err);

/* Fills p->plan for an exec of `process`.  `joined` is as for plan_exec(). */
int isolation_plan_exec(const struct planner *p, const struct oci_process *process, uint32_t joined,
			struct error *err);

/* Fails if `limits` has a limit for an exec that the profile's level cannot enforce. */
int isolation_check_exec(const struct profile *profile, const struct limits *limits,
			 struct error *err);

/* Fails if a running container at the profile's level could not use the network rules `egress`. */
int isolation_check_rules(const struct profile *profile, const struct egress *egress,
			  struct error *err);

/* Loads the AppArmor profile of the level's backend, if it has one and that is missing. */
int isolation_load_apparmor(const struct profile *profile, struct error *err);

/*
 * Returns whether an exec's processes are in the exec's cgroup on the host, so that their usage can
 * be read there.
 */
bool isolation_measures_execs(const struct profile *profile);

/*
 * Converts the limits of an update into those of the cgroup, by adding the backend's overhead to
 * `resources`.  Fails if a limit differs from `before` and the level cannot change it.
 */
int isolation_plan_update(const struct profile *profile, const struct oci_resources *before,
			  struct oci_resources *resources, struct error *err);

/*
 * Returns whether the backend enforces the memory limit itself, as a VM does.  Its limit cannot
 * grow beyond the VM's size, and the cgroup's usage is the backend's and not the workload's.
 */
bool isolation_owns_memory(const struct profile *profile);

/* Changes the memory limit of such a backend.  root_fd is the root of its jail. */
int isolation_limit_memory(const struct profile *profile, int root_fd, uint64_t bytes,
			   struct error *err);

/* Returns for how long the workload may miss a change that the host makes to one of its files. */
int isolation_file_cache_ms(const struct profile *profile);

/* Fails with ENOTSUP, naming the feature `what`, unless the profile's level is process. */
int isolation_require_process(const struct profile *profile, const char *what, struct error *err);

/*
 * Fails with ENOTSUP, naming the feature `what`, unless a program at the profile's level can get a
 * descriptor 3.  Workspaces and warm interpreters need that.
 */
int isolation_require_extra_fd(const struct profile *profile, const char *what, struct error *err);

/*
 * Checks that the backend and the runner of a level above process are installed.  On success,
 * `found` describes the backend.  An error names what to install.
 */
int isolation_probe(struct arena *arena, enum isolation isolation, const char **found,
		    struct error *err);

/*
 * Returns whether a config's entry point is a WebAssembly module, going by its annotations and file
 * name.  With `has_root`, also reads the start of the file below config->root.path, which must be
 * absolute.
 */
bool isolation_wants_wasm(const struct oci_config *config, bool has_root);
