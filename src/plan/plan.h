/*
 * Everything that a launch will do, as numbers, flags and ordered operations.  It is made before
 * anything is changed and never altered after, and it reaches the container's processes by fork.
 */
#pragma once

#include <sys/ioctl.h>

#include "cgroup/cgroup.h"
#include "cgroup/devices.h"
#include "kernel/creds.h"
#include "kernel/idmap.h"
#include "kernel/lsm.h"
#include "kernel/mount.h"
#include "kernel/tuning.h"
#include "seccomp/filter.h"

#define JAIL_GUEST "/guest" /* above the process level: the container's root, for its runner */

enum plan_mount_kind { PLAN_FILESYSTEM, PLAN_BIND, PLAN_REMOUNT, PLAN_CGROUPS };

enum plan_idmap { PLAN_IDMAP_NONE, PLAN_IDMAP_TOP, PLAN_IDMAP_RECURSIVE };

struct plan_mount {
	enum plan_mount_kind kind;
	const char *destination; /* clean */
	const char *type, *source;
	string_list data;              /* options of the filesystem's own */
	struct mount_attrs attrs;      /* for the top mount */
	struct mount_attrs tree_attrs; /* for it and those below, applied first */
	uint32_t propagation;          /* MS_*, or 0 */
	bool recursive;                /* rbind */
	bool copy_up;                  /* starts with what it covers */
	bool inherit_mode;             /* a tmpfs takes the mode of what it covers */
	bool seal_late;                /* turns read-only once everything in it is in place */
	bool from_host;                /* the runtime copies the source in its own namespace */
	enum plan_idmap idmap;
	struct idmap map; /* NULLs: that of the container's user namespace */
	bool idmap_optional;
	bool has_quota; /* the monitor is to see whether it fills up */
};

struct plan_device {
	const char *path;
	mode_t mode; /* with its type */
	dev_t number;
	uid_t uid;
	gid_t gid;
};

/* Made in a scratch root: a file if it has `content`, a link, or else a writable directory. */
struct plan_file {
	const char *path, *content, *link;
	const char *covers;    /* a file that it is bound over, once the mounts are made */
	mode_t mode;           /* of a directory */
	bool for_user;         /* a directory belongs to the container's user */
	const char *starts_as; /* a directory on the host that one is an overlay of, or NULL */
};

typedef LIST(struct plan_file) plan_files;

struct plan_hook {
	const char *path;
	const char *const *argv, *const *envp;
	int timeout_s;
};

struct plan_hooks {
	const char *stage;
	LIST(struct plan_hook) list;
};

struct plan_process {
	string_list args, env;
	const char *cwd;
	bool terminal;
	struct winsize console_size;
	struct creds creds;
	mode_t umask;
	bool no_new_privs;
	struct lsm_labels labels;
	LIST(struct tuning_rlimit) rlimits;
	int io_class, io_level; /* class 0: unchanged */
	/* Each of these is NULL if it is to stay unchanged. */
	const char *oom_score_adj;
	const struct tuning_scheduler *scheduler;
	const struct tuning_memory_policy *memory_policy;
	const unsigned long *personality;
	const cpu_set_t *initial_cpus, *final_cpus;

	struct filter filters[2]; /* in the order of loading; length 0 if unused */
	bool notifies_monitor;    /* the first filter's listener goes to the monitor */
	bool stop_merging, own_cores, limit_speculation;
	int preserved_fds;
	bool new_keyring;
};

struct plan_rootfs {
	const char *path;
	bool scratch; /* a new tmpfs, mounted at `path` in the container's namespace only */
	plan_files files;
	bool overlay;                   /* what is written goes to a new tmpfs */
	string_list disk_options;       /* of either tmpfs */
	struct plan_mount tree;         /* how to copy `path`, where it is not scratch */
	LIST(struct plan_mount) layers; /* how to copy each `starts_as`, in the order of `files` */
	bool readonly;
	bool pivot;         /* else chroot */
	bool checked_paths; /* follow no link in a source, and let no device in through it */
	uint32_t propagation;
	LIST(struct plan_mount) mounts;
	LIST(struct plan_device) devices;
	bool dev_links;
	string_list readonly_paths, masked_paths;
	string_list mount_points; /* only made, for an engine to mount on */
	/* A jail's mounts are numbered on from those of the root inside it. */
	const struct plan_rootfs *outer;
	int first_number;
};

struct plan {
	bool exec; /* joins a running container: only `process` and `joined` apply */
	struct plan_process process;

	uint32_t created, joined; /* CLONE_NEW* */
	struct idmap map;
	const char *time_offsets, *hostname, *domainname;
	LIST(struct pair) sysctls; /* by path below /proc */

	bool sealed_network;
	bool decoy_network; /* wait in a namespace that the engine may wire, and leave it at start
			     */
	bool gateway;       /* the sealed network is new, and gets a way out */
	LIST(struct pair) mirror_files; /* the path, and the text */
	LIST(struct pair) net_devices;  /* the name on the host, and inside */

	struct plan_rootfs rootfs;
	struct plan_hooks prestart, create_runtime, create_container, start_container;

	cgroup_settings settings;
	bool filter_devices;
	device_rules device_rules;

	bool reaper; /* pid 1 is ours, and the command its child */
	string_list warnings;

	/* Above the process level: the runner's plan, which takes over once the root is built. */
	const struct plan *jail;
	const char *runner_spec; /* for the runner to read */
	bool finds_program;      /* the launch looks for the workload's, and not the runner */
};
