/* The supervisor's event loop, and how it ends the workspace. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/process.h"
#include "workspace/internal.h"

enum {
	LAST_CALLS_MS = 1000, /* how long the children have to pass on the end of the workspace */
	SHORTAGE_PAUSE_US = 10000 /* after accept() has failed, since its socket stays readable */
};

static void close_listeners(struct workspace *w)
{
	fd_drop(&w->listen_fd);
	LIST_EACH(fd, w->port_fds)
		fd_drop(fd);
}

/* Makes the new process a child that holds only what a call may need, and dies with its parent. */
static void become_child(struct workspace *w, pid_t supervisor, const struct rlimit *files)
{
	struct child_process *other;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != supervisor)
		_exit(1);
	prctl(PR_SET_NAME, "sbx-call", 0, 0, 0);
	close_listeners(w);
	/* The monitor learns of a gateway's end only if no other process has this socket. */
	fd_drop(&w->sandbox.handle.monitor.events_fd);
	TAILQ_FOREACH(other, &w->children, link) {
		fd_drop(&other->pidfd);
		fd_drop(&other->link_fd);
	}
	setrlimit(RLIMIT_NOFILE, files); /* which an exec would otherwise inherit */
}

struct loop {
	struct workspace *w;
	struct poll_set polls;
	struct rlimit files; /* the caller's limit, which the supervisor raises for itself */
};

/* `item` points at the listening socket: w->listen_fd, or one of w->port_fds. */
static int on_connection(void *context, void *item, short revents, struct error *err)
{
	const struct loop *loop = context;
	struct workspace *w = loop->w;
	const int *listen_fd = item;
	pid_t supervisor = getpid();
	int links[2], pidfd = -1;

	(void)revents;
	AUTO_FD int fd = accept4(*listen_fd, NULL, NULL, SOCK_CLOEXEC);
	if (fd < 0 && errno != EAGAIN)
		usleep(SHORTAGE_PAUSE_US);
	if (fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, links) < 0)
		return 0;
	AUTO_FD int near_fd = links[0], far_fd = links[1];

	w->serial++;
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, err);
	if (pid == 0) {
		fd_drop(&near_fd);
		become_child(w, supervisor, &loop->files);
		if (listen_fd == &w->listen_fd)
			dispatch_in_child(w, fd, far_fd);
		else
			files_tunnel(
				w, fd,
				w->description.published.items[listen_fd - w->port_fds.items].port);
		_exit(0);
	}
	if (pid < 0) {
		if (listen_fd == &w->listen_fd)
			frame_write_error(fd, err);
		return 0;
	}

	struct child_process *child = malloc(sizeof *child);
	if (!child)
		abort();
	*child = (struct child_process){ .pidfd = pidfd, .link_fd = fd_take(&near_fd) };
	TAILQ_INSERT_TAIL(&w->children, child, link);
	w->child_count++;
	return 0;
}

static int on_link(void *context, void *item, short revents, struct error *err)
{
	struct workspace *w = ((struct loop *)context)->w;
	struct child_process *child = item;

	(void)revents, (void)err;
	if (freeze_serve(w, child))
		return 0;
	dispatch_in_supervisor(w, fd_take(&child->link_fd));
	w->quiet_since_ms = clock_now_ms();
	return 0;
}

static int on_child_end(void *context, void *item, short revents, struct error *err)
{
	struct child_process *child = item;

	(void)context, (void)revents;
	process_reap(child->pidfd, err);
	fd_drop(&child->pidfd);
	return 0;
}

static int on_end(void *context, void *item, short revents, struct error *err)
{
	(void)item, (void)revents, (void)err;
	((struct loop *)context)->w->ending = true;
	return 0;
}

/* Frees the children that have ended, and polls the others.  Returns how many have a client. */
static size_t poll_children(struct workspace *w, struct poll_set *polls)
{
	size_t busy = 0;

	for (struct child_process *child = TAILQ_FIRST(&w->children), *next; child; child = next) {
		next = TAILQ_NEXT(child, link);
		busy += child->link_fd >= 0;
		poll_set_add(polls, (struct pollfd){ child->link_fd, POLLIN }, on_link, child);
		poll_set_add(polls, (struct pollfd){ child->pidfd, POLLIN }, on_child_end, child);
		if (child->link_fd < 0 && child->pidfd < 0) {
			TAILQ_REMOVE(&w->children, child, link);
			w->child_count--;
			free(child);
		}
	}
	return busy;
}

static void loop_once(struct loop *loop, int signal_fd)
{
	struct workspace *w = loop->w;
	struct poll_set *polls = &loop->polls;
	const struct container_handle *handle = &w->sandbox.handle;
	int64_t idle_ms = (int64_t)profile_limit(&w->sandbox.prep.profile, LIMIT_IDLE_TIMEOUT, 0);
	int64_t idle_end_ms = !poll_children(w, polls) && idle_ms ? w->quiet_since_ms + idle_ms : 0;

	poll_set_add(polls, (struct pollfd){ signal_fd, POLLIN }, on_end, NULL);
	poll_set_add(polls, (struct pollfd){ handle->launch.pidfd, POLLIN }, on_end, NULL);
	poll_set_add(polls, (struct pollfd){ handle->monitor.pidfd, POLLIN }, on_end, NULL);
	/* Past the limit, some room is left for the calls that end work: see dispatch.c. */
	if (w->child_count < (size_t)2 * WORKSPACE_MAX_CHILDREN)
		poll_set_add(polls, (struct pollfd){ w->listen_fd, POLLIN }, on_connection,
			     &w->listen_fd);
	if (w->child_count < WORKSPACE_MAX_CHILDREN / 2)
		LIST_EACH(fd, w->port_fds)
			poll_set_add(polls, (struct pollfd){ *fd, POLLIN }, on_connection, fd);

	uint64_t serial = w->serial;
	if (poll_set_run(polls, clock_sooner(idle_end_ms, w->expiry_ms), loop,
			 &(struct error){ 0 }) < 0 ||
	    (idle_end_ms && clock_now_ms() >= idle_end_ms && serial == w->serial))
		w->ending = true;
	if (w->expiry_ms && clock_now_ms() >= w->expiry_ms)
		control_expire(w);
}

void supervisor_run(struct workspace *w)
{
	struct loop loop = { w, { w->rt->arena } };
	sigset_t endings;

	getrlimit(RLIMIT_NOFILE, &loop.files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ loop.files.rlim_max, loop.files.rlim_max });
	sigemptyset(&endings);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGINT);
	sigprocmask(SIG_BLOCK, &endings, NULL);

	AUTO_FD int signal_fd = signalfd(-1, &endings, SFD_CLOEXEC);
	w->quiet_since_ms = clock_now_ms();
	while (!w->ending)
		loop_once(&loop, signal_fd);
}

static void kill_children(struct workspace *w)
{
	struct child_process *child;
	struct error ignored;

	TAILQ_FOREACH(child, &w->children, link)
		if (child->pidfd >= 0)
			process_signal(child->pidfd, SIGKILL, &ignored);
	TAILQ_FOREACH(child, &w->children, link)
		if (child->pidfd >= 0)
			on_child_end(NULL, child, 0, &ignored);
}

int supervisor_end(struct workspace *w, struct error *err)
{
	struct loop loop = { w, { w->rt->arena } };
	int init_pidfd = w->sandbox.handle.launch.pidfd;

	if (w->listen_fd >= 0)
		unlinkat(w->dir_fd, WORKSPACE_SOCKET, 0);
	close_listeners(w);

	/* Init ends only when the children have reaped their execs, so none may hold that up. */
	if (w->sandbox.started) {
		sandbox_kill(&w->sandbox);
		if (!process_wait_until(init_pidfd, clock_now_ms() + LAST_CALLS_MS))
			kill_children(w);
	}
	int result = sandbox_destroy(&w->sandbox, err);

	for (int64_t deadline_ms = clock_now_ms() + LAST_CALLS_MS;
	     poll_children(w, &loop.polls) && clock_now_ms() < deadline_ms;)
		poll_set_run(&loop.polls, deadline_ms, &loop, &(struct error){ 0 });
	kill_children(w);
	sandbox_close(&w->sandbox);
	return result;
}
