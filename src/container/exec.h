/*
 * Running another process in a container, under the profile that the container was created with.
 * That process, with all that it starts, is called an exec.
 */
#pragma once

#include "container/attachment.h"
#include "container/container.h"
#include "protocol/run.h"

struct exec_request {
	struct oci_process process; /* what it leaves out is taken from the container's process */
	struct attachment attachment;
	struct run_limits limits; /* for all its processes; the profile caps and completes them */
	bool wants_result;        /* the caller needs the whole result, however the program ends */
	const char *sub_cgroup;   /* an existing cgroup below the container's to run in, or NULL */
	int preserved_fds;        /* how many descriptors from 3 up it inherits */
	bool ignore_paused;
	/*
	 * The caller enforces a timeout and an output limit itself, with exec_kill(), and has
	 * applied the profile to `limits`.  The exec is killed if the caller dies before the
	 * program ends.  It gets a result even in a container that has no cgroup.
	 */
	bool supervised;
};

/* An exec whose program is running. */
struct exec_handle {
	struct arena *arena;
	struct run_limits limits; /* as applied */
	int pidfd, console_fd;
	pid_t pid;
	pid_t inner_pid; /* of a supervised exec, as the container sees it */
	int link_fd;     /* of a supervised exec inside a backend: see protocol/command_link.h */
	const struct cgroup *cgroup; /* of a supervised exec */
	int mark_fd;        /* stands in for that cgroup if it is missing: see plan.marked */
	int monitor_fd;     /* the connection on which its result comes, or -1 */
	bool needs_result;  /* ask the monitor for the result, however the program ends */
	bool relay_signals; /* see struct attachment */
	bool unmeasured;    /* the host cannot read its usage: see isolation_measures_execs() */
	int64_t started_ms;
};

#define AUTO_EXEC __attribute__((cleanup(exec_close)))
#define EXEC_INIT                                                                             \
	{                                                                                     \
		.pidfd = -1, .console_fd = -1, .monitor_fd = -1, .mark_fd = -1, .link_fd = -1 \
	}

/*
 * Starts an exec in a container that was opened with CONTAINER_CHANGE, and gives up its lock.
 * Returns once the program has been executed.  Several execs may run side by side.
 */
int exec_start(struct container *c, struct exec_request *request, struct exec_handle *exec,
	       struct error *err);

/*
 * Waits for an exec in the foreground to end and for its output so far to be written.  Processes
 * that it has left behind run on, under its limits.  The outcome's result is set if the request
 * wanted it, or if a limit may have ended the exec.
 */
int exec_wait(struct exec_handle *exec, struct outcome *outcome, struct error *err);

/* Sends a signal to all processes of a supervised exec, even after exec_wait(). */
int exec_signal(const struct exec_handle *exec, int signal, struct error *err);

/* Sends a signal to the process group of a supervised exec's program, before exec_wait(). */
int exec_signal_group(const struct exec_handle *exec, int signal, struct error *err);

/* Kills all processes of a supervised exec.  `limit` becomes its verdict, unless it is 0. */
void exec_kill(const struct exec_handle *exec, enum verdict limit);

/* Gives a result for part of an exec that goes on, as monitor_measure() does. */
int exec_measure(const struct exec_handle *exec, struct arena *arena, int status,
		 struct result *result, struct error *err);

/* Closes the handle's descriptors. */
void exec_close(struct exec_handle *exec);
