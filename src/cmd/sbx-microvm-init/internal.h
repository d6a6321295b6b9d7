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

/*
 * Does all the set-up that does not depend on a workload, and so is part of the saved VM.  Returns
 * the descriptor of the port to the host.
 */
int guest_boot(struct error *err);

/* Sets the time, reseeds the kernel's generator, and mounts GUEST_ROOT. */
int guest_wake(const struct frame_wake *wake, struct error *err);

/* The container inside the guest. */
struct workload {
	struct arena arena;
	struct host_facts host;
	struct cgroup cgroup;
	pid_t pid;      /* of the container's first process */
	unsigned execs; /* how many execs have been started */
	int notices_fd; /* messages from the first process if it is a reaper, else -1 */
};

/* A request to start one process, and its results. */
struct workload_process {
	struct file_text spec; /* the runner spec; every process but the first is an exec */
	struct winsize size;

	/* Set by workload_start(). */
	pid_t pid;
	unsigned exec;  /* the exec's serial number, or 0 for the first process */
	int console_fd; /* the master of the process's terminal, or -1 */
	bool cannot_run;
};

/*
 * Starts the container's first process, or an exec if that has been started.  The process inherits
 * the caller's standard streams, unless it has a terminal.
 */
int workload_start(struct workload *workload, struct workload_process *process, struct error *err);

/*
 * With `kill`, kills every process in an exec's cgroup.  Without, removes the cgroup if it is
 * empty.
 */
void workload_end_exec(unsigned exec, bool kill);

/*
 * Returns the command's wait() status, given that of the first process, which may be the command's
 * reaper.
 */
int workload_status(const struct workload *workload, int status);

/* Returns the EXIT_HIT_* flags of the limits that the workload has run into. */
uint8_t workload_hits(const struct workload *workload);
