/*
 * The steps that turn a config into a plan (plan.h), which only the files of this directory call.
 */
#pragma once

#include "plan/build.h"

/*
 * Fills in the plan's namespaces and what is set in them: id maps, clock offsets, host names,
 * sysctls and network devices.  The steps below read plan->created and plan->joined, so it runs
 * first.
 */
int plan_namespaces(const struct planner *p, struct error *err);

/* Fills in plan->process. */
int plan_process(const struct planner *p, const struct oci_process *process, struct error *err);

/* Fills in plan->rootfs.mounts. */
int plan_mounts(const struct planner *p, struct error *err);

/* Fills in the device nodes and the device filter's rules.  Call it after plan_mounts(). */
int plan_devices(const struct planner *p, struct error *err);

/* Formats id mappings as the text of uid_map and gid_map files. */
int plan_id_mappings(struct arena *arena, const oci_id_mappings *uids, const oci_id_mappings *gids,
		     struct idmap *map, struct error *err);

/* The state of translating linux.resources to writes to cgroup files. */
struct translation {
	struct arena *arena;
	const struct oci_resources *resources;
	cgroup_settings *settings; /* the result */
	bool updating;             /* the cgroup may hold other values already */
	bool v1;                   /* the current controller is on cgroup v1 */
};

/*
 * Appends a setting that writes the formatted value to `file`, and returns it.  `field` is the
 * config's name for the limit, for errors.  The controller is the file's name up to the first dot.
 */
PRINTF(4)
struct cgroup_setting *settings_add(const struct translation *t, const char *field,
				    const char *file, const char *fmt, ...);

/* Turns the last setting into the fallback of the one before it, for when that file is missing. */
void settings_make_fallback(const struct translation *t);

/* Translates linux.resources.memory for a memory controller on cgroup v1. */
int resources_v1_memory(const struct translation *t, struct error *err);

/* Translates linux.resources.cpu for a cpu controller on cgroup v1. */
int resources_v1_cpu(const struct translation *t, struct error *err);

/* Translates linux.resources.blockIO for the blkio controller of cgroup v1. */
int resources_v1_io(const struct translation *t, struct error *err);

/* nest.c: adjusts the plan of an outer or a nested sandbox, once its process has been planned. */
int plan_nesting(const struct planner *p, struct error *err);
