#include "launch/gateway.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/poll.h"
#include "kernel/fds.h"
#include "kernel/libexec.h"
#include "kernel/netlink.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "protocol/gateway.h"

#define PROGRAM "sbx-egress"

enum { START_TIMEOUT_S = 20, END_TIMEOUT_MS = 4 * GATEWAY_GRACE_MS };

/* Executes the gateway with fds[N] as its descriptor N.  On failure, `fds` holds open copies. */
static int execute(const char *const *argv, int fds[GATEWAY_FDS_END], struct error *err)
{
	for (int i = 0; i < GATEWAY_FDS_END; i++)
		if ((fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, GATEWAY_FDS_END)) < 0)
			return error_sys(err, "pass a descriptor on");
	for (int i = 0; i < GATEWAY_FDS_END; i++)
		if (dup2(fds[i], i) < 0)
			return error_sys(err, "pass a descriptor on");
	TRY(fds_close_from(GATEWAY_FDS_END, &fds[GATEWAY_READY_FD], 1, err));
	setsid();
	process_reset_signals();

	/* The environment is passed on, since it may configure the resolver or a sanitizer. */
	execv(argv[0], (char *const *)argv);
	error_sys(err, "run %s", argv[0]);
	return error_add(err, "install it with the runtime");
}

static int wait_until_ready(int ready_fd, struct error *err)
{
	AUTO_MESSAGE(message);

	if (!poll_readable(ready_fd, clock_now_ms() + START_TIMEOUT_S * INT64_C(1000)))
		return error_set(err, ETIMEDOUT,
				 PROGRAM " was not ready after %d s; with a proxy, see that the "
					 "host's resolver answers for its name",
				 START_TIMEOUT_S);
	TRY(message_receive(CHANNEL(ready_fd), &message, err));
	if (message.type != MESSAGE_READY)
		return error_set(err, ECHILD,
				 PROGRAM " ended at once; run it by hand to see what it lacks");
	return 0;
}

int gateway_start(struct arena *arena, const struct gateway_args *args, int *pidfd,
		  struct error *err)
{
	const char *rules = schema_to_text(arena, &egress_schema, args->egress, JSON_COMPACT);
	const char *argv[] = { libexec_path(arena, PROGRAM), args->resolver_config, NULL };
	AUTO_FD int rules_fd = memfd_create("rules", MFD_CLOEXEC);
	AUTO_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	AUTO_FD int ready_fd = -1, far_fd = -1;

	if (rules_fd < 0 || null_fd < 0 || file_write_all(rules_fd, rules, strlen(rules)) < 0 ||
	    lseek(rules_fd, 0, SEEK_SET) < 0)
		return error_sys(err, "hand the network's rules over");
	TRY(unixsock_pair(&ready_fd, &far_fd, err));

	pid_t pid = process_fork(0, -1, pidfd, err);
	TRY(pid);
	if (pid == 0) {
		int fds[] = { rules_fd,         null_fd,          null_fd,        far_fd,
			      args->network_fd, args->init_pidfd, args->events_fd };

		execute(argv, fds, err);
		message_send_error(CHANNEL(fds[GATEWAY_READY_FD]), err);
		_exit(1);
	}
	fd_drop(&far_fd);
	return wait_until_ready(ready_fd, err);
}

void gateway_reap(int *gateway_pidfd)
{
	AUTO_FD int pidfd = fd_take(gateway_pidfd);

	if (pidfd < 0)
		return;
	if (!process_wait_until(pidfd, clock_now_ms() + END_TIMEOUT_MS))
		process_signal(pidfd, SIGKILL, &(struct error){ 0 });
	process_reap(pidfd, &(struct error){ 0 });
}

static int send_own_network(int socket_fd, struct error *err)
{
	AUTO_FD int fd = netlink_open(err);
	TRY(fd);
	TRY(netlink_loopback_up(fd, err));

	AUTO_FD int network_fd = netlink_namespace(fd, err);
	TRY(network_fd);
	return message_send(CHANNEL(socket_fd), MESSAGE_READY, 0, network_fd, err);
}

/*
 * A child process creates the network and exits.  The gateway takes that child for init, and so
 * ends at once too.
 */
int gateway_try(struct arena *arena, const struct egress *egress, struct error *err)
{
	AUTO_FD int near_fd = -1, far_fd = -1, child_pidfd = -1;
	AUTO_MESSAGE(network);
	int pidfd = -1;

	TRY(unixsock_pair(&near_fd, &far_fd, err));
	pid_t pid =
		process_fork(CLONE_NEWNET | (geteuid() ? CLONE_NEWUSER : 0), -1, &child_pidfd, err);
	if (pid == 0)
		_exit(send_own_network(far_fd, err) < 0);
	if (pid < 0 || process_reap(child_pidfd, err) != 0 ||
	    message_expect(CHANNEL(near_fd), MESSAGE_READY, &network, err) < 0)
		return error_set(err, ENOTSUP, "no network namespace; see to namespaces first");

	struct gateway_args args = { egress, NULL, network.fd, child_pidfd, far_fd };
	int result = gateway_start(arena, &args, &pidfd, err);
	gateway_reap(&pidfd);
	return result;
}
