/*
 * One process for each container, outside it: it keeps the deadlines, passes the output on up to
 * its limit, answers refused system calls, and says how the run ended.  It is not init's parent,
 * since an engine wants the exit status for itself.
 */
#pragma once

#include "cgroup/cgroup.h"
#include "kernel/forwarder.h"
#include "protocol/result.h"
#include "seccomp/filter.h"

/* A file in the container's folder: we ourselves sent SIGKILL, after some OOM kill that it
 * outlived. */
#define MONITOR_KILL_MARK "killed"

/* Descriptors that are not in use are negative. */
struct monitor {
	struct arena *arena;
	const struct cgroup *cgroup;
	const struct filter *filter; /* the one whose listeners it is sent */
	uint64_t timeout_ms, cpu_time_ms;
	pid_t pid; /* of init */
	int pidfd;
	int dir_fd;     /* the container's folder */
	int init_fd;    /* init's notices */
	int listen_fd;  /* where execs connect */
	int parent_fd;  /* in the foreground: init's parent, which sends the exit status */
	int gateway_fd; /* the events of its way out */
	int guarded_fd; /* gets a byte once its deadlines no longer depend on its staying alive */
	struct forwarder streams[2];
	bool orphaned; /* a result: that parent has died */
};

/* Returns when init has ended.  The streams may have more to pass on. */
void monitor_watch(struct monitor *monitor, struct result *result);
