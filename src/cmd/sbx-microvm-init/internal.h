/*
 * sbx-microvm-init, the first process of a microVM's guest.  The workload is an ordinary container
 * of the guest's kernel, planned and launched by the runtime's own code.
 */
#pragma once

#include "base/file.h"
#include "microvm/link.h"
#include "plan/build.h"
#include "runner/runner.h"

#define GUEST_ROOT "/image"
#define GUEST_RESOLVER_CONFIG "/resolv.conf" /* exists if the VM has a network */

/*
 * Does all the set-up that does not depend on a workload, and so is part of the saved VM.  Returns
 * the descriptor of the port to the host.
 */
int guest_boot(struct error *err);

/* Sets the time, reseeds the kernel's generator, starts CPUs and network, and mounts GUEST_ROOT. */
int guest_wake(const struct frame_wake *wake, struct error *err);

/* Gives the network device its address and route, and writes GUEST_RESOLVER_CONFIG. */
int guest_start_network(struct error *err);

/*
 * Rewrites the mounts for the guest.  The kernel's own filesystems are mounted afresh.  The others
 * are visible below GUEST_ROOT already, and are bound again only if an earlier mount covers them or
 * they restrict programs.
 */
int guest_adapt_mounts(struct arena *arena, struct oci_config *config, struct error *err);

/* The container inside the guest. */
struct workload {
	struct arena arena;
	struct host_facts host;
	struct cgroup cgroup;
	pid_t pid;      /* of the container's first process */
	int notices_fd; /* messages from the first process if it is a reaper, else -1 */
	int status;     /* the command's wait() status as that reaper has sent it, or -1 */
};

/* A request to start one process, and its results. */
struct workload_process {
	struct file_text spec; /* the runner spec; every process but the first is an exec */
	struct winsize size;
	uint32_t exec; /* see struct frame_start */
	int extra_fd;  /* its descriptor 3, or -1 */

	/* Set by workload_start(). */
	pid_t pid;
	pid_t inner_pid; /* as the container sees it */
	int console_fd;  /* the master of the process's terminal, or -1 */
	bool cannot_run;
};

/*
 * Starts the container's first process, or an exec if that has been started.  The process inherits
 * the caller's standard streams, unless it has a terminal.
 */
int workload_start(struct workload *workload, struct workload_process *process, struct error *err);

/* Sends a signal to every process that an exec has started.  There may be none left. */
int workload_signal_exec(const struct workload *workload, uint32_t exec, int signal,
			 struct error *err);

/* Changes the container's memory limit: see FRAME_LIMIT. */
int workload_limit_memory(uint32_t pages, struct error *err);

/* Removes the cgroups of the execs that have no process left. */
void workload_remove_execs(void);

/* Reads what has arrived on notices_fd, which may set `status`. */
void workload_read_notices(struct workload *workload);

/* Returns whether the command has ended, and the container has no process left but its reaper. */
bool workload_is_over(const struct workload *workload);

/* Returns the EXIT_HIT_* flags of the limits that the workload has run into. */
uint8_t workload_hits(const struct workload *workload);
