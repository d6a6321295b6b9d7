/* Carries out a plan: the one road into a container, for init and for every exec. */
#pragma once

#include "kernel/namespace.h"
#include "libocispec/state.h"
#include "plan/plan.h"

struct launch {
	struct arena *arena;
	const struct plan *plan;
	const struct cgroup *cgroup;
	const char *shared_dir;                  /* the runtime's, for all its containers */
	const char *sub_cgroup;                  /* NULL: the container's own */
	const struct namespace_set *namespaces;  /* those of plan->joined */
	int chroot_fd;                           /* for exec, the container's root; else -1 */
	int gate_fd;                             /* where `start` will connect, or -1 */
	int monitor_fd;                          /* for the process's notices, or -1 */
	int stream_fds[2];                       /* in place of our stdout and stderr, or -1 */
	pid_t init_pid;                          /* for exec */
	bool foreground;                         /* the process dies with us */
	struct oci_state state;                  /* for hooks and seccomp agents */
	const char *agent_path, *agent_metadata; /* of the seccomp agent */

	/* Results. */
	pid_t pid;
	int pidfd, channel_fd;
	int console_fd;     /* the terminal's master */
	int scratch_fds[2]; /* the writable directories of a scratch root, which outlive it */
	int network_fd;     /* the sealed namespace, if it is to get a gateway */
	uint64_t sealed_network;
	int sealed_fd;   /* its number in the process, or 0 */
	bool cannot_run; /* the failure was that of the program itself */

	/* From one call to the next. */
	int proc_fd, cgroup_fd;
	int devices_fd; /* loaded, and not attached yet */
};

#define LAUNCH_INIT                                                                           \
	.chroot_fd = -1, .gate_fd = -1, .pidfd = -1, .channel_fd = -1, .console_fd = -1,      \
	.monitor_fd = -1, .stream_fds = { -1, -1 }, .scratch_fds = { -1, -1 }, .proc_fd = -1, \
	.cgroup_fd = -1, .devices_fd = -1, .network_fd = -1
#define AUTO_LAUNCH __attribute__((cleanup(launch_close)))

/* Starts the process, which sets to work at once.  It takes monitor_fd and stream_fds with it. */
int launch_begin(struct launch *launch, struct error *err);

/*
 * Returns once the process waits with everything in place but its filters and its program.  If we
 * end before launch_commit() or launch_release(), so does it.
 */
int launch_prepare(struct launch *launch, struct error *err);

/* Leaves the process waiting at the gate. */
int launch_commit(struct launch *launch, struct error *err);

/* Lets the process on channel_fd run its program, and returns when it does. */
int launch_release(struct launch *launch, struct error *err);

/* Kills and reaps the process after a failure. */
void launch_abort(struct launch *launch);

void launch_close(struct launch *launch);

/*
 * Returns the wait() status of the command that ran under our pid 1, which has ended with `status`.
 * For a caller that holds the other end of monitor_fd as `fd`, in place of a monitor.
 */
int launch_command_status(int fd, int status);

/* Runs hooks in the caller's own namespaces, until one fails. */
int launch_hooks(const struct plan_hooks *hooks, const struct oci_state *state, struct error *err);

/* The mount to bind for an entry, copied in the caller's mount namespace. */
int launch_copy_source(const struct plan *plan, const struct plan_mount *mount, struct error *err);
