/*
 * A plan: everything that launching a container or an exec will do, as numbers, flags and ordered
 * lists.  plan/build.h makes a plan from a config, and src/launch carries it out.  Start reading at
 * struct plan, at the end.
 *
 * A plan is complete before anything on the host is changed, and is not modified afterwards.  The
 * container's processes inherit it by fork.  The monitor, named below, is the process outside a
 * container that enforces its limits.  A jail is the container around gVisor, QEMU or wasmer, and a
 * runner is our program that starts them.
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

/*
 * Where the workload's root is mounted in a jail, for the runner to use.  The value must not
 * change, because a running container keeps its runner across an upgrade.
 */
#define JAIL_WORKLOAD_ROOT "/guest"

/* The directory and the name of the NOTIFY_SOCKET in a container, which are the same as runc's. */
#define PLAN_NOTIFY_DIR "/run/notify"
#define PLAN_NOTIFY_NAME "notify.sock"

enum plan_mount_kind {
	PLAN_FILESYSTEM, /* mount a new filesystem of `type` */
	PLAN_BIND,       /* bind-mount the host path `source` */
	PLAN_REMOUNT,    /* change the mount that is at `destination` already */
	PLAN_CGROUPS,    /* show the container's cgroups: type "cgroup" or "cgroup2" */
};

/* Which part of a bind mount is idmapped: see mount_setattr(2). */
enum plan_idmap {
	PLAN_IDMAP_NONE,
	PLAN_IDMAP_TOP,       /* the mount itself */
	PLAN_IDMAP_RECURSIVE, /* its submounts too */
};

/* Directories to stack in an overlay: `paths`, the topmost first, below the host's `dir`. */
struct plan_layers {
	const char *dir;
	string_list paths;
};

typedef LIST(struct plan_layers) plan_stack; /* the topmost first */

/* Space on the host for a sandbox's files, in place of a tmpfs: see storage/disk.h. */
struct plan_disk {
	int mount_fd;     /* a detached mount of that space, or -1 if the launch must bind `path` */
	const char *path; /* the host's directory, if there is no quota; otherwise NULL */
};

/* The changes that an overlay starts with: those in the upper directory of another container. */
struct plan_seed {
	const char *destination;
	int upper_fd;
	uint32_t first_id; /* the host's id of that container's root, or 0 if it has no own range */
};

/* One mount, with its options parsed. */
struct plan_mount {
	enum plan_mount_kind kind;
	const char *destination;       /* the mount point in the container, after path_clean() */
	const char *type, *source;     /* as for mount(2) */
	string_list data;              /* options for the filesystem itself, such as "size=1m" */
	struct mount_attrs attrs;      /* MOUNT_ATTR_* for this mount alone */
	struct mount_attrs tree_attrs; /* for the mount and its submounts; applied before `attrs` */
	uint32_t propagation;          /* MS_SHARED and the like, or 0 if none was asked for */
	bool recursive;                /* "rbind": include the source's submounts */
	bool copy_up;              /* "tmpcopyup": copy the mount point's files into the tmpfs */
	bool inherit_mode;         /* the tmpfs takes the mode of its mount point */
	bool readonly_after_setup; /* mount writable, and make read-only once it is filled */
	bool from_host;            /* the runtime clones the source, in the host's namespace */
	enum plan_idmap idmap;
	struct idmap map;    /* for `idmap`; if empty, the container's own id maps are used */
	bool idmap_optional; /* mount without the mapping if the kernel refuses it */
	bool overlay;        /* mount an overlay of the source, whose changes are thrown away */
	bool no_follow;      /* to bind a file, do not follow a symbolic link at `destination` */
	bool made_by_user;   /* create a missing mount point with the workload's ids */
	string_list layers;  /* for an entry of layer_sources: the layers' paths below `source` */
	bool has_quota;      /* the monitor watches whether this tmpfs fills up */
	const struct plan_seed *seed; /* for `overlay`, or NULL */
	uint32_t seed_shift;          /* by how much the seed's ids are above this container's */
};

/* A device node or FIFO to create in the container. */
struct plan_device {
	const char *path;
	mode_t mode;  /* file type and permissions, as for mknod(2) */
	dev_t number; /* major and minor; 0 for a FIFO */
	uid_t uid;
	gid_t gid;
};

/*
 * An entry to create in a scratch root (see plan_rootfs.scratch): a regular file if `content` is
 * set, a symbolic link if `link` is set, and otherwise a writable directory.
 */
struct plan_file {
	const char *path, *content, *link;
	const char *bind_over; /* a path to bind this file over, after the other mounts; or NULL */
	bool optional;         /* do without that bind if a security module refuses it */
	mode_t mode;           /* of a directory */
	bool for_user;         /* the directory is owned by the workload's user */
	struct plan_layers overlay_of; /* a snapshot to overlay on the directory, if `dir` is set */
	bool copied;                   /* it is a copy of that directory instead */
	bool watched; /* failures to copy a file up are reported: see kernel/copyup.h */
};

typedef LIST(struct plan_file) plan_files;

/* One OCI hook, with its arguments ready for execve(2). */
struct plan_hook {
	const char *path;
	const char *const *argv, *const *envp;
	int timeout_s; /* 0: none */
};

/* The hooks of one stage, in the order in which they run. */
struct plan_hooks {
	const char *stage; /* the stage's name in the config, such as "prestart" */
	LIST(struct plan_hook) list;
};

/* The program that the launch executes, and the attributes of its process. */
struct plan_process {
	string_list args, env; /* `env` has each name only once */
	const char *cwd;
	bool terminal;               /* the streams are a new pseudoterminal */
	struct winsize console_size; /* of that terminal */
	struct creds creds;          /* user, groups and capabilities */
	mode_t umask;
	bool no_new_privs;        /* set PR_SET_NO_NEW_PRIVS */
	struct lsm_labels labels; /* AppArmor profile and SELinux labels */
	LIST(struct tuning_rlimit) rlimits;
	int io_class, io_level; /* for ioprio_set(2); class 0 leaves the priority unchanged */

	/* Each pointer in this group is NULL if the inherited value is to stay. */
	const char *oom_score_adj;                        /* the text for /proc/PID/oom_score_adj */
	const struct tuning_scheduler *scheduler;         /* for sched_setattr(2) */
	const struct tuning_memory_policy *memory_policy; /* for set_mempolicy(2) */
	const unsigned long *personality;                 /* for personality(2) */
	const cpu_set_t *initial_cpus; /* affinity before the process is in its cgroup */
	const cpu_set_t *final_cpus;   /* affinity with which the program starts */

	struct filter filters[2]; /* seccomp filters in the order of loading; length 0 if unused */
	bool notifies_monitor;    /* the first filter's seccomp listener is sent to the monitor */
	bool drop_priority;       /* see tuning_drop_priority() */
	bool disable_ksm;         /* turn off inherited kernel same-page merging (KSM) */
	bool core_scheduling;     /* core scheduling: share no CPU core with other tenants */
	bool limit_speculation;   /* disable speculative store bypass and branch speculation */
	int preserved_fds;        /* how many descriptors from 3 upwards the program inherits */
	bool socket_activated;    /* LISTEN_PID is set to the pid that the program gets */
	bool new_keyring;         /* join a new session keyring */
};

/*
 * The container's root, and everything that is mounted or created in it.  The root is one of these:
 *
 *     by default           a bind mount of `path`
 *     `overlay`            an overlay of `path`
 *     `scratch`            an empty directory that gets `files` and `mounts`
 *     `scratch`, `image`   an overlay of the image, with `files` as its topmost layer
 *
 * All but the first write to the container's disk, which is a new tmpfs, or `host_disk` if that is
 * set.  Overlays need directories on that disk which the workload must not see.  So with
 * `hidden_disk`, a scratch root is a subdirectory of the disk, and not the whole of it.
 */
struct plan_rootfs {
	const char *path; /* the root directory on the host */
	bool scratch;     /* `path` is then only the mount point, in the container's namespace */
	plan_files files; /* what to create in a scratch root */
	bool overlay;
	string_list disk_options; /* mount options of the scratch or overlay tmpfs */
	struct plan_mount tree;   /* the bind mount of `path`, unless the root is scratch */
	/* A bind mount for each entry of `image`, and then for each `overlay_of` in `files`. */
	LIST(struct plan_mount) layer_sources;
	plan_stack image;
	const struct plan_disk *host_disk;
	bool hidden_disk;
	string_list borrowed; /* in a nested sandbox: directories to bind from the outer one */
	bool readonly;        /* make the root read-only once it is set up */
	bool pivot;           /* enter the root with pivot_root(2), and otherwise with chroot(2) */
	bool detachable;    /* it may be built with no copy of the host's mounts: launch/rootfs.c */
	bool checked_paths; /* refuse symbolic links in sources; bind directories with nodev */
	uint32_t propagation;           /* linux.rootfsPropagation as MS_* flags, or 0 */
	LIST(struct plan_mount) mounts; /* in the order of mounting */
	LIST(struct plan_device) devices;
	bool dev_links;                           /* create the standard nodes and links in /dev */
	string_list readonly_paths, masked_paths; /* paths to make read-only, and to hide */
	string_list mount_points; /* directories to create, for a backend to mount on */

	/*
	 * The child process asks the runtime for a mount's source by number.  The workload's mounts
	 * are numbered from 0, and those of its jail continue from there.  The root and
	 * `layer_sources` have negative numbers: see launch/internal.h.
	 */
	const struct plan_rootfs *jail_rootfs; /* the jail's root, or NULL */
	int first_number;                      /* the number of mounts.items[0] */
};

/*
 * The outer sandbox in which a sandbox is nested.  The nested sandbox's user and pid namespaces are
 * children of the outer one's, and the outer workload's user owns that user namespace.  So a child
 * of the outer workload can join the nested sandbox, and becomes its command: see sandbox/nest.h.
 * The nested sandbox is killed when the outer one ends.
 */
struct plan_nest {
	int pidfd; /* of the outer sandbox's init; open until the nested one is created */
	uid_t uid; /* of the outer workload, in its user namespace */
};

/* A file that the network rules add: a package manager's settings, or certificates to trust. */
struct plan_network_file {
	const char *path, *data;
	size_t size;
};

struct plan {
	bool exec; /* enter a running container, whose root and limits are set up already */
	struct plan_process process;

	/* Namespaces, and the settings that belong to them. */
	uint32_t created, joined;     /* CLONE_NEW* of the namespaces to create, and to enter */
	struct idmap map;             /* uid_map and gid_map of a new user namespace */
	uid_t userns_owner;           /* the host uid that is to own it; 0 for the runtime's own */
	bool limit_inotify;           /* give it a quarter of the inotify quotas of its owner */
	const struct plan_nest *nest; /* NULL unless this is a nested sandbox */
	const char *time_offsets;     /* the text for /proc/PID/timens_offsets, or NULL */
	const char *hostname, *domainname; /* NULL: unchanged */
	LIST(struct pair) sysctls;         /* the path below /proc, and the value */

	bool loopback_addresses; /* give loopback a second address of each family */
	bool sealed_network;     /* the workload's network namespace has only loopback */
	/*
	 * Init waits in a second network namespace, the decoy, which the engine or a hook may add
	 * interfaces to.  It returns to the sealed network before the workload starts.
	 */
	bool decoy_network;
	bool gateway; /* start sbx-egress: the sealed network is new, and the profile has rules */
	bool late_gateway; /* there are no rules yet, so only keep what starting sbx-egress needs */
	LIST(struct plan_network_file) network_files;
	LIST(struct pair) net_devices; /* interfaces to move in: the name on the host, and inside */

	struct plan_rootfs rootfs;
	/* The OCI hooks that run during the launch.  plan_hooks() gives those of later stages. */
	struct plan_hooks prestart, create_runtime, create_container, start_container;

	cgroup_settings settings;  /* the writes to cgroup files that set the limits */
	bool filter_devices;       /* enforce `device_rules`, which only root can do */
	device_rules device_rules; /* access that no rule allows is denied */

	bool reaper; /* pid 1 stays the runtime's own code, and runs the workload as its child */
	bool idle;   /* that pid 1 runs no workload, so all other processes are execs */
	/*
	 * The exec gets a UTS namespace of its own.  A hardened workload cannot leave that, so it
	 * identifies the exec's processes where there is no cgroup to do so.
	 */
	bool marked;
	string_list warnings; /* for the user, such as capabilities that cannot be granted */

	/*
	 * With gVisor, microVM or WebAssembly isolation, the fields above describe the workload.
	 * The launch builds the workload's root, then switches to the jail's plan and executes the
	 * runner.
	 */
	const struct plan *jail; /* NULL with process isolation */
	const char *runner_spec; /* the JSON that the runner is given */
	bool finds_program;      /* the launch, not the runner, looks up the workload's program */
};
