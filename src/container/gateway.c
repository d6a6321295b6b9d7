#include "container/gateway.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/fds.h"
#include "kernel/libexec.h"
#include "kernel/netlink.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "protocol/channel.h"
#include "protocol/gateway.h"
#include "state/store.h"

#define PROGRAM "sbx-egress"

enum { START_TIMEOUT_S = 20, END_TIMEOUT_MS = 4 * GATEWAY_GRACE_MS };

/* `fds` are by their new numbers, and may overlap with those.  Each is replaced by a copy. */
static int become(const char *const *argv, int fds[GATEWAY_FDS_END], struct error *err)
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

	/* It gets our environment, which may tell the resolver or a sanitizer what to do. */
	execv(argv[0], (char *const *)argv);
	error_sys(err, "run %s", argv[0]);
	return error_add(err, "install it with the runtime");
}

/* The engine's file, whose search domains the workload's resolver will try. */
static const char *resolver_config(const struct oci_config *config)
{
	const char *path = NULL;

	LIST_EACH(mount, config->mounts)
		if (text_equal(mount->destination, "/etc/resolv.conf") && oci_mount_is_bind(mount))
			path = mount->source;
	return path;
}

static int await_ready(int ready_fd, struct error *err)
{
	int64_t deadline_ms = clock_now_ms() + START_TIMEOUT_S * INT64_C(1000);
	struct pollfd ready = { ready_fd, POLLIN };

	if (TEMP_FAILURE_RETRY(poll(&ready, 1, clock_timeout(deadline_ms))) == 0)
		return error_set(err, ETIMEDOUT,
				 PROGRAM " was not ready after %d s; with a proxy, see that the "
					 "host's resolver answers for its name",
				 START_TIMEOUT_S);
	if (recv(ready_fd, err, sizeof *err, MSG_DONTWAIT) != sizeof *err)
		return error_set(err, ECHILD,
				 PROGRAM " ended at once; run it by hand to see what it lacks");
	return -err->code;
}

struct errand {
	const struct egress *egress;
	const char *resolver_config;
	int network_fd, init_fd;
};

static int spawn(struct arena *arena, const struct errand *errand, struct oversight *oversight,
		 struct error *err)
{
	const char *rules = schema_to_text(arena, &egress_schema, errand->egress, JSON_COMPACT);
	const char *argv[] = { libexec_path(arena, PROGRAM), errand->resolver_config, NULL };
	AUTO_FD int rules_fd = memfd_create("rules", MFD_CLOEXEC);
	AUTO_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	AUTO_FD int ready_fd = -1, far_fd = -1;
	AUTO_FD int events_fd = fd_take(&oversight->events_fd);

	if (rules_fd < 0 || null_fd < 0 || file_write_all(rules_fd, rules, strlen(rules)) < 0 ||
	    lseek(rules_fd, 0, SEEK_SET) < 0)
		return error_sys(err, "hand the network's rules over");
	TRY(unixsock_pair(&ready_fd, &far_fd, err));

	pid_t pid = process_fork(0, -1, &oversight->gateway_pidfd, err);
	TRY(pid);
	if (pid == 0) {
		int fds[] = { rules_fd,           null_fd,         null_fd,  far_fd,
			      errand->network_fd, errand->init_fd, events_fd };

		become(argv, fds, err);
		send(fds[GATEWAY_READY_FD], err, sizeof *err, MSG_NOSIGNAL);
		_exit(1);
	}
	fd_drop(&far_fd);
	return await_ready(ready_fd, err);
}

int gateway_start(const struct container *c, const struct preparation *prep,
		  const struct launch *launch, struct oversight *oversight, struct error *err)
{
	struct errand errand = { &prep->profile.egress, resolver_config(&prep->config),
				 launch->network_fd, launch->pidfd };

	if (spawn(c->rt->arena, &errand, oversight, err) < 0)
		return error_wrap(err, "enforce the network's rules");
	return 0;
}

void gateway_reap(struct oversight *oversight)
{
	AUTO_FD int pidfd = fd_take(&oversight->gateway_pidfd);

	fd_drop(&oversight->events_fd); /* or the monitor would wait for one that never started */
	if (pidfd < 0)
		return;
	if (!process_wait_until(pidfd, clock_now_ms() + END_TIMEOUT_MS))
		process_signal(pidfd, SIGKILL, &(struct error){ 0 });
	process_reap(pidfd, &(struct error){ 0 });
}

static int hand_network_out(int channel_fd, struct error *err)
{
	AUTO_FD int fd = netlink_open(err);
	TRY(fd);
	TRY(netlink_loopback_up(fd, err));
	AUTO_FD int network_fd = netlink_namespace(fd, err);
	TRY(network_fd);
	return unixsock_send(channel_fd, ".", 1, network_fd, err);
}

/* The process that makes the network stands for an init, and has ended at once. */
int gateway_try(struct arena *arena, const struct egress *egress, struct error *err)
{
	AUTO_OVERSIGHT struct oversight oversight = OVERSIGHT_INIT;
	AUTO_FD int near_fd = -1, pidfd = -1, network_fd = -1;

	TRY(unixsock_pair(&near_fd, &oversight.events_fd, err));
	pid_t pid = process_fork(CLONE_NEWNET | (geteuid() ? CLONE_NEWUSER : 0), -1, &pidfd, err);
	if (pid == 0)
		_exit(hand_network_out(oversight.events_fd, err) < 0);
	if (pid < 0 || process_reap(pidfd, err) != 0 ||
	    unixsock_receive(near_fd, &(char){ 0 }, 1, &network_fd, err) < 0)
		return error_set(err, ENOTSUP, "no network namespace; see to namespaces first");

	int result =
		spawn(arena, &(struct errand){ egress, NULL, network_fd, pidfd }, &oversight, err);
	gateway_reap(&oversight);
	return result;
}

/* All that share a network have the same rules, so any one that is alive will do. */
static const char *rules_of_network(const struct runtime *rt, uint64_t inode)
{
	string_list ids = { 0 };
	struct error ignored;

	AUTO_FD int root_fd = open(rt->root, O_PATH | O_CLOEXEC);
	store_list(rt->arena, root_fd, &ids, &ignored);
	LIST_EACH(id, ids) {
		struct record_init init;
		struct record record;

		AUTO_FD int dir_fd = store_open(root_fd, *id, &ignored);
		if (dir_fd < 0 || record_load_init(rt->arena, dir_fd, &init, &ignored) < 0 ||
		    init.sealed_network != inode)
			continue;
		AUTO_FD int pidfd = process_find(init.pid, init.start_time, &ignored);
		if (pidfd >= 0 && record_load(rt->arena, dir_fd, &record, &ignored) == 0)
			return egress_text(rt->arena, &record.profile.egress);
	}
	return NULL;
}

int gateway_check_sibling(const struct runtime *rt, const struct preparation *prep,
			  struct error *err)
{
	if (!prep->plan.sealed_network || prep->plan.created & CLONE_NEWNET)
		return 0;

	const char *ours = egress_text(rt->arena, &prep->profile.egress);
	const char *theirs = rules_of_network(rt, namespace_inode(&prep->namespaces, CLONE_NEWNET));
	if (text_equal(ours, theirs))
		return 0;
	return error_set(err, EPERM,
			 "the network that it would join is \"%.300s\", and its own profile's is "
			 "\"%.300s\"; give the containers of a pod the same network rules",
			 theirs ?: "gone", ours);
}
