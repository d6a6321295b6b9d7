/* The monitor's event loop, from the launch of init to the container's result. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/process.h"
#include "monitor/internal.h"
#include "protocol/gateway.h"

enum {
	/*
	 * An OOM kill that ends init ends the execs too, and those are seen to end first.  So a
	 * kill counts as an exec's alone only if init outlives it by this long.
	 */
	SAME_MOMENT_MS = 1000,
	LAST_EVENTS_MS = 3 * GATEWAY_GRACE_MS, /* how long the gateway has to end after init */
	LAST_STATUS_MS = 1000, /* how long `exec` commands have to send a status after init ends */
};

/* Enforces the limits that are due.  Returns when to do so again, or 0. */
static int64_t enforce_limits(struct monitor *m)
{
	enum verdict limit = run_check_limits(&m->run);

	if (limit)
		run_kill(&m->run, limit);

	int64_t next_ms = checks_run(m);
	next_ms = clock_sooner(next_ms, run_next_check_ms(&m->run));
	CLIENTS_EACH(client, m)
		if (client->exec)
			next_ms = clock_sooner(next_ms, exec_enforce_limits(m, client->exec));
	return next_ms;
}

static int on_init_end(void *monitor, void *item, short revents, struct error *err)
{
	struct monitor *m = monitor;

	(void)item, (void)revents, (void)err;
	m->init_ended = true;
	/* An engine is about to reap init, so its status is read at once. */
	if (!m->parent && m->run.status < 0)
		m->run.status = process_peek_status(m->config->init_pid, m->run.pidfd);
	return 0;
}

static int on_connection(void *monitor, void *item, short revents, struct error *err)
{
	struct monitor *m = monitor;
	int fd = accept4(m->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	(void)item, (void)revents, (void)err;
	if (fd >= 0)
		client_add(m, ROLE_OTHER, fd);
	return 0;
}

static int on_message(void *monitor, void *item, short revents, struct error *err)
{
	struct monitor *m = monitor;
	struct client *client = item;

	(void)revents, (void)err;
	m->init_busy |= client->role == ROLE_INIT;
	/* What the parent sends follows from what init has sent, so init's messages come first. */
	if (client->role != ROLE_PARENT || !m->init_busy)
		client_receive(m, client);
	return 0;
}

static int on_listener(void *monitor, void *item, short revents, struct error *err)
{
	struct client *client = item;

	(void)err;
	if (revents & POLLIN)
		observe_call(monitor, client);
	else
		fd_drop(&client->listener_fd); /* no process has that filter any more */
	return 0;
}

static int on_cgroup_event(void *monitor, void *exec, short revents, struct error *err)
{
	(void)revents, (void)err;
	exec_remove_if_empty(monitor, exec);
	return 0;
}

static int on_gateway(void *monitor, void *item, short revents, struct error *err)
{
	struct monitor *m = monitor;

	(void)item, (void)revents, (void)err;
	observe_event(m);
	return 0;
}

static int on_stream(void *monitor, void *item, short revents, struct error *err)
{
	struct run_stream *stream = item;

	(void)monitor, (void)revents, (void)err;
	forwarder_step_briefly(&stream->forwarder);
	/* If the reader has gone, close the pipe, so the writers get SIGPIPE as with no monitor. */
	if (stream->forwarder.broken)
		fd_drop(&stream->pipe_fd);
	return 0;
}

static void poll_streams(struct monitor *m, struct run *run)
{
	ARRAY_EACH(stream, run->streams)
		poll_set_add(&m->polls, forwarder_pollfd(&stream->forwarder), on_stream, stream);
}

static bool is_done(const struct client *client)
{
	const struct exec *exec = client->exec;

	return client->role != ROLE_PARENT && client->fd < 0 && client->listener_fd < 0 &&
	       (!exec || (exec->removed && exec->run.streams[0].pipe_fd < 0 &&
			  exec->run.streams[1].pipe_fd < 0));
}

/* Sends the results that are due, and frees the clients that have nothing left to wait for. */
static void tidy_clients(struct monitor *m)
{
	for (struct client *client = TAILQ_FIRST(&m->clients), *next; client; client = next) {
		next = TAILQ_NEXT(client, link);
		if (client->exec) {
			exec_send_result(client);
			exec_close_finished_streams(client->exec);
		}
		if (!is_done(client))
			continue;
		TAILQ_REMOVE(&m->clients, client, link);
		if (client->exec)
			exec_free(client->exec);
		free(client);
	}
}

/* Waits for one round of events, but not past `deadline_ms` unless that is 0. */
static void loop_once(struct monitor *m, int64_t deadline_ms)
{
	struct poll_set *polls = &m->polls;

	deadline_ms = clock_sooner(deadline_ms, enforce_limits(m));
	tidy_clients(m);
	if (!m->init_ended)
		poll_set_add(polls, (struct pollfd){ m->run.pidfd, POLLIN }, on_init_end, NULL);
	/* Before the clients, whose messages can make the monitor read the gateway's events too. */
	poll_set_add(polls, (struct pollfd){ m->gateway_fd, POLLIN }, on_gateway, NULL);
	poll_set_add(polls, (struct pollfd){ m->listen_fd, POLLIN }, on_connection, NULL);
	poll_streams(m, &m->run);
	CLIENTS_EACH(client, m) {
		struct exec *exec = client->exec;

		poll_set_add(polls, (struct pollfd){ client->listener_fd, POLLIN }, on_listener,
			     client);
		poll_set_add(polls, (struct pollfd){ client->fd, POLLIN }, on_message, client);
		if (!exec)
			continue;
		poll_set_add(polls, (struct pollfd){ exec->events_fd, POLLPRI }, on_cgroup_event,
			     exec);
		poll_streams(m, &exec->run);
	}

	m->init_busy = false;
	if (poll_set_run(polls, deadline_ms, m, &(struct error){ 0 }) < 0) {
		run_kill(&m->run,
			 0 /* not for a limit */); /* no limit could be enforced from here on */
		m->init_ended = true;
	}
}

static void measure(struct monitor *m)
{
	run_measure(&m->run);
	disks_check(m);
}

static void decide(struct monitor *m)
{
	/*
	 * With no status, assume SIGKILL.  Either the parent has died, and the monitor has killed
	 * the container, or a sandbox's pid 1 ended without sending one, which only SIGKILL causes.
	 */
	if (m->parent && m->run.status < 0)
		m->run.status = SIGKILL;

	struct run_facts facts = run_gather_facts(&m->run, m->dir_fd);
	if (clock_now_ms() - m->exec_oom_ms > SAME_MOMENT_MS)
		facts.old_oom_kills = m->exec_oom_kills;
	verdict_decide(&facts, &m->run.result);
	if (!m->ran) /* a traceless run makes no connection, and the gateway does not end */
		observe_events_until(m, clock_now_ms() + LAST_EVENTS_MS);
	m->decided = true;
}

/* Returns whether a traceless run has left the container, and its counters, as they were. */
static bool is_repeatable(const struct monitor *m)
{
	const struct run *run = &m->run;

	return m->ran && !run->killed_for && run->result.verdict < VERDICT_TIMEOUT &&
	       !run->result.limits_hit && !WCOREDUMP(run->status);
}

/* Forgets a run whose result has been sent, and stops the clocks until the next MESSAGE_BEGIN. */
static void await_next_run(struct monitor *m)
{
	m->answer_early = m->ran = m->decided = false;
	m->run.status = -1;
	m->run.result = (struct result)RESULT_INIT;
	m->run.deadline_ms = m->run.cpu_check_ms = 0;
	checks_stop(m);
	ARRAY_EACH(stream, m->run.streams)
		stream->forwarder.total = 0;
}

/*
 * Sends the result of a pool's sandbox as soon as its command has exited, or init has ended without
 * sending the command's status.
 */
static void answer_early(struct monitor *m)
{
	bool init_finished = m->init_ended && !m->init_busy; /* and all its messages are read */
	bool command_ended = m->run.status >= 0 || init_finished;

	if (!m->answer_early || m->decided || !command_ended)
		return;
	measure(m);
	run_drain(&m->run);
	decide(m);
	m->run.result.repeatable = is_repeatable(m);
	message_send_object(CHANNEL(m->parent->fd), MESSAGE_RESULT, &result_schema, &m->run.result,
			    &(struct error){ 0 });
	if (m->run.result.repeatable)
		await_next_run(m);
}

/* Returns whether an exec's process has ended, and its command has yet to send the status. */
static bool awaits_exec_status(struct monitor *m)
{
	CLIENTS_EACH(client, m)
		if (client->exec && client->fd >= 0 && client->exec->run.status < 0 &&
		    !run_has_processes(&client->exec->run))
			return true;
	return false;
}

void loop_run(struct monitor *m)
{
	/* After init's end, the messages that it sent before are still to be read. */
	while (!m->init_ended || m->init_busy) {
		loop_once(m, m->init_ended ? clock_now_ms() : 0);
		answer_early(m);
	}
	m->run.deadline_ms = m->run.cpu_check_ms = 0;
	checks_stop(m);
	if (!m->decided)
		measure(m);

	while (m->parent && m->parent->fd >= 0 && !m->init_reaped) {
		client_receive(m, m->parent);
		answer_early(m);
	}
	if (!m->decided)
		decide(m);
	guard_stop(m);

	int64_t deadline_ms = clock_now_ms() + LAST_STATUS_MS;
	while (awaits_exec_status(m) && clock_now_ms() < deadline_ms)
		loop_once(m, deadline_ms);
}
