#include "pool/spawner.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "pool/template_owner.h"
#include "protocol/message.h"

/* Closes the server's stdin and stdout, which must close when it ends, and leaves its terminal. */
static int detach(int server_fd, struct error *err)
{
	TRY(fds_close_from(STDERR_FILENO + 1, &server_fd, 1, err));
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	setsid();
	umask(022);
	prctl(PR_SET_NAME, "sbx-spawner", 0, 0, 0);
	signal(SIGCHLD, SIG_IGN);
	return fds_open_closed_streams(err);
}

/* Starts the template's owner, unless it is running.  Without one, workers do not fork. */
static void ensure_owner(const struct pool_config *config, int *owner_fd)
{
	if (*owner_fd >= 0 && !poll_readable(*owner_fd, clock_now_ms()))
		return;
	fd_drop(owner_fd);
	*owner_fd = template_owner_start(config, &(struct error){ 0 });
}

static void fork_worker(const struct pool_config *config, int server_fd, int *owner_fd,
			const struct message *order)
{
	bool forks = order->value == LANGUAGE_PYTHON && !config->no_fork;
	struct error err;

	if (forks)
		ensure_owner(config, owner_fd);
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, NULL /* pidfd */, &err);
	if (pid < 0)
		message_send_error(CHANNEL(order->fd), &err);
	if (pid != 0)
		return;

	close(server_fd);
	if (!forks)
		fd_drop(owner_fd);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "sbx-worker", 0, 0, 0);
	worker_run(config, (enum language)order->value, order->fd, *owner_fd);
	_exit(0);
}

static _Noreturn void be_spawner(struct pool_config config, int server_fd)
{
	int owner_fd = -1;
	struct error err;

	if (detach(server_fd, &err) < 0 ||
	    prepared_create(config.rt->arena, &config.bounds.languages, &config.prepared, &err) < 0)
		_exit(1);
	for (;;) {
		AUTO_MESSAGE(order);

		if (message_expect(CHANNEL(server_fd), MESSAGE_SPAWN, &order, &err) < 0)
			break;
		/* recv() gives 0 if the server has closed its end, which cancels the worker. */
		if (recv(order.fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) != 0)
			fork_worker(&config, server_fd, &owner_fd, &order);
	}
	fd_drop(&owner_fd);
	wait(NULL); /* with SIGCHLD ignored, this returns when all children have ended */
	_exit(0);
}

int spawner_start(struct spawner *spawner, const struct pool_config *config, struct error *err)
{
	AUTO_FD int far_fd = -1;

	TRY(unixsock_pair(&spawner->fd, &far_fd, err));
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &spawner->pidfd, err);
	if (pid == 0)
		be_spawner(*config, far_fd);
	return pid < 0 ? pid : 0;
}

int spawner_request_worker(const struct spawner *spawner, enum language language, struct error *err)
{
	AUTO_FD int fd = -1, far_fd = -1;

	TRY(unixsock_pair(&fd, &far_fd, err));
	if (message_send(CHANNEL(spawner->fd), MESSAGE_SPAWN, language, far_fd, err) < 0)
		return error_wrap(err, "order a sandbox");
	return fd_take(&fd);
}

void spawner_stop(struct spawner *spawner)
{
	fd_drop(&spawner->fd);
	if (spawner->pidfd >= 0)
		process_reap(spawner->pidfd, &(struct error){ 0 });
	fd_drop(&spawner->pidfd);
}
