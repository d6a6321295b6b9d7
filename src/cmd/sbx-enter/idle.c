/*
 * The init of a workspace inside gVisor.  It runs no workload, and signals the processes of the
 * workspace's commands for the host, which cannot reach them.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/poll.h"
#include "cmd/sbx-enter/internal.h"
#include "kernel/unixsock.h"
#include "protocol/command_link.h"
#include "protocol/gvisor.h"

enum { MAX_LINKS = 4096 };

/* Entry 0 is the socket on which links arrive.  Each later entry is a link and its command. */
struct links {
	struct pollfd pollfds[MAX_LINKS];
	struct enter_command commands[MAX_LINKS];
	size_t count;
};

static bool is_running(const struct enter_command *command)
{
	return mark_of(command->pid) == command->mark;
}

static int send_signal(const struct enter_command *command, struct link_signal order,
		       struct error *err)
{
	if (order.all)
		return mark_signal(command->mark, order.signal, err);
	if (!is_running(command))
		return error_set(err, ESRCH, "the command has ended");
	return kill(-command->pid, order.signal) < 0 ? error_sys(err, "signal the command") : 0;
}

static void kill_if_running(const struct enter_command *command)
{
	if (is_running(command))
		mark_signal(command->mark, SIGKILL, &(struct error){ 0 });
}

static void answer(int fd, int32_t value)
{
	send(fd, &value, sizeof value, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void accept_link(struct links *links)
{
	struct enter_command command = { 0 };
	AUTO_FD int fd = -1;

	unixsock_receive(links->pollfds[0].fd, &command, sizeof command, &fd, &(struct error){ 0 });
	if (command.pid <= 1)
		return;
	if (fd < 0 || links->count == MAX_LINKS) {
		kill_if_running(&command);
		return;
	}
	answer(fd, command.pid);
	links->commands[links->count] = command;
	links->pollfds[links->count++] = (struct pollfd){ fd_take(&fd), POLLIN };
}

static void serve_link(struct links *links, size_t index)
{
	const struct enter_command *command = &links->commands[index];
	int fd = links->pollfds[index].fd;
	struct link_signal order;
	struct error err;

	ssize_t got = recv(fd, &order, sizeof order, MSG_DONTWAIT);
	if (got == sizeof order) {
		answer(fd, -send_signal(command, order, &err));
	} else if (got >= 0 || errno != EAGAIN) {
		kill_if_running(command);
		close(fd);
		links->commands[index] = links->commands[--links->count];
		links->pollfds[index] = links->pollfds[links->count];
	}
}

int idle_serve(int commands_fd, struct error *err)
{
	static struct links links = { .count = 1 };

	prctl(PR_SET_NAME, "sbx-init", 0, 0, 0);
	/* gVisor does not shield pid 1 from signals.  Ignoring SIGCHLD also reaps the orphans. */
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_IGN);

	links.pollfds[0] = (struct pollfd){ commands_fd, POLLIN };
	while (poll_until(links.pollfds, links.count, 0 /* no deadline */) >= 0) {
		for (size_t i = links.count - 1; i > 0; i--)
			if (links.pollfds[i].revents)
				serve_link(&links, i);
		if (links.pollfds[0].revents)
			accept_link(&links);
	}
	return error_sys(err, "wait for commands");
}
