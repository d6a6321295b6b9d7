/* Starts a created container. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "container/internal.h"
#include "container/notify.h"
#include "kernel/unixsock.h"
#include "state/store.h"

int container_run_program(struct container *c, struct launch *launch, struct error *err)
{
	TRY(launch_run_program(launch, err));

	/* Unlock before the hooks: a hook may exec into the container, which takes the lock. */
	struct plan_hooks hooks = plan_hooks(c->rt->arena, &c->record.config.hooks, OCI_POSTSTART);
	struct oci_state state = launch->state;
	state.status = OCI_RUNNING;
	state.pid = launch->pid;
	store_unlock(c->dir_fd);
	return launch_hooks(&hooks, &state, err);
}

int container_start(struct container *c, const char *notify_socket, struct error *err)
{
	AUTO_NOTIFY struct notify_relay notify = NOTIFY_INIT;
	AUTO_LAUNCH struct launch launch = { LAUNCH_INIT, .pid = c->init.pid };
	enum oci_status status = container_status(c);

	if (status != OCI_CREATED)
		return error_set(err, EINVAL, "cannot start a container that is %s",
				 named_value_name(oci_status_names, status));

	TRY(notify_open(&notify, c->dir_fd, notify_socket, err));
	container_fill_launch(c, &launch);
	TRY(launch.channel_fd =
		    unixsock_connect(c->dir_fd, CONTAINER_START_SOCKET, SOCK_SEQPACKET, err));
	launch.pidfd = fcntl(c->pidfd, F_DUPFD_CLOEXEC, 0);
	if (launch.pidfd < 0)
		return error_sys(err, "keep the container's pidfd");
	if (unlinkat(c->dir_fd, CONTAINER_START_SOCKET, 0) < 0)
		return error_sys(err, "remove the container's start socket");
	if (container_run_program(c, &launch, err) == 0) {
		notify_wait(&notify, launch.pid, launch.pidfd);
		return 0;
	}

	/*
	 * After a failed hook, the specification has the container destroyed.  Do the same if its
	 * program did not start.
	 */
	container_destroy(c, &(struct error){ 0 });
	return -err->code;
}
