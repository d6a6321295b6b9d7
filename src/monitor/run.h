/* One run as the monitor tracks it: the container's own program, or an exec. */
#pragma once

#include "cgroup/cgroup.h"
#include "kernel/forwarder.h"
#include "monitor/verdict.h"
#include "protocol/run.h"

/* A run's stdout or stderr, where it passes through the monitor. */
struct run_stream {
	struct forwarder forwarder;
	int pipe_fd; /* the read end, which stays open after the forwarder stops reading */
};

struct run {
	struct arena *arena;                /* for the result's lists and the streams' buffers */
	const struct cgroup *cgroup;        /* holds the run's processes */
	const struct cgroup *memory_cgroup; /* counts their memory: the same, or the container's */
	const struct cgroup *pids_cgroup;   /* has the limit of processes: the container's */
	int pidfd; /* init's, for a container that has no cgroup to kill through; -1 for an exec */
	struct run_limits limits;
	struct run_stream streams[2];

	int64_t started_us;                /* 0 until the run starts */
	int64_t deadline_ms, cpu_check_ms; /* each 0 if there is none */
	/* The cgroups' counters from before the run, which are not part of its result. */
	uint64_t earlier_cpu_us, earlier_oom_kills, earlier_pids_refused;

	enum verdict killed_for; /* the limit at which the monitor killed it, or 0 */
	int status;              /* the program's wait() status, or -1 */
	struct result result;
};

/* Returns a run that has not started, with `cgroup` in all three roles and no streams. */
struct run run_new(struct arena *arena, const struct cgroup *cgroup, struct run_limits limits);

/* Makes the monitor copy stream 0 or 1 from `pipe_fd` to that stream's forwarder.to_fd. */
void run_add_pipe(struct run *run, int index, int pipe_fd);

/* Starts the clocks, from a time of clock_now_us(). */
void run_start(struct run *run, int64_t started_us);

/* Sends SIGKILL to all of the run's processes.  `limit` is the reason, or 0 if it is no limit. */
void run_kill(struct run *run, enum verdict limit);

/* Returns whether any process is left in the run's cgroup. */
bool run_has_processes(const struct run *run);

/* Returns the limit that the run has passed by now, or 0.  Memory is left to the kernel. */
enum verdict run_check_limits(struct run *run);

/* Returns when run_check_limits() is next due, or 0 if only new output can change its answer. */
int64_t run_next_check_ms(const struct run *run);

/* Returns the number of OOM kills during the run. */
uint64_t run_oom_kills(const struct run *run);

/*
 * Returns whether TCP and UDP buffers have taken the run past its memory limit.  That can happen
 * on cgroup v1 only, which counts them apart, and lets every socket overdraw their limit a little.
 */
bool run_sockets_exceed_memory(const struct run *run);

/* Stores the run's usage so far in its result. */
void run_measure(struct run *run);

/* Returns the facts for the verdict.  `dir_fd` is the container's state directory. */
struct run_facts run_gather_facts(const struct run *run, int dir_fd);

/*
 * Copies the output that is left, however long its readers take.  Returns 0, or the positive errno
 * with which output was lost.
 */
int run_drain(struct run *run);
