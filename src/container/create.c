/* `create` and `run`.  Whatever is made is recorded first, so `delete` can finish after a crash. */
#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "cgroup/scope.h"
#include "cgroup/stats.h"
#include "container/gateway.h"
#include "container/monitor_client.h"
#include "kernel/process.h"
#include "kernel/relay.h"
#include "kernel/unixsock.h"
#include "prepare/labels.h"
#include "prepare/pod.h"
#include "protocol/notice.h"
#include "state/idrange.h"
#include "state/store.h"

#define AUTO_MAKING __attribute__((cleanup(making_close)))

struct making {
	struct container container;
	struct launch launch;
	struct oversight oversight;
};

static struct making making_new(const struct runtime *rt, const char *id)
{
	struct making m = { CONTAINER_INIT, { LAUNCH_INIT }, OVERSIGHT_INIT };

	m.container.rt = rt;
	m.container.id = id;
	return m;
}

static void making_close(struct making *m)
{
	oversight_close(&m->oversight);
	launch_close(&m->launch);
	container_close(&m->container);
}

static int place_cgroup(struct container *c, const struct preparation *prep, struct error *err)
{
	const char *asked = prep->config.os.cgroups_path;
	uint32_t salt = 0;

	/* The same id may be in use under another --root. */
	if (!asked && getrandom(&salt, sizeof salt, GRND_INSECURE) < 0)
		return error_sys(err, "name the cgroup");
	struct cgroup_request request = {
		.path = asked ?: arena_printf(c->rt->arena, "sbx-%.128s-%08x", c->id, salt),
		.settings = prep->plan.settings,
		.observed = asked,
		.rootless = c->rt->rootless,
		.systemd = c->rt->systemd_cgroup,
	};
	if (cgroup_place(c->rt->arena, &prep->cgroups, &request, &c->record.cgroup, err) == 0)
		return 0;
	if (err->kind != ERROR_NO_DELEGATION)
		return -err->code;
	return error_add(
		err, "to run without limits, give sandbox `--memory none --cpus none --pids none`, "
		     "or set those three to \"none\" in the profile's \"limits\"");
}

static int record_intent(struct container *c, const struct preparation *prep,
			 const struct attachment *attachment, struct error *err)
{
	const struct plan *plan = &prep->plan;
	char *created = arena_alloc(c->rt->arena, 1, CLOCK_STAMP_SIZE);

	clock_stamp(created);
	c->record = (struct record){
		.bundle = prep->bundle,
		.created = created,
		.owner = geteuid(),
		.profile = prep->profile,
		.config = prep->config,
		.first_id = prep->first_id,
		.id_claim = prep->id_claim,
		.foreground = !attachment->detach,
		.transient = !attachment->detach && !attachment->keep,
		.monitored = prep->options.monitored,
		.no_new_keyring = prep->options.no_new_keyring,
		.chrooted = !plan->rootfs.pivot,
	};
	if (!((plan->created | plan->joined) & CLONE_NEWNS)) {
		c->record.covered_mount = mount_id(AT_FDCWD, plan->rootfs.path);
		if (!c->record.covered_mount)
			return error_sys(err, "root.path: open %s", plan->rootfs.path);
	}
	TRY(place_cgroup(c, prep, err));
	return record_save(c->rt->arena, c->dir_fd, &c->record, err);
}

static int record_launch(struct container *c, const struct preparation *prep,
			 const struct launch *launch, struct error *err)
{
	c->init = (struct record_init){
		.pid = launch->pid,
		.sealed_network = launch->sealed_network,
		.sealed_fd = launch->sealed_fd,
		.asked_network = prep->asked_network,
		.cgroup = c->record.cgroup,
	};
	return container_save_init(c, launch->pidfd, err);
}

static int plan_and_record(struct container *c, struct preparation *prep,
			   const struct attachment *attachment, struct error *err)
{
	if (prep->profile.tenant_controls & TENANT_USERS) {
		prep->id_claim = container_folder(c, err);
		if (!prep->id_claim)
			return -err->code;
	}
	pod_spare_pause(c->id, prep);
	prep->options.monitored = oversight_is_needed(&prep->profile) || attachment->capture_fds;

	TRY(prepare_plan(c->rt, prep, err));
	TRY(gateway_check_sibling(c->rt, prep, err));
	TRY(attachment_check(attachment, &prep->plan.process, err));
	return record_intent(c, prep, attachment, err);
}

/* The folder comes first, for `delete` to find a claim by.  A failure leaves nothing to undo. */
static int begin(struct container *c, struct preparation *prep, const struct attachment *attachment,
		 struct error *err)
{
	struct error later;

	TRY(store_check_id(c->id, err));
	TRY(c->root_fd = file_open_private_dir(c->rt->root, err));
	TRY(c->dir_fd = store_claim(c->root_fd, c->id, err));

	int result = plan_and_record(c, prep, attachment, err);
	if (result < 0 &&
	    idrange_release(c->rt->shared_dir, prep->id_claim, prep->first_id, &later) == 0)
		store_remove(c->root_fd, c->id, c->dir_fd, &later);
	return result;
}

/* All that is made before there is a process. */
static int make_room(struct making *m, const struct preparation *prep,
		     const struct attachment *attachment, struct error *err)
{
	struct container *c = &m->container;
	struct launch *launch = &m->launch;

	container_describe(c, launch);
	launch->plan = &prep->plan;
	launch->namespaces = &prep->namespaces;
	launch->foreground = !attachment->detach;
	if (prep->options.waits)
		TRY(launch->gate_fd = unixsock_listen(c->dir_fd, CONTAINER_START_SOCKET,
						      SOCK_SEQPACKET, err));
	if (c->record.monitored)
		TRY(oversight_prepare(c, attachment, &m->oversight, launch, err));

	TRY(labels_claim(c->rt, c->id, prep, err));
	TRY(scope_move_caller(&c->record.cgroup, err));
	return cgroup_create(&c->record.cgroup, &prep->plan.settings, err);
}

static int park_init(struct making *m, const struct preparation *prep,
		     const struct attachment *attachment, struct error *err)
{
	struct container *c = &m->container;
	struct launch *launch = &m->launch;

	TRY(make_room(m, prep, attachment, err));
	TRY(launch_begin(launch, err));
	if (c->record.monitored)
		TRY(oversight_start(c, attachment, &m->oversight, launch, err));
	TRY(launch_prepare(launch, err));
	if (prep->plan.gateway)
		TRY(gateway_start(c, prep, launch, &m->oversight, err));
	TRY(record_launch(c, prep, launch, err));
	return attachment_make(attachment, launch, err);
}

static int restore_init(struct making *m, const struct preparation *prep,
			const struct attachment *attachment, struct error *err)
{
	struct container *c = &m->container;
	struct launch *launch = &m->launch;
	struct notice started = { NOTICE_STARTED };

	TRY(attachment->restore->check(attachment->restore, c->rt, prep, attachment->detach, err));
	TRY(make_room(m, prep, attachment, err));
	TRY(attachment->restore->run(attachment->restore, c, launch, err));
	if (c->record.monitored) {
		TRY(unixsock_send(launch->monitor_fd, &started, sizeof started, -1, err));
		TRY(oversight_start(c, attachment, &m->oversight, launch, err));
	}
	TRY(record_launch(c, prep, launch, err));
	store_unlock(c->dir_fd);
	return attachment_make(attachment, launch, err);
}

static int run_init(struct making *m, const struct preparation *prep,
		    const struct attachment *attachment, struct error *err)
{
	if (attachment->restore)
		return restore_init(m, prep, attachment, err);
	TRY(park_init(m, prep, attachment, err));
	return container_release(&m->container, &m->launch, err);
}

static int undo(struct making *m, struct error *err)
{
	struct container *c = &m->container;
	struct result result;
	struct error later;

	launch_abort(&m->launch);
	gateway_reap(&m->oversight);
	if (m->oversight.control_fd >= 0)
		oversight_conclude(&m->oversight, SIGKILL, &result, &later);
	if (m->oversight.pidfd >= 0)
		process_reap(m->oversight.pidfd, &later);
	oversight_close(&m->oversight);

	if (cgroup_stat(&c->record.cgroup, CGROUP_OOM_KILLS))
		error_add(err, "it ran out of memory, so raise its limit");
	if (container_destroy(c, &later) < 0)
		error_add(err, "cleaning up failed too: %s", later.text);
	return -err->code;
}

int container_create(const struct runtime *rt, const char *id, struct preparation *prep,
		     const struct attachment *attachment, struct error *err)
{
	AUTO_MAKING struct making m = making_new(rt, id);

	prep->options.waits = true;
	TRY(begin(&m.container, prep, attachment, err));
	if (park_init(&m, prep, attachment, err) < 0 || launch_commit(&m.launch, err) < 0)
		return undo(&m, err);
	prepare_log(id, &prep->hardener, &prep->plan);
	return 0;
}

static int await_end(struct making *m, struct outcome *outcome, struct error *err)
{
	int status = relay_wait(m->launch.pidfd, m->launch.console_fd, m->oversight.pidfd, err);

	TRY(status);
	outcome->status = process_shell_status(status);
	return m->oversight.pidfd < 0 ?
		       0 :
		       oversight_conclude(&m->oversight, status, &outcome->result, err);
}

/* The monitor's exit status is the errno with which it lost output. */
static int await_output(const struct oversight *oversight, struct error *err)
{
	int status = process_reap(oversight->pidfd, err);

	if (status <= 0 || status > 128)
		return status < 0 ? status : 0;
	errno = status;
	return error_sys(err, "pass the container's output on");
}

int container_run(const struct runtime *rt, const char *id, struct preparation *prep,
		  const struct attachment *attachment, struct outcome *outcome, struct error *err)
{
	AUTO_MAKING struct making m = making_new(rt, id);
	struct container *c = &m.container;

	if (!attachment->detach)
		relay_hold_signals();
	TRY(begin(c, prep, attachment, err));
	if (run_init(&m, prep, attachment, err) < 0) {
		outcome->cannot_run = m.launch.cannot_run;
		return undo(&m, err);
	}
	prepare_log(id, &prep->hardener, &prep->plan);
	if (attachment->detach)
		return 0;

	if (attachment->attendant) {
		c->pidfd = fcntl(m.launch.pidfd, F_DUPFD_CLOEXEC, 0);
		attachment->attendant->attend(attachment->attendant, c, &m.launch);
	}
	if (await_end(&m, outcome, err) < 0)
		return undo(&m, err);
	c->reported = true;
	for (int i = 0; outcome->scratch_fds && i < 2; i++)
		outcome->scratch_fds[i] = fd_take(&m.launch.scratch_fds[i]);
	if (!attachment->keep)
		TRY(container_destroy(c, err));

	/* The monitor ends when the last of the output has been taken. */
	relay_release_signals();
	gateway_reap(&m.oversight);
	return m.oversight.pidfd < 0 ? 0 : await_output(&m.oversight, err);
}
