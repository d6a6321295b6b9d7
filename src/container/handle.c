/* The life of a container after create.c has made it: starting, waiting for and removing it. */
#include "container/handle.h"

#include <signal.h>

#include "base/cleanup.h"
#include "cgroup/stats.h"
#include "container/internal.h"
#include "kernel/process.h"
#include "kernel/relay.h"
#include "launch/gateway.h"
#include "monitor/client.h"

int handle_detach(struct container_handle *h, struct error *err)
{
	if (launch_commit(&h->launch, err) < 0)
		return handle_abort(h, err);
	prepare_log(h->container.id, &h->prep->hardener, &h->prep->plan);
	return 0;
}

int handle_start(struct container_handle *h, struct error *err)
{
	if (notify_open(&h->notify, h->container.dir_fd, h->notify_socket, err) < 0 ||
	    container_run_program(&h->container, &h->launch, err) < 0)
		return handle_abort(h, err);
	prepare_log(h->container.id, &h->prep->hardener, &h->prep->plan);
	if (h->attachment.detach)
		notify_wait(&h->notify, h->launch.pid, h->launch.pidfd);
	return 0;
}

int handle_update(struct container_handle *h, const struct oci_resources *asked, struct error *err)
{
	struct container *c = &h->container;

	/* The pidfd is only borrowed, since the launch owns it. */
	c->pidfd = h->launch.pidfd;
	int result = container_update(c, asked, err);
	c->pidfd = -1;
	return result;
}

int handle_hold_run(struct container_handle *h, struct error *err)
{
	return monitor_hold_run(h->monitor.control_fd, err);
}

int handle_begin_run(struct container_handle *h, const struct run_limits *limits, struct error *err)
{
	TRY(monitor_begin_run(h->monitor.control_fd, &h->container.record.cgroup, limits, err));
	h->has_result = false;
	h->answer_early = true;
	return 0;
}

int handle_poll_fd(const struct container_handle *h)
{
	return h->answer_early ? h->monitor.control_fd : h->launch.pidfd;
}

static int send_status(struct container_handle *h, struct error *err)
{
	/* Otherwise the monitor would wait for a gateway that never started. */
	fd_drop(&h->monitor.events_fd);
	if (h->monitor.control_fd >= 0 && !h->status_sent)
		TRY(monitor_send_status(h->monitor.control_fd, h->status, err));
	h->status_sent = true;
	return 0;
}

static int reap_init(struct container_handle *h, struct error *err)
{
	struct relay_watch watch = { h->notify.container_fd, notify_on_readable, &h->notify };

	TRY(h->status = relay_wait(h->launch.pidfd, h->launch.console_fd, h->monitor.pidfd, &watch,
				   err));
	return send_status(h, err);
}

static int receive_result(struct container_handle *h, struct result *result, struct error *err)
{
	if (h->monitor.control_fd >= 0 && !h->has_result)
		TRY(monitor_receive_result(h->container.rt->arena, h->monitor.control_fd, result,
					   err));
	h->has_result = h->container.reported = true;
	return 0;
}

int handle_wait(struct container_handle *h, struct outcome *outcome, struct error *err)
{
	if ((!h->answer_early && reap_init(h, err) < 0) ||
	    receive_result(h, &outcome->result, err) < 0)
		return handle_abort(h, err);
	outcome->status =
		h->answer_early ? outcome->result.exit_code : process_shell_status(h->status);
	return 0;
}

/* Kills and reaps init unless that is done, and waits for the monitor to finish with the cgroup. */
static void stop(struct container_handle *h)
{
	struct result unused;
	struct error ignored;

	if (h->status < 0) {
		if (h->launch.pidfd >= 0 && !h->has_result)
			monitor_mark_kill(h->container.dir_fd, &h->container.record.cgroup);
		launch_abort(&h->launch);
		h->status = SIGKILL;
	}
	if (send_status(h, &ignored) < 0)
		fd_drop(&h->monitor.control_fd);
	if (h->monitor.control_fd >= 0)
		receive_result(h, &unused, &ignored);
}

/* Reaps the gateway and the broker, unless they go on to serve other containers of a pod. */
static void reap_network(struct container_handle *h)
{
	if (gateway_reap(&h->gateway))
		broker_reap(&h->broker);
}

int handle_abort(struct container_handle *h, struct error *err)
{
	struct container *c = &h->container;
	struct error later;

	h->exists = false;
	stop(h);
	reap_network(h);
	monitor_reap(&h->monitor, &later);
	monitor_close(&h->monitor);
	if (cgroup_stat(&c->record.cgroup, CGROUP_OOM_KILLS))
		error_add(err, "it ran out of memory, so raise its limit");
	if (container_destroy(c, &later) < 0)
		error_add(err, "cleaning up failed too: %s", later.text);
	return -err->code;
}

int handle_destroy(struct container_handle *h, struct error *err)
{
	if (!h->exists)
		return 0;
	h->exists = false;
	stop(h);
	if (!h->keep)
		TRY(container_destroy(&h->container, err));

	/* Unblock signals: nothing is left to leak, and the output's reader may be slow. */
	if (h->attachment.relay_signals)
		relay_release_signals();
	reap_network(h);
	return monitor_reap(&h->monitor, err);
}

void handle_close(struct container_handle *h)
{
	monitor_close(&h->monitor);
	gateway_close(&h->gateway);
	broker_close(&h->broker);
	notify_close(&h->notify);
	launch_close(&h->launch);
	container_close(&h->container);
}
