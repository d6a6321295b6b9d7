/*
 * Starting a container's monitor, and waiting for it to end.
 *
 * The monitor is one process for each container, outside it.  It enforces the time and output
 * limits of the container and of each exec, answers refused system calls, and works out each run's
 * result.  (Init is the container's first process, an exec is a process that `exec` adds, and a run
 * is one execution of either.)  It is not init's parent, because an engine must be able to reap
 * init itself.
 */
#pragma once

#include <sched.h>

#include "cgroup/cgroup.h"
#include "kernel/creds.h"
#include "monitor/output.h"
#include "policy/profile.h"
#include "protocol/result.h"
#include "protocol/run.h"
#include "seccomp/filter.h"

/* What the monitor needs to know.  It gets a copy of all this by fork(). */
struct monitor_config {
	struct arena *arena;
	const struct cgroup *cgroup;
	const struct filter *filter;        /* the seccomp filter whose listeners it will be sent */
	const struct filter *bundle_filter; /* the bundle's alone; length 0 if it has none */
	bool moves_cpus; /* the container is pinned, and may be moved: see spread.h */
	bool hardened;
	bool has_nested;                /* other sandboxes are nested in this one: see nest.c */
	bool idle;                      /* see plan.idle */
	const struct creds *chmod_user; /* for directory_mode_change(), or NULL not to call that */
	struct run_limits limits;
	pid_t init_pid;
	int init_pidfd;
	int dir_fd;      /* the container's state directory */
	bool foreground; /* the caller is init's parent, and will wait for it */
	bool gateway;    /* a gateway will send it events */

	/* For the report.  The digest may be NULL. */
	const char *shared_dir, *id, *profile, *created, *digest;
	bool no_report;

	/*
	 * Called in the monitor's process once the container has ended, if its parent in the
	 * foreground has died and so cannot remove it.  May be NULL.  All of the caller's
	 * descriptors are closed there, and `dir_fd` is a new one for the state directory.
	 */
	void (*remove_orphan)(void *context, int dir_fd);
	void *context;
};

/* A monitor, as the process that starts it holds it.  Unused descriptors are -1. */
struct monitor_handle {
	int pidfd;
	int control_fd; /* in the foreground: the socket for the functions of monitor/client.h */
	int events_fd;  /* the gateway's end of its socket to the monitor, for the caller to take */

	/* The monitor's own ends, held from monitor_prepare() to monitor_start(). */
	int init_fd, listen_fd;
	struct output_pipes output; /* the caller opens these if it wants the output copied */
};

#define MONITOR_HANDLE_INIT                           \
	{                                             \
		-1, -1, -1, -1, -1, OUTPUT_PIPES_INIT \
	}

/*
 * Returns whether a container needs a monitor: it is hardened, has a network allow-list, or has a
 * limit that the monitor enforces.
 */
bool monitor_is_needed(const struct profile *profile);

/* Returns the limits that a monitor enforces on a container of this profile. */
struct run_limits monitor_limits(const struct profile *profile);

/* Creates the monitor's sockets before init is launched.  Returns init's end of its socket. */
int monitor_prepare(struct monitor_handle *handle, int dir_fd, struct error *err);

/* Forks the monitor, once init has a process.  It runs until init has ended. */
int monitor_start(struct monitor_handle *handle, const struct monitor_config *config,
		  struct error *err);

/*
 * Waits for the monitor to exit, which it does when the last of the container's output has been
 * written.  Fails if some output was lost.
 */
int monitor_reap(struct monitor_handle *handle, struct error *err);

/* Closes the handle's descriptors.  A monitor in the foreground then kills the container. */
void monitor_close(struct monitor_handle *handle);
