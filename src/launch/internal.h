/*
 * What the files of this directory share: the state of the launched process, and its steps.  The
 * *plan* (plan/plan.h) lists what to set up.  The *runtime* is the command that forked the process.
 * The *monitor* is a process outside the container that enforces its limits.  The *sealed* network
 * namespace has only loopback, and the *decoy* is a second one for the engine to configure.  With
 * gVisor, microVM or WebAssembly isolation, the process executes a *runner*, our program that
 * starts that backend, in a container called the *jail*.
 */
#pragma once

#include <sys/stat.h>

#include "launch/launch.h"
#include "protocol/message.h"

/* The launched process's own state.  A descriptor that is not in use is -1. */
struct child {
	const struct launch *launch;
	const struct plan *plan; /* the launch's, and from jail_build() on possibly the jail's */
	struct arena *arena;
	int channel_fd; /* to the runtime: first the command that launched it, later `start` */
	/* In the first process of a launch that forks twice, its channel.  Otherwise -1. */
	int first_fd;
	int start_fd, monitor_fd; /* the launch's, which confine_descriptors() may renumber */
	int opener_fd;            /* likewise */
	int proc_fd;              /* a /proc that the container cannot mount over */
	int root_fd;              /* the container's root directory */
	int disk_fd;              /* the disk below a scratch root, if the plan has hidden_disk */
	int places;               /* how many directories scratch_new_place() has made on it */
	int netlink_fd;           /* a socket in the container's network namespace */
	int sealed_fd;            /* that namespace itself, while init waits in the decoy */
	uint64_t sealed_network;  /* its inode number */
	LIST(int) late_readonly;  /* mounts that become read-only once all in them is in place */
	LIST(int) borrowed;       /* detached copies of plan_rootfs.borrowed */
	const char *program;      /* the path to execute, from program_find() */
	string_list env;          /* its environment, likewise */
};

/* One step of set-up.  child.c has their order. */
typedef int child_step(struct child *c, struct error *err);

/* child.c: runs the steps.  It ends in the container's program, or reports why it cannot. */
_Noreturn void child_main(struct child *c);

/* enter.c */
child_step enter_defaults;          /* resets the settings that were inherited from the caller */
child_step enter_cgroups;           /* joins the v1 cgroups, and the v2 one unless the fork did */
child_step enter_privileged;        /* applies the settings that need the host's privileges */
child_step enter_namespaces;        /* joins or creates the namespaces */
child_step enter_time_namespace;    /* enters the one that enter_namespaces() has created */
child_step enter_session;           /* takes the streams, and starts a session */
child_step enter_mark;              /* creates the namespace of plan.marked, and sends it back */
child_step enter_names_and_sysctls; /* sets the hostname, the domain name and the sysctls */

/*
 * In a launch that forks twice: starts the second process, which runs `remaining_steps`, and exits.
 * Returns only an error.
 */
int enter_pid_namespace(struct child *c, int (*remaining_steps)(void *c), struct error *err);

/* userns.c */

/* Moves the process into a new user namespace, which has no id maps yet. */
int userns_create(const struct child *c, struct error *err);

/*
 * Returns whether the runtime can fork init straight into its new user namespace, because no step
 * needs the host's privileges.  That saves a second process.
 */
bool userns_at_fork(const struct plan *plan);

/* Runs in the runtime: calls process_fork() with new user and pid namespaces, as their owner. */
pid_t userns_fork(const struct plan *plan, int cgroup_fd, int *pidfd, struct error *err);

/* nest.c: for a plan with `nest`.  All but the steps run in the runtime. */
child_step nest_copy_borrowed;    /* copies the mounts of plan_rootfs.borrowed, if there are any */
child_step nest_attach_borrowed;  /* puts those copies in the root */
child_step nest_enter_namespaces; /* takes the place of enter_namespaces() */

/* Forks as process_fork() does, into the outer pid namespace, and stores launch->pidfd. */
pid_t nest_fork(struct launch *launch, int cgroup_fd, struct error *err);

/* Writes the id maps of the launched process. */
int nest_write_maps(struct launch *launch, struct error *err);

/* Returns the pid, in the runtime's namespace, of the process behind `pidfd`. */
pid_t nest_find_init(const struct launch *launch, int pidfd, struct error *err);

/* network.c */
child_step network_prepare; /* brings loopback up, and remembers the sealed namespace */
child_step network_decoy;   /* moves into a new namespace for the engine to wire */
child_step network_seal;    /* returns from the decoy to the sealed network */

/* rootfs.c */
child_step rootfs_open;   /* changes directory to the root's path */
child_step rootfs_mount;  /* makes the root a mount of its own */
child_step rootfs_hooks;  /* waits for the runtime's hooks, and runs the createContainer ones */
child_step rootfs_attach; /* takes a detached root into a mount namespace of its own */
child_step rootfs_finish; /* creates the working directory, and makes mounts read-only */
child_step rootfs_switch; /* calls pivot_root() or chroot() */
child_step rootfs_join;   /* for an exec: takes the root that the container has */

/* Returns whether the root is built as a detached tree, in the host's mount namespace. */
static inline bool rootfs_is_detached(const struct child *c)
{
	return c->launch->blank_fd >= 0;
}

/* Makes `root_fd` the working directory and the root, with chroot(). */
int rootfs_chroot(int root_fd, struct error *err);

/* Returns whether `fd` is the container's root.  A mount on top of that would never be seen. */
bool rootfs_is_root(const struct child *c, int fd);

/*
 * Returns the text of a file in the container.  Call it after the root is switched.  Returns NULL
 * if the file is missing, empty, not regular, or larger than 16 MiB.
 */
char *rootfs_read(const struct child *c, const char *path);

/* blank.c */

/*
 * Runs in the runtime: returns the blank namespace's descriptor, or -1 if the launch is to do
 * without.
 */
int blank_open(const char *shared_dir);

/*
 * Moves the process into a new copy of the blank namespace, whose root becomes its working
 * directory.
 */
int blank_enter(const struct child *c, struct error *err);

/* scratch.c */
child_step scratch_overlay; /* covers the root with an overlay that is thrown away */
child_step scratch_fill;    /* creates the plan's files and symbolic links in the root */
child_step scratch_cover;   /* binds some of those files over others, once the mounts are made */

/* Returns a new, detached tmpfs with the plan's quota, and sends it to the monitor. */
int scratch_disk(const struct child *c, struct error *err);

/* Returns a detached mount of an empty scratch root.  A hidden disk is mounted on the way. */
int scratch_root(struct child *c, struct error *err);

/* Creates a directory on the hidden disk, and returns a descriptor of it. */
int scratch_new_place(struct child *c, mode_t mode, struct error *err);

/* Makes an overlay's "upper" and "work".  Its root will have the mode and owner of `like`. */
int scratch_prepare_overlay(int place_fd, const struct stat *like, struct error *err);

/* stack.c */

/* An overlay in the making.  Its layers are added from the topmost down. */
struct stack {
	int place_fd; /* its directory on the hidden disk */
	int layers;
	const struct plan_mount *seeded; /* the bind that it is of, if that has a seed */
};

#define AUTO_STACK(name) __attribute__((cleanup(stack_close))) struct stack name = { -1 }

/* Creates the overlay's directory. */
int stack_begin(struct child *c, struct stack *stack, struct error *err);

/* Adds the layer at `path`. */
int stack_add_path(const struct child *c, struct stack *stack, const char *path, struct error *err);

/* Adds the `layers` below a detached mount, or that mount itself if the list is empty. */
int stack_add_mount(const struct child *c, struct stack *stack, int tree_fd, string_list layers,
		    struct error *err);

/* Adds the layers of the entry `index` of plan_rootfs.layer_sources. */
int stack_add_source(const struct child *c, struct stack *stack, int index, struct error *err);

/*
 * Returns the overlay as a detached mount, whose root has the mode and owner of `like`.  May change
 * the working directory.
 */
int stack_mount(const struct child *c, const struct stack *stack, const struct stat *like,
		bool by_runtime, struct error *err);

/* Sends the overlay's upper directory to the runtime, for an enum scratch_slot. */
int stack_send_upper(const struct child *c, const struct stack *stack, int slot, struct error *err);

/* Closes the overlay's directory. */
void stack_close(struct stack *stack);

/* Runs in the runtime: mounts the overlay that stack_mount() asks for, and sends it back. */
int stack_supply(const struct launch *launch, int place_fd, int layers, struct error *err);

/* writable.c */
child_step writable_image;       /* turns a scratch root into an overlay of the plan's image */
child_step writable_directories; /* creates the plan's writable directories */

/* Returns a detached overlay of tree_fd, which is the source of `mount`. */
int writable_bind(struct child *c, const struct plan_mount *mount, int tree_fd, struct error *err);

/* mounts.c, dev.c, mask.c and mirrors.c */
child_step mounts_apply;  /* makes the config's mounts */
child_step dev_populate;  /* creates the device nodes and the symbolic links in /dev */
child_step dev_console;   /* opens the terminal, and sends its master to the runtime */
child_step mask_paths;    /* applies linux.readonlyPaths and linux.maskedPaths */
child_step mirrors_write; /* writes plan->network_files */

/* sources.c */

/* A bind's number in a message: `mounts` count up from 0, and a snapshot's layers down from -2. */
enum { MOUNT_ROOT = -1, MOUNT_FIRST_LAYER = -2 };

/* Returns the mount with that number, or NULL. */
const struct plan_mount *source_by_number(const struct plan_rootfs *rootfs, int number);

/*
 * Returns tree_fd, a copy of a mount that is not the container's, once nothing that is mounted on
 * it can propagate to the host.  Closes tree_fd on failure, and passes a negative one through.
 */
int source_isolate(const struct child *c, int tree_fd, struct error *err);

/* Returns a detached copy of a bind's source.  On EACCES, asks the runtime to make the copy. */
int source_get(const struct child *c, int number, struct error *err);

/* jail.c.  With no jail, these do nothing. */
child_step jail_build;        /* builds the jail around the root, and switches to its plan */
child_step write_runner_spec; /* puts the runner's spec in a memfd that the runner inherits */

/* confine.c */
child_step confine_tuning;         /* sets the scheduler, CPUs, personality, keyring and labels */
child_step confine_identity;       /* changes directory and user, and drops capabilities */
child_step confine_descriptors;    /* closes every descriptor that the program is not to get */
child_step confine_wait_for_start; /* sends MESSAGE_CREATED, and waits for the start */
child_step confine_hooks;          /* runs the startContainer hooks */
child_step confine_filters;        /* sets the rlimits and loads the seccomp filters */

/* messages.c */
child_step child_start_clocks; /* makes the monitor start the clocks */

/* Sends a message to the monitor, if there is one. */
int child_send_to_monitor(const struct child *c, enum message_type type, int32_t value,
			  int passed_fd, struct error *err);

/* Sends a message to the runtime. */
int child_send_to_runtime(const struct child *c, enum message_type type, int32_t value,
			  int passed_fd, struct error *err);

/* Waits for MESSAGE_PROCEED on `fd`.  Stores its descriptor in *passed_fd, unless that is NULL. */
int child_wait_for_proceed(int fd, int *passed_fd, struct error *err);

/* Sends the error to the runtime, and exits with 126 or 127 as a shell would. */
_Noreturn void child_fail(const struct child *c, const struct error *err);

/* program.c and reaper.c */
child_step program_find; /* searches PATH for the program, and completes its environment */
child_step reaper_fork;  /* if the plan says so, stays pid 1 and runs the program in a child */
child_step program_run;  /* calls execve(), and so returns only an error */

/* repeat.c */
child_step repeat_program; /* with launch.repeats: runs the program on demand */

/* hooks.c */

/* Runs hooks inside the container.  `confine` is the last thing that each does before execve(). */
int hooks_run_inside(const struct child *c, const struct plan_hooks *hooks, enum oci_status status,
		     int (*confine)(const void *context, struct error *err), struct error *err);

/* Runs hooks as launch_hooks() does, but kills them if init ends, so `delete --force` can go on. */
int hooks_run_beside(const struct plan_hooks *hooks, const struct oci_state *state,
		     const int *init_pidfd, struct error *err);
