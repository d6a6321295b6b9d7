/* Planning at the profile's isolation level.  At the process level, this is the plain planner. */
#pragma once

#include "plan/build.h"

/* `empty_dir` is one that a scratch root may cover in the container's mount namespace. */
int isolation_plan(const struct planner *p, const char *empty_dir, struct error *err);

int isolation_plan_exec(const struct planner *p, const struct oci_process *process, uint32_t joined,
			struct error *err);

/* Refuses the limits of an exec that the level cannot hold. */
int isolation_check_exec(const struct profile *profile, const struct limits *limits,
			 struct error *err);

/* Whether an exec's processes are in its cgroup on the host, so that their usage can be read. */
bool isolation_measures_execs(const struct profile *profile);

/* Turns the limits that an update asks for into the cgroup's. */
int isolation_update(const struct profile *profile, const struct oci_resources *before,
		     struct oci_resources *resources, struct error *err);

/* Fails, naming `what`, unless the level is process. */
int isolation_require_process(const struct profile *profile, const char *what, struct error *err);

/* Whether the host can run a level above process.  `found` says with what. */
int isolation_probe(struct arena *arena, enum isolation isolation, const char **found,
		    struct error *err);

/* Whether a config's entry point is a WebAssembly module.  Its root is an absolute path. */
bool isolation_wants_wasm(const struct oci_config *config, bool has_root);
