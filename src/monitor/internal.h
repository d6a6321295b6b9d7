/*
 * The state of the monitor's process, which the files of this directory share.  monitor.h says what
 * a monitor does.  Init is the container's first process, an exec is a process that `exec` adds,
 * and a run is one execution of either.  The gateway is sbx-egress.
 */
#pragma once

#include <linux/seccomp.h>
#include <sys/queue.h>

#include "base/poll.h"
#include "kernel/copyup.h"
#include "monitor/monitor.h"
#include "monitor/run.h"
#include "protocol/message.h"

enum { CHECK_KINDS = 3, DISK_FIRST_CHECK_MS = 10, SPREAD_CHECK_MS = 100 };

/* Who is at the other end of a connection, which decides what messages it may send. */
enum role {
	ROLE_INIT = 1 << 0,   /* init before it runs the program, or the pid 1 of a sandbox */
	ROLE_PARENT = 1 << 1, /* init's parent, in the foreground */
	ROLE_EXEC = 1 << 2,   /* an `exec` command that has announced itself, and its process */
	ROLE_OTHER = 1 << 3,  /* any other command that has connected */
};

/* An exec that has a cgroup of its own. */
struct exec {
	struct arena arena;
	struct cgroup cgroup;
	struct run run;
	int events_fd;   /* the cgroup's cgroup.events, from when the connection closes */
	bool removed;    /* the cgroup is gone */
	bool supervised; /* see struct exec_announcement */

	bool result_due; /* the program has ended, and its result has not been sent yet */
	uint64_t output_at_exit[2]; /* the bytes of each stream to copy before the result is sent */
};

/*
 * One connection to the monitor, and what came over it.  Only the runtime's own code holds such a
 * socket: execve() closes it, and a sandbox's command cannot trace its pid 1.
 */
struct client {
	TAILQ_ENTRY(client) link;
	enum role role;
	int fd;            /* -1 once the connection is closed */
	int listener_fd;   /* the seccomp listener of its process, or -1 */
	struct exec *exec; /* NULL unless the role is ROLE_EXEC */
};

/* A filesystem that has a quota, and its free space at the last check. */
struct watched_disk {
	int fd;
	uint64_t free_blocks, free_inodes;
};

/* An io_setup() that the monitor has let through. */
struct aio_grant {
	uint32_t thread, events;
	int call_number;
};

struct aio_ledger {
	uint64_t granted, largest;      /* the events of all grants so far, and of the largest */
	LIST(struct aio_grant) pending; /* the grants whose calls may not have returned */
};

/* The counters at the last check: see spread.h. */
struct spread_state {
	int64_t time_ms, used_ms, *idle_ms;
	bool idle_is_current; /* idle_ms was read at the last check */
};

/* When the container's CPU time was last read, and when it was last seen to have grown. */
struct activity {
	int64_t read_ms, seen_ms;
	uint64_t used_us;
};

struct monitor {
	const struct monitor_config *config;
	struct run run; /* of the container's own program */
	int dir_fd, listen_fd, gateway_fd;
	int guard_pidfd; /* see guard_start() */
	TAILQ_HEAD(, client) clients;
	struct client *parent; /* NULL unless the container is in the foreground */
	struct poll_set polls;

	LIST(struct watched_disk) disks;
	struct copyup_watch *copyups; /* of the overlays of a snapshot, or NULL */
	struct aio_ledger aio;
	struct spread_state spread;
	struct activity activity;
	int64_t checks_due_ms[CHECK_KINDS]; /* each 0 if that check is off */
	bool gateway_serves;                /* see gateway_send_serving() */
	uint64_t events;                    /* received from the gateway */

	/*
	 * The container's OOM kills up to the end of the latest exec, and the time at which that
	 * count last grew.
	 */
	uint64_t exec_oom_kills;
	int64_t exec_oom_ms;

	bool init_ended;
	bool init_busy;    /* init's connection was ready in this round, so more may be waiting */
	bool init_reaped;  /* the parent has sent init's status */
	bool orphaned;     /* the parent has died */
	bool answer_early; /* the parent has sent MESSAGE_BEGIN */
	bool ran;          /* the status came in MESSAGE_RAN, so init does not end */
	bool decided;      /* run.result is final */
};

#define CLIENTS_EACH(client, m)                                          \
	for (struct client *client = TAILQ_FIRST(&(m)->clients); client; \
	     client = TAILQ_NEXT(client, link))

/* Returns the run of the client's exec if its program is running, or else NULL. */
static inline struct run *client_running_exec(const struct client *client)
{
	struct run *run = client->exec ? &client->exec->run : NULL;

	return run && run->started_us && run->status < 0 && client->fd >= 0 ? run : NULL;
}

/* guard.c */

/*
 * Forks a second process that kills the container if the monitor dies, so that no deadline dies
 * with it.  Does nothing if there is one already, or in the foreground, where the parent does that.
 */
void guard_start(struct monitor *m);

/* Reaps the guard after init has ended, and kills any process that has outlived init. */
void guard_stop(struct monitor *m);

/* checks.c */

/* Schedules the periodic checks of disks, socket buffers and CPUs. */
void checks_start(struct monitor *m);

/* Cancels the periodic checks. */
void checks_stop(struct monitor *m);

/* Runs the checks that are due.  Returns when the next is, or 0. */
int64_t checks_run(struct monitor *m);

/* disks.c */

/*
 * Marks HIT_DISK in the results of all runs under way, if a filesystem with a quota is full.
 * Returns the milliseconds until the next check, or 0 if there is no such filesystem.
 */
int disks_check(struct monitor *m);

/* Marks HIT_DISK if a fallocate() cannot fit.  Such a call fails without filling the filesystem. */
void disks_note_fallocate(struct monitor *m, const struct seccomp_notif *call);

/* spread.c */

/* Moves a pinned sandbox if need be.  Returns the milliseconds until the next check, or 0. */
int spread_check(struct monitor *m);

/* aio.c */

/* Returns whether an io_setup() is within the container's bound, and records it if so. */
bool aio_grant(struct monitor *m, const struct seccomp_notif *call);

/* nest.c */

/* Deals with a call if it is a nested sandbox's, or joins one.  Returns whether it was either. */
bool nest_route_call(const struct monitor *m, int listener_fd, const struct seccomp_notif *call);

/* observe.c */

/* Answers a call that was received from `listener_fd`.  `exec_run` counts it too, unless NULL. */
void observe_answer(struct monitor *m, struct run *exec_run, int listener_fd,
		    const struct seccomp_notif *call);

/* Answers one system call from the client's listener, and counts it if it is refused. */
void observe_call(struct monitor *m, struct client *client);

/* Counts and logs one event from the gateway.  Closes gateway_fd if there will be no more. */
void observe_event(struct monitor *m);

/* Takes the gateway's events until it ends, or until `deadline_ms` and those queued by then. */
void observe_events_until(struct monitor *m, int64_t deadline_ms);

/* execs.c */

/* Creates an exec from a MESSAGE_EXEC.  Returns NULL after setting `err`. */
struct exec *exec_new(const struct monitor *m, const struct message *message, struct error *err);

/* Starts an exec's clocks. */
void exec_started(struct monitor *m, struct exec *exec);

/* Works out an exec's result from its program's wait() status. */
void exec_exited(struct monitor *m, struct exec *exec, int status);

/* Kills all of an exec's processes.  `limit` is the reason, or 0 if it is no limit. */
void exec_end(struct monitor *m, struct exec *exec, enum verdict limit);

/* Starts an exec's result anew, so that the next one covers only what comes from here on. */
void exec_restart_result(struct monitor *m, struct exec *exec);

/* Sends a result that is due, if the output that came before the exit has been copied. */
void exec_send_result(struct client *client);

/* Kills the exec if it has passed a limit.  Returns when to check again, or 0. */
int64_t exec_enforce_limits(struct monitor *m, struct exec *exec);

/*
 * Removes an exec's cgroup if it is empty, and otherwise leaves events_fd open to be polled.  Call
 * it once the exec's connection is closed.
 */
void exec_remove_if_empty(struct monitor *m, struct exec *exec);

/* Closes the streams that have nothing more to copy, so that their readers see the end. */
void exec_close_finished_streams(struct exec *exec);

/* Frees an exec whose pipes are closed. */
void exec_free(struct exec *exec);

/* messages.c */

/* Adds a connection, and takes `fd`. */
struct client *client_add(struct monitor *m, enum role role, int fd);

/* Receives one message from a client and acts on it, or handles the end of its connection. */
void client_receive(struct monitor *m, struct client *client);

/* loop.c */

/* Serves the container until init has ended, and leaves the final result in m->run.result. */
void loop_run(struct monitor *m);
