#include "cmd/sbx-egress/members.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/cleanup.h"

struct member {
	TAILQ_ENTRY(member) link;
	struct gateway *gateway;
	int runtime_fd; /* the socket to the command that creates the container, or -1 */
	int init_pidfd, monitor_fd; /* each is -1 until that command has passed it */
	struct event *joining, *init_exit, *monitor_exit;
};

static TAILQ_HEAD(, member) members = TAILQ_HEAD_INITIALIZER(members);
static struct event *listener;
static members_callback *on_leave;

static void unwatch(struct event **event)
{
	if (*event)
		event_free(*event);
	*event = NULL;
}

static struct member *add_member(struct gateway *g, int runtime_fd)
{
	struct member *m = gateway_allocate(sizeof *m);

	*m = (struct member){
		.gateway = g, .runtime_fd = runtime_fd, .init_pidfd = -1, .monitor_fd = -1
	};
	TAILQ_INSERT_TAIL(&members, m, link);
	return m;
}

static void close_monitor(struct member *m)
{
	if (m->monitor_fd >= 0)
		gateway_send_serving(m->monitor_fd, false);
	fd_drop(&m->monitor_fd);
}

/* The last member stays in the list, so that its monitor gets the connections that remain. */
static void leave(struct member *m)
{
	unwatch(&m->joining);
	unwatch(&m->init_exit);
	unwatch(&m->monitor_exit);
	if (TAILQ_FIRST(&members) == m && !TAILQ_NEXT(m, link)) {
		unwatch(&listener);
		close(GATEWAY_LISTEN_FD);
		event_base_loopbreak(m->gateway->events);
		return;
	}

	on_leave(m->gateway);
	if (m->runtime_fd >= 0)
		gateway_send_continuing(m->runtime_fd);
	fd_drop(&m->runtime_fd);
	fd_drop(&m->init_pidfd);
	close_monitor(m);
	TAILQ_REMOVE(&members, m, link);
	free(m);
}

/* A monitor sends nothing, so its socket is readable only once it has exited. */
static void on_exit_of_init_or_monitor(int fd, short what, void *member)
{
	struct member *m = member;

	(void)fd, (void)what;
	/* If init is still running, it is the monitor that has exited: see members.h. */
	if (poll(&(struct pollfd){ m->init_pidfd, POLLIN }, 1, 0) != 1)
		gateway_exit(m->gateway, 1);
	leave(m);
}

static void watch_member(struct member *m)
{
	gateway_send_serving(m->monitor_fd, true);
	m->init_exit =
		gateway_watch(m->gateway, m->init_pidfd, EV_READ, on_exit_of_init_or_monitor, m);
	m->monitor_exit =
		gateway_watch(m->gateway, m->monitor_fd, EV_READ, on_exit_of_init_or_monitor, m);
}

/* A container joins with two messages: init's pidfd, and then the socket to its monitor. */
static void on_join_message(int fd, short what, void *member)
{
	struct member *m = member;
	struct error ignored;

	(void)what;
	int passed_fd = gateway_receive_join(fd, &ignored);
	if (passed_fd < 0) {
		leave(m);
	} else if (m->init_pidfd < 0) {
		m->init_pidfd = passed_fd;
	} else {
		m->monitor_fd = passed_fd;
		unwatch(&m->joining);
		watch_member(m);
		gateway_send_ready(fd, NULL, &ignored);
		fd_drop(&m->runtime_fd);
	}
}

static void on_connection(int fd, short what, void *gateway)
{
	int runtime_fd = accept4(fd, NULL, NULL, SOCK_CLOEXEC);

	(void)what;
	if (runtime_fd < 0)
		return;
	struct member *m = add_member(gateway, runtime_fd);
	m->joining = gateway_watch(gateway, runtime_fd, EV_READ, on_join_message, m);
}

void members_start(struct gateway *g, members_callback *before_leaving)
{
	struct member *first = add_member(g, GATEWAY_READY_FD);
	int listening = 0;

	on_leave = before_leaving;
	first->init_pidfd = GATEWAY_INIT_FD;
	first->monitor_fd = GATEWAY_MONITOR_FD;
	watch_member(first);
	/* If no other container may join, this descriptor is /dev/null. */
	getsockopt(GATEWAY_LISTEN_FD, SOL_SOCKET, SO_ACCEPTCONN, &listening,
		   &(socklen_t){ sizeof listening });
	if (listening)
		listener = gateway_watch(g, GATEWAY_LISTEN_FD, EV_READ, on_connection, g);
}

void members_send_event(const struct egress_event *event)
{
	/* A failure means that the monitor has exited, which the event loop is about to notice. */
	for (struct member *m = TAILQ_FIRST(&members); m; m = TAILQ_NEXT(m, link))
		if (m->monitor_fd >= 0)
			gateway_send_event(m->monitor_fd, event, &(struct error){ 0 });
}

void members_close(void)
{
	for (struct member *m = TAILQ_FIRST(&members); m; m = TAILQ_NEXT(m, link))
		close_monitor(m);
}
