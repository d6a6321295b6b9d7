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
};

/* An exec whose program is running. */
struct exec_handle {
	struct arena *arena;
	struct run_limits limits; /* as applied */
	int pidfd, console_fd;
	int monitor_fd;     /* the connection on which its result comes, or -1 */
	bool needs_result;  /* ask the monitor for the result, however the program ends */
	bool relay_signals; /* see struct attachment */
	bool unmeasured;    /* the host cannot read its usage: see isolation_measures_execs() */
	int64_t started_ms;
};

#define AUTO_EXEC __attribute__((cleanup(exec_close)))
#define EXEC_INIT                                               \
	{                                                       \
		.pidfd = -1, .console_fd = -1, .monitor_fd = -1 \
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

/* Closes the handle's descriptors. */
void exec_close(struct exec_handle *exec);
