#include "pool/service.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/unixsock.h"

enum { LISTENER, SIGNALS, LIFELINE, NURSERY, FIXED };

/* Without a listener it has one client, whose failure is its own. */
struct service {
	struct pool *pool;
	int listen_fd, signal_fd, lifeline_fd;
	struct client *clients[SERVICE_MAX_CLIENTS];
	size_t count;
	bool stopped;
};

static void dismiss(struct service *s, size_t index)
{
	if (s->listen_fd >= 0)
		close(s->clients[index]->in_fd);
	client_free(s->clients[index], s->pool);
	s->clients[index] = s->clients[--s->count];
	s->stopped |= s->listen_fd < 0;
}

static void admit(struct service *s)
{
	int fd = accept4(s->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (fd >= 0)
		s->clients[s->count++] = client_new(fd, fd, NULL);
}

static int attend(struct service *s, struct client *client, const struct pollfd *pollfds,
		  struct error *err)
{
	if (pollfds[1].revents & (POLLHUP | POLLERR))
		return error_set(err, EPIPE, "the reader of the results has gone");
	if (pollfds[0].revents)
		TRY(client_read(client, err));
	return client_write(client, s->pool, err);
}

static void start_what_can_start(struct service *s)
{
	for (bool moved = true; moved;) {
		moved = false;
		for (size_t i = 0; i < s->count; i++)
			moved |= client_submit(s->clients[i], s->pool);
		while (pool_dispatch(s->pool))
			moved = true;
	}
	for (size_t i = s->count; i-- > 0;)
		if (client_is_done(s->clients[i]))
			dismiss(s, i);
}

static int turn(struct service *s, struct error *err)
{
	struct pool *pool = s->pool;

	TRY(pool_refill(pool, err));

	size_t seats = pool->seats.count, count = FIXED + seats + 2 * s->count;
	AUTO_ARENA struct arena arena = { 0 };
	struct pollfd *pollfds = arena_alloc(&arena, count, sizeof *pollfds);
	struct pollfd *of_seats = pollfds + FIXED, *of_clients = of_seats + seats;
	pollfds[LISTENER] =
		(struct pollfd){ s->count < SERVICE_MAX_CLIENTS ? s->listen_fd : -1, POLLIN };
	pollfds[SIGNALS] = (struct pollfd){ s->signal_fd, POLLIN };
	pollfds[LIFELINE] = (struct pollfd){ s->lifeline_fd, POLLRDHUP };
	pollfds[NURSERY] = (struct pollfd){ pool->nursery.pidfd, POLLIN };
	for (size_t i = 0; i < seats; i++)
		of_seats[i] = (struct pollfd){ pool->seats.items[i].fd, POLLIN };
	for (size_t i = 0; i < s->count; i++)
		client_pollfds(s->clients[i], of_clients + 2 * i);

	if (poll(pollfds, count, clock_timeout(pool->refill_ms)) < 0 && errno != EINTR)
		return error_sys(err, "wait for requests");
	s->stopped = pollfds[SIGNALS].revents || pollfds[LIFELINE].revents;
	if (pollfds[NURSERY].revents && !s->stopped)
		return error_set(err, ECHILD, "the process that starts sandboxes was killed");

	for (size_t i = 0; i < seats; i++)
		if (of_seats[i].revents)
			pool_hear(pool, &pool->seats.items[i]);
	for (size_t i = s->count; i-- > 0;) {
		int result = attend(s, s->clients[i], of_clients + 2 * i, err);

		if (result < 0 && s->listen_fd < 0)
			return result;
		if (result < 0)
			dismiss(s, i);
	}
	if (pollfds[LISTENER].revents)
		admit(s);
	start_what_can_start(s);
	return 0;
}

static int run(struct service *s, struct error *err)
{
	struct rlimit files;
	int result = 0;

	/* The nursery has started already, so none of this reaches a sandbox. */
	signal(SIGPIPE, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	while (result == 0 && !s->stopped)
		result = turn(s, err);
	while (s->count)
		dismiss(s, 0);
	return result;
}

int service_run_file(struct pool *pool, int in_fd, int out_fd, struct observer *observer,
		     struct error *err)
{
	struct service s = { pool, -1, -1, -1, { client_new(in_fd, out_fd, observer) }, 1 };
	return run(&s, err);
}

/* A server that was killed leaves its socket behind. */
static int clear_the_way(int dir_fd, const char *name, struct error *err)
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

/* It gets its name last, so that whoever sees it can connect. */
static int listen_at(struct arena *arena, int dir_fd, const char *name, struct error *err)
{
	const char *draft = arena_printf(arena, ".sbx-%d~", getpid());

	TRY(clear_the_way(dir_fd, name, err));
	unlinkat(dir_fd, draft, 0);
	umask(0177);
	AUTO_FD int fd = unixsock_listen(dir_fd, draft, SOCK_STREAM | SOCK_NONBLOCK, err);
	TRY(fd);
	if (renameat2(dir_fd, draft, dir_fd, name, RENAME_NOREPLACE) == 0)
		return fd_take(&fd);
	error_sys(err, "name the socket");
	unlinkat(dir_fd, draft, 0);
	return -err->code;
}

static int catch_endings(struct error *err)
{
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	/* As nohup leaves it. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaddset(&endings, SIGHUP);
	sigprocmask(SIG_BLOCK, &endings, NULL);

	int fd = signalfd(-1, &endings, SFD_CLOEXEC);
	return fd < 0 ? error_sys(err, "catch signals") : fd;
}

int service_run_socket(struct pool *pool, const char *path, int lifeline_fd, struct error *err)
{
	struct arena *arena = pool->recipe.rt->arena;
	const char *folder = dirname(arena_printf(arena, "%s", path));
	const char *name = basename(arena_printf(arena, "%s", path));

	AUTO_FD int signal_fd = catch_endings(err);
	TRY(signal_fd);
	AUTO_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD int listen_fd = dir_fd < 0 ? error_sys(err, "open its folder") :
					     listen_at(arena, dir_fd, name, err);
	if (listen_fd < 0)
		return error_wrap(err, "--socket %s", path);

	struct service s = { pool, listen_fd, signal_fd, lifeline_fd };
	int result = run(&s, err);
	unlinkat(dir_fd, name, 0);
	return result;
}
