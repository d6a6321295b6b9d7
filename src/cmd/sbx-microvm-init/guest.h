/*
 * sbx-microvm-init, the guest's first process.  The workload is an ordinary container of the
 * guest's kernel, planned and launched by the runtime's own code.
 */
#pragma once

#include "base/file.h"
#include "microvm/link.h"
#include "plan/build.h"
#include "runner/runner.h"

#define GUEST_ROOT "/image"

/* Everything that need not wait for a workload, and so is in the saved VM.  Returns the port. */
int guest_boot(struct error *err);

/* Sets the time, reseeds the kernel's generator, and mounts GUEST_ROOT. */
int guest_wake(const struct frame_wake *wake, struct error *err);

struct workload {
	struct arena arena;
	struct host_facts host;
	struct cgroup cgroup;
	pid_t pid;      /* of its first process */
	unsigned execs; /* started so far */
	int notices_fd; /* from that, if it is a reaper; else -1 */
};

struct workload_process {
	struct file_text spec; /* its job; any but the first is an exec */
	struct winsize size;

	/* Results. */
	pid_t pid;
	unsigned exec;  /* its serial number; 0 for the first process */
	int console_fd; /* or -1 */
	bool cannot_run;
};

/* The process inherits our standard streams, unless it has a terminal. */
int workload_start(struct workload *workload, struct workload_process *process, struct error *err);

/* Kills all that an exec has started, or else tidies up after it, if it has left nothing running.
 */
void workload_end_exec(unsigned exec, bool kill);

/* How the command ended, given the wait() status of the first process, which may be its reaper. */
int workload_status(const struct workload *workload, int status);

/* EXIT_HIT_* */
uint8_t workload_hits(const struct workload *workload);
