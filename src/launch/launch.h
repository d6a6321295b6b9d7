/*
 * Carries out a plan, which lists all that a container needs set up (plan/plan.h).  A launch starts
 * either a container's first process, init, or a further one for `exec`.
 *
 * The calls come in this order: launch_begin(), launch_prepare(), and then launch_run_program() or
 * launch_commit().  After a commit, the `start` command calls launch_run_program() on a launch of
 * its own.
 */
#pragma once

#include "kernel/fds.h"
#include "kernel/namespace.h"
#include "libocispec/state.h"
#include "plan/plan.h"

/* The directories that a sandbox passes to the runtime.  "Changes" is an overlay's upper one. */
enum scratch_slot {
	SCRATCH_HOME,
	SCRATCH_TMP,
	SCRATCH_HOME_CHANGES,
	SCRATCH_TMP_CHANGES,
	SCRATCH_ROOT, /* only with an image */
	SCRATCH_ROOT_CHANGES,
	SCRATCH_SLOTS,
	SCRATCH_OVERLAY = SCRATCH_SLOTS, /* the next of launch.overlay_fds */
};

/* Start from LAUNCH_INIT.  The launch owns all its descriptors, and those not in use are -1. */
struct launch {
	/* Set by the caller. */
	struct arena *arena;
	const struct plan *plan;
	const struct cgroup *cgroup;
	const char *shared_dir;                 /* see struct runtime */
	const char *sub_cgroup;                 /* a path below `cgroup` to run in, or NULL */
	const struct namespace_set *namespaces; /* those that plan->joined names */
	int chroot_fd;                          /* for an exec: the container's root, if chrooted */
	pid_t init_pid;                         /* for an exec: the container's init */
	int start_fd;   /* a listening socket that `start` will connect to */
	int opener_fd;  /* a socket from opener_listen(), for init to serve */
	int monitor_fd; /* a connection to the container's monitor */
	/* The program's descriptors 0 to 3.  With -1, the program inherits the caller's stream. */
	int program_fds[PROGRAM_FDS];
	bool unframed;          /* the monitor and a waiting init are as in protocol/unframed.h */
	bool foreground;        /* the process is killed if the caller dies */
	bool repeats;           /* the program runs on demand: see repeat.c */
	struct oci_state state; /* for hooks and seccomp agents */
	const char *agent_path,
		*agent_metadata; /* linux.seccomp.listenerPath and listenerMetadata */

	/* Results. */
	pid_t pid;
	int pidfd;
	int channel_fd;                 /* the socket to the process */
	int console_fd;                 /* the terminal's master */
	int scratch_fds[SCRATCH_SLOTS]; /* a sandbox's files, which stay usable after it ends */
	LIST(int) overlay_fds;   /* with plan.idle: the upper directory and mount of each overlay */
	int network_fd;          /* the sealed namespace, if it is to get a gateway */
	uint64_t sealed_network; /* that namespace's inode number, or 0 */
	int sealed_fd;           /* its descriptor's number in the process, or 0; not owned */
	int mark_fd;             /* the namespace of plan.marked */

	/* Kept from one call to the next. */
	int proc_fd, cgroup_fd;
	bool joins_cgroup; /* the process is not forked into cgroup_fd, but moves itself there */
	int blank_fd;      /* the mount namespace that the container's starts from, or -1 */
	int devices_fd;    /* the device filter, once loaded and until it is attached */
};

#define LAUNCH_INIT                                                                        \
	.chroot_fd = -1, .start_fd = -1, .pidfd = -1, .channel_fd = -1, .console_fd = -1,  \
	.monitor_fd = -1, .program_fds = { -1, -1, -1, -1 },                               \
	.scratch_fds = { [0 ... SCRATCH_SLOTS - 1] = -1 }, .proc_fd = -1, .cgroup_fd = -1, \
	.devices_fd = -1, .network_fd = -1, .opener_fd = -1, .blank_fd = -1, .mark_fd = -1

#define AUTO_LAUNCH __attribute__((cleanup(launch_close)))

/* Forks the process, which begins its set-up at once.  Closes monitor_fd and program_fds here. */
int launch_begin(struct launch *launch, struct error *err);

/*
 * Does the runtime's part of the set-up.  Returns once the process waits, with all in place but its
 * filters and its program.  The process exits if the caller exits before launch_commit() or
 * launch_run_program().
 */
int launch_prepare(struct launch *launch, struct error *err);

/* Leaves the process waiting on start_fd, where it no longer depends on the caller. */
int launch_commit(struct launch *launch, struct error *err);

/* Lets the process at the other end of channel_fd run its program, and returns when it does. */
int launch_run_program(struct launch *launch, struct error *err);

/* Kills and reaps the process, after a failure. */
void launch_abort(struct launch *launch);

/* Closes the launch's descriptors. */
void launch_close(struct launch *launch);

/*
 * Returns the wait() status of the command that ran under the reaper (reaper.c), given the reaper's
 * own `status`.  This is for a caller with no monitor, which holds the other end of monitor_fd as
 * `fd`.
 */
int launch_command_status(int fd, int status);

/* Runs hooks in the caller's own namespaces, until one fails. */
int launch_hooks(const struct plan_hooks *hooks, const struct oci_state *state, struct error *err);

/* Returns a detached copy of a bind's source, made in the caller's mount namespace. */
int launch_copy_source(const struct plan *plan, const struct plan_mount *mount, struct error *err);
