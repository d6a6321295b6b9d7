#include "pool/spawner.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"

enum { ORDERS_FD = LANGUAGE_READY_FD };

static int open_pair(int ends[static 2], struct error *err)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_sys(err, "make a socket pair");
	return 0;
}

/* The server's streams must end with it, and a terminal's signals are for it alone. */
static int detach(int fd)
{
	if (dup2(fd, ORDERS_FD) < 0 ||
	    fds_close_from(ORDERS_FD + 1, NULL, 0, &(struct error){ 0 }) < 0)
		return -1;
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	setsid();
	umask(022);
	prctl(PR_SET_NAME, "sbx-nursery", 0, 0, 0);
	signal(SIGCHLD, SIG_IGN);
	return fds_fill_streams(&(struct error){ 0 });
}

static void bear(const struct recipe *recipe, enum language language, int fd)
{
	struct worker_message message = { WORKER_FAILED };
	pid_t pid = process_fork(0, -1, NULL, &message.error);

	if (pid < 0)
		unixsock_send(fd, &message, sizeof message, -1, &(struct error){ 0 });
	if (pid != 0)
		return;
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "sbx-worker", 0, 0, 0);
	worker_run(recipe, language, fd);
	_exit(0);
}

static _Noreturn void be_nursery(const struct recipe *recipe, int orders_fd)
{
	if (detach(orders_fd) < 0)
		_exit(1);
	for (;;) {
		enum language language;
		AUTO_FD int fd = -1;

		if (unixsock_receive(ORDERS_FD, &language, sizeof language, &fd,
				     &(struct error){ 0 }) <= 0)
			break;
		/* An order may have been taken back. */
		if (recv(fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) != 0)
			bear(recipe, language, fd);
	}
	wait(NULL); /* with SIGCHLD ignored, for all of them */
	_exit(0);
}

int nursery_open(struct nursery *nursery, const struct recipe *recipe, struct error *err)
{
	int ends[2];

	TRY(open_pair(ends, err));
	AUTO_FD int inner_fd = ends[1];
	nursery->fd = ends[0];

	pid_t pid = process_fork(0, -1, &nursery->pidfd, err);
	if (pid == 0)
		be_nursery(recipe, inner_fd);
	return pid < 0 ? pid : 0;
}

int nursery_order(const struct nursery *nursery, enum language language, struct error *err)
{
	int ends[2];

	TRY(open_pair(ends, err));
	AUTO_FD int fd = ends[0];
	AUTO_FD int inner_fd = ends[1];
	if (unixsock_send(nursery->fd, &language, sizeof language, inner_fd, err) < 0)
		return error_wrap(err, "order a sandbox");
	return fd_take(&fd);
}

void nursery_close(struct nursery *nursery)
{
	fd_drop(&nursery->fd);
	if (nursery->pidfd >= 0)
		process_reap(nursery->pidfd, &(struct error){ 0 });
	fd_drop(&nursery->pidfd);
}
