#include "pool/service.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/unixsock.h"
#include "protocol/message.h"

enum {
	SHORTAGE_PAUSE_MS = 100, /* after a call has failed for lack of descriptors or memory */
	MAX_STALL_MS = 10000,    /* for a client that holds memory which others wait for */
};

/* The event loop's state.  With no listening socket there is one client, whose failure ends it. */
struct service {
	struct pool *pool;
	int listen_fd, signal_fd, parent_pipe_fd, frames_fd;
	struct client *clients[SERVICE_MAX_CLIENTS];
	size_t count, max_clients;
	size_t rounds;
	int64_t accept_ms; /* no connection is accepted before this, if it is not 0 */
	struct poll_set polls;
	bool stopped;
};

static void drop_client(struct service *s, size_t index)
{
	if (s->listen_fd >= 0)
		close(s->clients[index]->in_fd);
	client_free(s->clients[index], s->pool);
	s->clients[index] = s->clients[--s->count];
	s->stopped |= s->listen_fd < 0;
}

static int on_stop(void *service, void *item, short revents, struct error *err)
{
	(void)item, (void)revents, (void)err;
	((struct service *)service)->stopped = true;
	return 0;
}

static int on_spawner_end(void *service, void *item, short revents, struct error *err)
{
	(void)item, (void)revents;
	if (((struct service *)service)->stopped)
		return 0;
	return error_set(err, ECHILD, "the process that starts sandboxes was killed");
}

static int on_worker(void *service, void *slot, short revents, struct error *err)
{
	(void)revents, (void)err;
	pool_receive(((struct service *)service)->pool, slot);
	return 0;
}

static int on_connection(void *service, void *item, short revents, struct error *err)
{
	struct service *s = service;
	int fd = accept4(s->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	(void)item, (void)revents, (void)err;
	if (fd >= 0)
		s->clients[s->count++] = client_new(fd, fd, NULL);
	else if (error_is_shortage(errno))
		s->accept_ms = clock_now_ms() + SHORTAGE_PAUSE_MS;
	return 0;
}

/* Marks a client as failed if `result` is an error.  Only a sole client's error is returned. */
static int fail_client(const struct service *s, struct client *client, int result)
{
	client->failed |= result < 0;
	return s->listen_fd < 0 ? result : 0;
}

/* Passes a new connection on if it starts with a frame, and returns whether it did. */
static bool pass_on_frames(const struct service *s, const struct client *client)
{
	char magic[sizeof FRAME_MAGIC - 1];
	struct error err;

	if (s->listen_fd < 0 || client->lines || client->end ||
	    recv(client->in_fd, magic, sizeof magic, MSG_PEEK) != sizeof magic ||
	    memcmp(magic, FRAME_MAGIC, sizeof magic) != 0)
		return false;
	if (message_send(CHANNEL(s->frames_fd), MESSAGE_PROCEED, 0, client->in_fd, &err) < 0) {
		error_wrap(&err, "the server takes no more calls about workspaces; restart it");
		frame_write_error(client->in_fd, &err);
	}
	return true;
}

static int on_input(void *service, void *item, short revents, struct error *err)
{
	struct client *client = item;

	(void)revents;
	if (pass_on_frames(service, client)) {
		client->failed = true; /* which only closes this process's descriptor */
		return 0;
	}
	return fail_client(service, client, client_read(client, err));
}

/* Room to write needs no handling here, since every round ends by writing what is due. */
static int on_output(void *service, void *client, short revents, struct error *err)
{
	if (!(revents & (POLLHUP | POLLERR)))
		return 0;
	return fail_client(service, client,
			   error_set(err, EPIPE, "the reader of the results has gone"));
}

/*
 * Handles a socket, which is both input and output.  poll() takes no more entries than
 * RLIMIT_NOFILE.
 */
static int on_socket(void *service, void *client, short revents, struct error *err)
{
	if (revents & POLLIN && !(revents & (POLLHUP | POLLERR)))
		return on_input(service, client, revents, err);
	return on_output(service, client, revents, err);
}

static int on_long_answer(void *service, void *client, short revents, struct error *err)
{
	(void)service, (void)client, (void)revents, (void)err;
	return 0; /* every round ends by writing what is due */
}

/*
 * Polls a client.  While the server's memory is at a bound, a client of the socket that neither
 * reads nor writes is dropped after MAX_STALL_MS.  Returns that deadline, or 0.
 */
static int64_t poll_client(struct service *s, struct client *client)
{
	struct client_polls wanted = client_polls(client, s->pool);

	poll_set_add(&s->polls, wanted.answer, on_long_answer, client);
	if (s->listen_fd < 0) {
		poll_set_add(&s->polls, wanted.output, on_output, client);
		poll_set_add(&s->polls, wanted.input, on_input, client);
		return 0;
	}
	wanted.output.events |= wanted.input.fd >= 0 ? POLLIN : 0;
	poll_set_add(&s->polls, wanted.output, on_socket, client);

	bool in_the_way = pool_is_full(s->pool) ||
			  (client->is_long && s->pool->long_requests >= POOL_MAX_LONG_REQUESTS);
	if (!in_the_way || !client->stalled_ms)
		return 0;
	client->failed |= clock_now_ms() >= client->stalled_ms + MAX_STALL_MS;
	return client->stalled_ms + MAX_STALL_MS;
}

static int write_answers(struct service *s, struct error *err)
{
	for (size_t i = s->count; i-- > 0;) {
		struct client *client = s->clients[i];

		if (!client->failed)
			TRY(fail_client(s, client, client_write(client, s->pool, err)));
		if (client->failed)
			drop_client(s, i);
	}
	return 0;
}

static void start_what_can_start(struct service *s)
{
	s->rounds++; /* each round starts with another client, so that none always comes last */
	for (bool moved = true; moved;) {
		moved = false;
		for (size_t i = 0; i < s->count; i++)
			moved |= client_submit(s->clients[(s->rounds + i) % s->count], s->pool);
		while (pool_dispatch(s->pool))
			moved = true;
	}
	for (size_t i = s->count; i-- > 0;)
		if (client_is_done(s->clients[i]))
			drop_client(s, i);
}

static int loop_once(struct service *s, struct error *err)
{
	struct poll_set *polls = &s->polls;
	struct pool *pool = s->pool;

	pool_refill(pool);
	if (s->accept_ms <= clock_now_ms())
		s->accept_ms = 0;

	int64_t deadline_ms = clock_sooner(pool->refill_ms, s->accept_ms);
	poll_set_add(polls, (struct pollfd){ s->signal_fd, POLLIN }, on_stop, NULL);
	poll_set_add(polls, (struct pollfd){ s->parent_pipe_fd, POLLRDHUP }, on_stop, NULL);
	poll_set_add(polls, (struct pollfd){ pool->spawner.pidfd, POLLIN }, on_spawner_end, NULL);
	LIST_EACH(slot, pool->slots)
		poll_set_add(polls, (struct pollfd){ slot->fd, POLLIN }, on_worker, slot);
	for (size_t i = 0; i < s->count; i++)
		deadline_ms = clock_sooner(deadline_ms, poll_client(s, s->clients[i]));
	if (s->count < s->max_clients && !s->accept_ms)
		poll_set_add(polls, (struct pollfd){ s->listen_fd, POLLIN }, on_connection, NULL);

	int polled = poll_set_run(polls, deadline_ms, s, err);
	/* poll() gives EINVAL while RLIMIT_NOFILE is below the number of its entries. */
	if (polled == -EINVAL && s->listen_fd >= 0)
		s->stopped = poll_readable(s->signal_fd, clock_now_ms() + SHORTAGE_PAUSE_MS);
	else
		TRY(polled);
	TRY(write_answers(s, err));
	start_what_can_start(s);
	return 0;
}

static int run(struct service *s, struct error *err)
{
	struct rlimit files = { 0, RLIM_INFINITY };
	int result = 0;

	/* The spawner has been forked already, so no sandbox inherits these settings. */
	signal(SIGPIPE, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* The other half of the descriptors is for the workers. */
	s->max_clients = MIN(SERVICE_MAX_CLIENTS, files.rlim_max / 2);

	s->polls.arena = s->pool->config.rt->arena;
	while (result == 0 && !s->stopped)
		result = loop_once(s, err);
	while (s->count)
		drop_client(s, 0);
	return result;
}

int service_run_file(struct pool *pool, int in_fd, int out_fd, struct observer *observer,
		     struct error *err)
{
	struct service s = {
		.pool = pool,
		.listen_fd = -1,
		.signal_fd = -1,
		.parent_pipe_fd = -1,
		.clients = { client_new(in_fd, out_fd, observer) },
		.count = 1,
	};
	return run(&s, err);
}

/* A server that was killed leaves its socket behind. */
static int remove_stale_socket(int dir_fd, const char *name, struct error *err)
{
	struct stat st;

	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (!S_ISSOCK(st.st_mode))
		return error_set(err, EEXIST, "it exists and is not a socket; choose another path");

	AUTO_FD int fd = unixsock_connect(dir_fd, name, SOCK_STREAM | SOCK_NONBLOCK, err);
	if (fd != -ECONNREFUSED)
		return error_set(err, EADDRINUSE, "it is in use; stop that server first");
	return unlinkat(dir_fd, name, 0) < 0 ? error_sys(err, "remove the old socket") : 0;
}

/* Listens under a temporary name and then renames the socket, so whoever sees it can connect. */
static int listen_at(struct arena *arena, int dir_fd, const char *name, struct error *err)
{
	const char *temporary = arena_printf(arena, ".sbx-%d~", getpid());

	TRY(remove_stale_socket(dir_fd, name, err));
	unlinkat(dir_fd, temporary, 0);
	umask(0177); /* gives the socket mode 0600 */
	AUTO_FD int fd = unixsock_listen(dir_fd, temporary, SOCK_STREAM | SOCK_NONBLOCK, err);
	TRY(fd);
	if (renameat2(dir_fd, temporary, dir_fd, name, RENAME_NOREPLACE) == 0)
		return fd_take(&fd);
	error_sys(err, "name the socket");
	unlinkat(dir_fd, temporary, 0);
	return -err->code;
}

static int catch_signals(struct error *err)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* Leave SIGHUP ignored if it is already, as under nohup. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	int fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return fd < 0 ? error_sys(err, "catch signals") : fd;
}

int service_run_socket(struct pool *pool, const char *path, int parent_pipe_fd, int frames_fd,
		       struct error *err)
{
	struct arena *arena = pool->config.rt->arena;
	const char *dir = dirname(arena_printf(arena, "%s", path));
	const char *name = basename(arena_printf(arena, "%s", path));

	AUTO_FD int signal_fd = catch_signals(err);
	TRY(signal_fd);
	AUTO_FD int dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD int listen_fd = dir_fd < 0 ? error_sys(err, "open its directory") :
					     listen_at(arena, dir_fd, name, err);
	if (listen_fd < 0)
		return error_wrap(err, "--socket %s", path);

	struct service s = { pool, listen_fd, signal_fd, parent_pipe_fd, frames_fd };
	int result = run(&s, err);
	unlinkat(dir_fd, name, 0);
	return result;
}
