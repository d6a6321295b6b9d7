/*
 * Talking to a container's monitor, the process that enforces its limits (see monitor.h), from the
 * container's parent or from any later command.  A result is the JSON that describes a finished
 * run, and a report is a stored result.
 */
#pragma once

#include "cgroup/cgroup.h"
#include "monitor/output.h"
#include "protocol/message.h"
#include "protocol/result.h"
#include "protocol/run.h"

/* Names in the container's state directory. */
#define MONITOR_SOCKET "monitor"
#define MONITOR_KILL_MARK "killed" /* see monitor_mark_kill() */

/*
 * Connects to the monitor of the container whose state directory is `dir_fd`.  The socket is
 * non-blocking.  Fails with ECONNREFUSED if the monitor is dead or has stored its report.
 */
int monitor_connect(int dir_fd, struct error *err);

/*
 * Announces an exec to the monitor, and passes the exec's output pipes if there are any.  The
 * monitor removes the exec's cgroup once that is empty and every copy of the connection is closed.
 */
int monitor_announce_exec(struct channel channel, const struct exec_announcement *exec,
			  const struct output_pipes *pipes, struct error *err);

/* Sends the wait() status of the init or exec that the caller has reaped. */
int monitor_send_status(int fd, int status, struct error *err);

/*
 * Waits for a run's result, which answers monitor_send_status() or monitor_begin_run().  Its lists
 * are allocated in the arena.  Fails with ECHILD if the monitor has ended.
 */
int monitor_receive_result(struct arena *arena, int fd, struct result *result, struct error *err);

/*
 * Asks for the result of a run that goes on.  On an exec's connection, it is that of the time since
 * the last such call, as though the program had ended with the wait() status `status`.  On any
 * other, it is the container's, and has no verdict.
 */
int monitor_measure(struct arena *arena, int fd, int status, struct result *result,
		    struct error *err);

/*
 * Stops the clocks of a container that waits for work, and returns once its output so far has been
 * copied.  That output then no longer counts towards its limit.
 */
int monitor_hold_run(int control_fd, struct error *err);

/*
 * Starts the run of a container that was held, with new time limits.  The monitor sends the result
 * as soon as the command exits, without waiting for the kernel to take the container's namespaces
 * apart.
 */
int monitor_begin_run(int control_fd, const struct cgroup *cgroup, const struct run_limits *limits,
		      struct error *err);

/* Waits up to two seconds for the monitor of a container that has ended to store its report. */
void monitor_wait_for_report(int dir_fd);

/*
 * Records that the caller is about to send init SIGKILL.  Without that, the monitor would blame the
 * memory limit if the container has had an OOM kill earlier.
 */
void monitor_mark_kill(int dir_fd, const struct cgroup *cgroup);
