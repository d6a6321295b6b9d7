#include "launch/gateway.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/poll.h"
#include "kernel/libexec.h"
#include "kernel/netlink.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "launch/helper.h"
#include "protocol/advice.h"
#include "protocol/gateway.h"
#include "state/store.h"

#define PROGRAM "sbx-egress"

enum { END_TIMEOUT_MS = 4 * GATEWAY_GRACE_MS };

static int wait_until_ready(int ready_fd, struct error *err)
{
	AUTO_MESSAGE(message);

	if (!poll_readable(ready_fd, clock_now_ms() + GATEWAY_START_TIMEOUT_S * INT64_C(1000)))
		return error_set(err, ETIMEDOUT,
				 PROGRAM " was not ready after %d s; with a proxy, see that the "
					 "host's resolver answers for its name",
				 GATEWAY_START_TIMEOUT_S);
	TRY(message_receive(CHANNEL(ready_fd), &message, err));
	if (message.type != MESSAGE_READY)
		return error_set(err, ECHILD,
				 PROGRAM " ended at once; run it by hand to see what it lacks");
	return 0;
}

/* Returns a memfd that holds the rules as JSON, with the proxy's password if its URL has one. */
static int write_rules(struct arena *arena, struct egress egress, struct error *err)
{
	egress.proxy = egress.proxy_with_password ?: egress.proxy;

	const char *rules = schema_to_text(arena, &egress_schema, &egress, JSON_COMPACT);
	AUTO_FD int fd = memfd_create("rules", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, rules, strlen(rules)) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_sys(err, "hand the network's rules over");
	return fd_take(&fd);
}

/* Runs PROGRAM with `argument`, which may be NULL, and waits until it is ready. */
static int spawn(struct arena *arena, const struct gateway_args *args, const char *argument,
		 struct gateway_handle *handle, struct error *err)
{
	const char *argv[] = { libexec_path(arena, PROGRAM), argument, NULL };
	AUTO_FD int rules_fd = write_rules(arena, *args->egress, err);
	AUTO_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	AUTO_FD int far_fd = -1, listen_fd = -1;

	TRY(rules_fd);
	if (null_fd < 0)
		return error_sys(err, "open /dev/null");
	TRY(unixsock_pair(&handle->socket_fd, &far_fd, err));
	if (args->dir_fd >= 0)
		TRY(listen_fd = unixsock_listen(args->dir_fd, GATEWAY_SOCKET, SOCK_SEQPACKET, err));

	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &handle->pidfd, err);
	TRY(pid);
	if (pid == 0) {
		int fds[] = { rules_fd,
			      null_fd,
			      null_fd,
			      far_fd,
			      args->network_fd,
			      args->init_pidfd,
			      args->events_fd,
			      listen_fd < 0 ? null_fd : listen_fd,
			      args->broker_fd ? *args->broker_fd : null_fd };

		helper_execute(argv, fds, GATEWAY_FDS_END, GATEWAY_READY_FD);
	}
	fd_drop(&far_fd);
	return wait_until_ready(handle->socket_fd, err);
}

int gateway_start(struct arena *arena, const struct gateway_args *args,
		  struct gateway_handle *handle, struct error *err)
{
	return spawn(arena, args, args->resolver_config, handle, err);
}

static int send_rules(int socket_fd, const struct egress *egress, struct error *err)
{
	AUTO_MESSAGE(answer);

	TRY(message_send_object(CHANNEL(socket_fd), MESSAGE_RULES, &egress_schema, egress, err));
	if (!poll_readable(socket_fd, clock_now_ms() + GATEWAY_START_TIMEOUT_S * INT64_C(1000)))
		return error_set(err, ETIMEDOUT, "no answer after %d s", GATEWAY_START_TIMEOUT_S);
	return message_expect(CHANNEL(socket_fd), MESSAGE_READY, &answer, err);
}

static int update_network(struct arena *arena, struct gateway_args args, int running_fd,
			  struct error *err)
{
	struct gateway_handle updater = GATEWAY_HANDLE_INIT;

	args.events_fd = running_fd;
	args.dir_fd = -1;
	int result = spawn(arena, &args, GATEWAY_UPDATE_OPTION, &updater, err);
	gateway_reap(&updater);
	return result;
}

/* The gateway comes first: it checks the rules in full, and the firewall only refuses early. */
int gateway_change(struct arena *arena, const struct gateway_args *args,
		   const struct gateway_handle *handle, struct error *err)
{
	if (process_wait_until(handle->pidfd, clock_now_ms()))
		return error_set(err, ESRCH, ADVICE_GATEWAY_DIED);
	if (send_rules(handle->socket_fd, args->egress, err) == 0 &&
	    update_network(arena, *args, handle->socket_fd, err) == 0)
		return 0;
	process_signal(handle->pidfd, SIGKILL, &(struct error){ 0 });
	process_wait_until(handle->pidfd, clock_now_ms() + END_TIMEOUT_MS);
	return error_add(err, "the gateway was stopped, so nothing gets out any more");
}

int gateway_join(int sibling_dir_fd, const struct gateway_args *args, struct error *err)
{
	if (linkat(sibling_dir_fd, GATEWAY_SOCKET, args->dir_fd, GATEWAY_SOCKET, 0) < 0) {
		/* The sibling exists, but its gateway has no socket: see gateway.h. */
		if (errno == ENOENT && !store_is_removed(sibling_dir_fd))
			return 0;
		return error_sys(err, "link to the gateway's socket");
	}

	AUTO_FD int fd = unixsock_connect(args->dir_fd, GATEWAY_SOCKET, SOCK_SEQPACKET, err);
	if (fd >= 0 && gateway_request_join(fd, args->init_pidfd, args->events_fd, err) == 0)
		return 0;
	error_wrap(err, "the pod's gateway does not serve");
	return error_add(err, "stop all the pod's containers, and start them again");
}

bool gateway_reap(struct gateway_handle *handle)
{
	AUTO_FD int pidfd = fd_take(&handle->pidfd), socket_fd = fd_take(&handle->socket_fd);

	if (pidfd < 0)
		return true;
	int64_t deadline_ms = clock_now_ms() + END_TIMEOUT_MS;
	if (poll_readable(socket_fd, deadline_ms) && gateway_receive_continuing(socket_fd))
		return false;
	process_reap_by(pidfd, deadline_ms);
	return true;
}

void gateway_close(struct gateway_handle *handle)
{
	fd_drop(&handle->pidfd);
	fd_drop(&handle->socket_fd);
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
int gateway_check_host(struct arena *arena, const struct egress *egress, struct error *err)
{
	AUTO_FD int near_fd = -1, far_fd = -1, child_pidfd = -1;
	AUTO_MESSAGE(network);
	struct gateway_handle handle = GATEWAY_HANDLE_INIT;

	TRY(unixsock_pair(&near_fd, &far_fd, err));
	pid_t pid = process_fork(CLONE_NEWNET | (geteuid() ? CLONE_NEWUSER : 0), -1 /* cgroup_fd */,
				 &child_pidfd, err);
	if (pid == 0)
		_exit(send_own_network(far_fd, err) < 0);
	if (pid < 0 || process_reap(child_pidfd, err) != 0 ||
	    message_expect(CHANNEL(near_fd), MESSAGE_READY, &network, err) < 0)
		return error_set(err, ENOTSUP, "no network namespace; see to namespaces first");

	struct gateway_args args = {
		.egress = egress,
		.network_fd = network.fd,
		.init_pidfd = child_pidfd,
		.events_fd = far_fd,
		.dir_fd = -1,
	};
	int result = gateway_start(arena, &args, &handle, err);
	gateway_reap(&handle);
	return result;
}
