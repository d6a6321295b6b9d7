/*
 * Makes a plan (plan.h) from a config that has been hardened, which means lowered to what its
 * profile allows.  Nothing in this directory makes a system call.
 */
#pragma once

#include "kernel/host.h"
#include "libocispec/config.h"
#include "plan/plan.h"
#include "policy/profile.h"

/* Options of a sandbox's binds, for a plan_mount's `overlay`, `exact` and `made_by_user`. */
#define PLAN_OPTION_OVERLAY "x-sbx.overlay"
#define PLAN_OPTION_TYPED "x-sbx.typed"
#define PLAN_OPTION_BY_USER "x-sbx.by-user"

/* The ids from `first` up to, and not including, `end`. */
struct id_span {
	uint32_t first, end;
};

/* What a launch depends on besides its config, its profile and the host. */
struct plan_options {
	bool no_pivot, no_new_keyring; /* --no-pivot and --no-new-keyring */
	int preserved_fds;             /* --preserve-fds */
	int listen_fds; /* LISTEN_FDS: descriptors from 3 upwards, before the preserved ones */
	const char *listen_names; /* LISTEN_FDNAMES, or NULL */
	const char *notify_dir;   /* the directory to mount at PLAN_NOTIFY_DIR, or NULL */
	bool separate_start;      /* the command is `create`, so an engine may act before `start` */
	uint32_t own_namespaces; /* CLONE_NEW* of the paths that name the runtime's own namespace */
	struct filter filter; /* the bundle's seccomp filter, compiled; length 0 if it has none */

	bool monitored;   /* a monitor will receive the system calls that seccomp refuses */
	bool old_monitor; /* that monitor is an earlier release's, and refuses all that it gets */
	/* Hardening added the user namespace, so bind mounts are idmapped to keep files' owners. */
	bool owns_id_range;
	/* A namespace's file is mounted at or below the root or a bind's source, if hardened. */
	bool binds_namespace;

	/* The rest is for the `sandbox` command. */
	bool sandbox;            /* the config is a sandbox's, so PLAN_OPTION_* apply */
	bool guards_set_id;      /* `filter` refuses set-id modes: see monitor/directory_mode.h */
	bool scratch_root;       /* see plan_rootfs.scratch */
	bool reaper;             /* see plan.reaper */
	bool changes_network;    /* see plan.late_gateway */
	bool idle;               /* see plan.idle */
	bool idmap_optional;     /* see plan_mount.idmap_optional */
	bool fixed_addresses;    /* turn off address space layout randomisation */
	const cpu_set_t *cpus;   /* the workload's CPU affinity; NULL leaves it unchanged */
	bool movable;            /* the monitor may move a pinned workload to other CPUs */
	plan_stack image_layers; /* see plan_rootfs.image */
	const struct plan_disk *host_disk; /* see plan_rootfs.host_disk */
	plan_files files;                  /* see plan_rootfs.files */
	const struct plan_nest *nest;      /* see plan.nest */
	string_list borrowed;              /* see plan_rootfs.borrowed */
	struct id_span nested_ids;    /* in an outer sandbox: the ids that nested ones may have */
	LIST(struct plan_seed) seeds; /* see plan_mount.seed */
	const char *image;            /* the root directory for a backend that hides it, or NULL */
};

/* The inputs and the result of planning. */
struct planner {
	struct arena *arena;
	const struct oci_config *config; /* its root and bind sources are absolute paths */
	const struct profile *profile;
	const struct host_facts *host;
	const struct cgroup_layout *cgroups;
	const struct plan_options *options;
	struct plan *plan; /* the result, which starts zeroed */
};

/* Fills in p->plan for a new container.  Fails on a config that is invalid or not supported. */
int plan_container(const struct planner *p, struct error *err);

/*
 * Fills in p->plan for running `process` in an existing container.  `joined` has the CLONE_NEW*
 * flag of each of the container's namespaces that the runtime is not in.
 */
int plan_exec(const struct planner *p, const struct oci_process *process, uint32_t joined,
	      struct error *err);

/*
 * Appends to `settings` the cgroup writes that apply `resources`, for v1 or v2 as `layout` has each
 * controller.  With `updating`, the writes also suit a cgroup that holds other values already.
 */
int plan_resources(struct arena *arena, const struct oci_resources *resources,
		   const struct cgroup_layout *layout, bool updating, cgroup_settings *settings,
		   struct error *err);

/*
 * Appends the write that limits TCP and UDP buffers to half of the memory limit, if the memory
 * controller is on cgroup v1, whose limit leaves them out.  A kernelTCP within the memory limit
 * applies instead.  Call it after plan_resources().
 */
void plan_socket_memory(struct arena *arena, const struct oci_memory *memory,
			const struct cgroup_layout *layout, cgroup_settings *settings);

/*
 * Returns the hooks of one stage, ready to run.  A hook without arguments gets its path as argv[0].
 */
struct plan_hooks plan_hooks(struct arena *arena, const struct oci_hooks *hooks,
			     enum oci_hook_stage stage);

/* Returns the cgroup v2 cpu.weight that corresponds to a cgroup v1 cpu.shares. */
uint64_t plan_cpu_weight(uint64_t shares);

/* Appends to `names` every mount option that the runtime handles itself. */
void plan_mount_option_names(struct arena *arena, string_list *names);

/*
 * Parses a mount's `options` into the fields of `mount`, whose `kind` must be set already.  Options
 * that the runtime does not know go to mount->data, for the filesystem.
 */
void plan_mount_options(struct arena *arena, const string_list *options, struct plan_mount *mount);
