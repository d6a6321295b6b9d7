/* The messages that a container's monitor process accepts, and who may send each. */
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "monitor/internal.h"

typedef int handler(struct monitor *m, struct client *client, struct message *message,
		    struct error *err);

struct client *client_add(struct monitor *m, enum role role, int fd)
{
	struct client *client = malloc(sizeof *client);

	if (!client)
		abort();
	*client = (struct client){ .role = role, .fd = fd, .listener_fd = -1 };
	TAILQ_INSERT_TAIL(&m->clients, client, link);
	return client;
}

static void start_container_clocks(struct monitor *m, int64_t started_us)
{
	run_start(&m->run, started_us);
	checks_start(m);
}

static int on_disk(struct monitor *m, struct client *client, struct message *message,
		   struct error *err)
{
	(void)client, (void)err;
	if (message->value) {
		m->copyups = ARENA_NEW(m->run.arena, struct copyup_watch);
		m->copyups->fd = fd_take(&message->fd);
		return 0;
	}
	*LIST_PUSH(m->run.arena, &m->disks) =
		(struct watched_disk){ fd_take(&message->fd), UINT64_MAX, UINT64_MAX };
	return 0;
}

static int on_exec(struct monitor *m, struct client *client, struct message *message,
		   struct error *err)
{
	client->exec = exec_new(m, message, err);
	if (!client->exec)
		return -err->code;
	client->role = ROLE_EXEC;
	return 0;
}

static int on_output(struct monitor *m, struct client *client, struct message *message,
		     struct error *err)
{
	struct run *run = &client->exec->run;
	int index = message->value != 0;
	struct run_stream *stream = &run->streams[index];
	bool is_pipe = message->type == MESSAGE_OUTPUT_PIPE;

	(void)m;
	bool has_file = stream->forwarder.to_fd >= 0;
	if (message->fd < 0 || stream->pipe_fd >= 0 || is_pipe != has_file)
		return error_set(err, EPROTO, "expected a stream's file, and then its pipe");
	if (is_pipe)
		run_add_pipe(run, index, fd_take(&message->fd));
	else
		stream->forwarder.to_fd = fd_take(&message->fd);
	return 0;
}

static int on_started(struct monitor *m, struct client *client, struct message *message,
		      struct error *err)
{
	(void)message, (void)err;
	if (client->role == ROLE_INIT)
		start_container_clocks(m, clock_now_us());
	else if (client->exec)
		exec_started(m, client->exec);
	return 0;
}

static int on_listener(struct monitor *m, struct client *client, struct message *message,
		       struct error *err)
{
	(void)m, (void)err;
	fd_drop(&client->listener_fd);
	client->listener_fd = fd_take(&message->fd);
	return 0;
}

static int on_call(struct monitor *m, struct client *client, struct message *message,
		   struct error *err)
{
	struct seccomp_notif call;

	(void)client, (void)err;
	memcpy(&call, message->body, sizeof call);
	observe_answer(m, NULL /* exec_run */, message->fd, &call);
	return 0;
}

static int on_exited(struct monitor *m, struct client *client, struct message *message,
		     struct error *err)
{
	(void)err;
	if (client->exec)
		exec_exited(m, client->exec, message->value);
	/* A sandbox's pid 1 sends its command's status, which takes precedence over its own. */
	else if (client->role == ROLE_INIT || m->run.status < 0)
		m->run.status = message->value;
	m->ran |= message->type == MESSAGE_RAN;
	m->init_reaped |= client->role == ROLE_PARENT;
	return 0;
}

static int on_kill(struct monitor *m, struct client *client, struct message *message,
		   struct error *err)
{
	if (message->value < 0 || message->value >= VERDICTS)
		return error_set(err, EPROTO, "%d is no verdict", message->value);
	exec_end(m, client->exec, message->value);
	return 0;
}

static int on_measure(struct monitor *m, struct client *client, struct message *message,
		      struct error *err)
{
	struct run whole = m->run; /* a copy, since its result is not final */

	if (client->exec) {
		exec_exited(m, client->exec, message->value);
		exec_send_result(client);
		exec_restart_result(m, client->exec);
		return 0;
	}
	disks_check(m);
	observe_events_until(m, clock_now_ms());
	whole.result = m->run.result;
	run_measure(&whole);
	if (run_oom_kills(&whole))
		whole.result.limits_hit |= HIT_MEMORY;
	return message_send_object(CHANNEL(client->fd), MESSAGE_RESULT, &result_schema,
				   &whole.result, err);
}

static int on_hold(struct monitor *m, struct client *client, struct message *message,
		   struct error *err)
{
	(void)message;
	m->run.deadline_ms = m->run.cpu_check_ms = 0;
	checks_stop(m);
	run_drain(&m->run);
	ARRAY_EACH(stream, m->run.streams)
		stream->forwarder.total = 0;
	return message_send(CHANNEL(client->fd), MESSAGE_PROCEED, 0, -1 /* no fd */, err);
}

static int on_begin(struct monitor *m, struct client *client, struct message *message,
		    struct error *err)
{
	struct run_beginning beginning = { 0 };

	(void)client;
	TRY(message_object(m->run.arena, message, &run_beginning_schema, &beginning, err));
	m->answer_early = true;
	m->run.limits.timeout_ms = beginning.timeout_ms;
	m->run.limits.cpu_time_ms = beginning.cpu_time_ms;
	m->run.earlier_cpu_us = beginning.cpu_used_us;
	start_container_clocks(m, beginning.now_us);
	return 0;
}

static const struct {
	enum message_type type;
	unsigned roles;
	handler *handle;
} handlers[] = {
	{ MESSAGE_DISK, ROLE_INIT, on_disk },
	{ MESSAGE_EXEC, ROLE_OTHER, on_exec },
	{ MESSAGE_OUTPUT_FILE, ROLE_EXEC, on_output },
	{ MESSAGE_OUTPUT_PIPE, ROLE_EXEC, on_output },
	/* An exec that gets no cgroup of its own is not announced, and so stays ROLE_OTHER. */
	{ MESSAGE_STARTED, ROLE_INIT | ROLE_EXEC | ROLE_OTHER, on_started },
	{ MESSAGE_LISTENER, ROLE_INIT | ROLE_EXEC | ROLE_OTHER, on_listener },
	{ MESSAGE_CALL, ROLE_OTHER, on_call },
	{ MESSAGE_EXITED, ROLE_INIT | ROLE_EXEC | ROLE_PARENT, on_exited },
	{ MESSAGE_RAN, ROLE_INIT, on_exited },
	{ MESSAGE_KILL, ROLE_EXEC, on_kill },
	{ MESSAGE_MEASURE, ROLE_EXEC | ROLE_OTHER, on_measure },
	{ MESSAGE_HOLD, ROLE_PARENT, on_hold },
	{ MESSAGE_BEGIN, ROLE_PARENT, on_begin },
};

static int dispatch(struct monitor *m, struct client *client, struct message *message,
		    struct error *err)
{
	ARRAY_EACH(row, handlers)
		if (row->type == message->type && row->roles & client->role)
			return row->handle(m, client, message, err);
	return error_set(err, EOPNOTSUPP,
			 "the container's monitor takes no message of type %u here", message->type);
}

static void disconnect(struct monitor *m, struct client *client)
{
	fd_drop(&client->fd);
	if (client->exec) {
		if (client->exec->supervised && client->exec->run.status < 0)
			exec_end(m, client->exec, 0 /* not for a limit */);
		client->exec->result_due = false;
		exec_remove_if_empty(m, client->exec);
	}
	/*
	 * Init cannot be relied on to die with its parent: a change of user clears
	 * PR_SET_PDEATHSIG.
	 */
	if (client->role == ROLE_PARENT && !m->init_reaped) {
		m->orphaned = true;
		run_kill(&m->run, 0 /* not for a limit */);
	}
}

void client_receive(struct monitor *m, struct client *client)
{
	AUTO_MESSAGE(message);
	struct error err;
	int result = message_receive(CHANNEL(client->fd), &message, &err);

	if (result == 0 && message.type == MESSAGE_END) {
		disconnect(m, client);
	} else if (result < 0 || dispatch(m, client, &message, &err) < 0) {
		/* The lost message may have started a deadline, so the run cannot go on. */
		if (client->exec)
			run_kill(&client->exec->run, 0 /* not for a limit */);
		else if (client->role == ROLE_INIT)
			run_kill(&m->run, 0 /* not for a limit */);
		message_send_error(CHANNEL(client->fd), &err);
		disconnect(m, client);
	}
}
