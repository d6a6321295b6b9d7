/* `create` and `run`.  Whatever is made is recorded first, so `delete` can finish after a crash. */
#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cgroup/stats.h"
#include "container/container.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "monitor/relay.h"
#include "monitor/watchdog.h"
#include "state/store.h"

static int place_cgroup(struct container *c, const struct preparation *prep, struct error *err)
{
	const char *asked = prep->config.os.cgroups_path;
	uint32_t salt = 0;

	if (c->rt->systemd_cgroup)
		return error_set(
			err, ENOTSUP,
			"--systemd-cgroup is not supported; set the engine's cgroup driver to "
			"cgroupfs");

	/* The same id may be in use under another --root. */
	if (!asked && getrandom(&salt, sizeof salt, GRND_INSECURE) < 0)
		return error_sys(err, "name the cgroup");
	struct cgroup_request request = {
		.path = asked ?: arena_printf(c->rt->arena, "sbx-%.128s-%08x", c->id, salt),
		.settings = prep->plan.settings,
		.observed = asked,
		.rootless = c->rt->rootless,
	};
	return cgroup_place(c->rt->arena, &prep->cgroups, &request, &c->record.cgroup, err);
}

static int record_intent(struct container *c, const struct preparation *prep, struct error *err)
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
		.no_new_keyring = prep->options.no_new_keyring,
		.chrooted = !plan->rootfs.pivot,
	};
	if (!((plan->created | plan->joined) & CLONE_NEWNS))
		c->record.covered_mount = mount_id(AT_FDCWD, plan->rootfs.path);
	TRY(place_cgroup(c, prep, err));
	return record_save(c->rt->arena, c->dir_fd, &c->record, err);
}

static int record_launch(struct container *c, const struct launch *launch, struct error *err)
{
	c->init = (struct record_init){
		.pid = launch->pid,
		.sealed_network = launch->sealed_network,
		.sealed_fd = launch->sealed_fd,
		.cgroup = c->record.cgroup,
	};
	TRY(process_start_time(launch->pid, &c->init.start_time, err));
	return record_save_init(c->rt->arena, c->dir_fd, &c->init, err);
}

/* Plans, claims the id and records the intent.  If this fails, there is nothing to undo. */
static int begin(struct container *c, struct preparation *prep, const struct attachment *attachment,
		 struct error *err)
{
	TRY(store_check_id(c->id, err));
	TRY(c->root_fd = file_open_private_dir(c->rt->root, err));
	TRY(prepare_plan(c->rt, prep, err));
	TRY(attachment_check(attachment, &prep->plan.process, err));

	TRY(c->dir_fd = store_claim(c->root_fd, c->id, err));
	int result = record_intent(c, prep, err);
	if (result < 0)
		store_remove(c->root_fd, c->id, c->dir_fd, &(struct error){ 0 });
	return result;
}

static int park_init(struct container *c, const struct preparation *prep,
		     const struct attachment *attachment, struct launch *launch, struct error *err)
{
	container_describe(c, launch);
	launch->plan = &prep->plan;
	launch->namespaces = &prep->namespaces;
	launch->foreground = !attachment->detach;
	if (prep->options.waits)
		TRY(launch->gate_fd =
			    unixsock_listen(c->dir_fd, CONTAINER_GATE, SOCK_SEQPACKET, err));

	TRY(cgroup_create(&c->record.cgroup, &prep->plan.settings, err));
	TRY(launch_prepare(launch, err));
	TRY(record_launch(c, launch, err));
	return attachment_make(attachment, launch, err);
}

static bool ran_out_of_memory(const struct container *c)
{
	return cgroup_figure(&c->record.cgroup, CGROUP_OOM_KILLS) > 0;
}

static int undo(struct container *c, struct launch *launch, struct error *err)
{
	struct error later;

	launch_abort(launch);
	if (ran_out_of_memory(c))
		error_add(err, "it ran out of memory, so raise its limit");
	if (container_destroy(c, &later) < 0)
		error_add(err, "cleaning up failed too: %s", later.text);
	return -err->code;
}

int container_create(const struct runtime *rt, const char *id, struct preparation *prep,
		     const struct attachment *attachment, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	AUTO_LAUNCH struct launch launch = { LAUNCH_INIT };

	c.rt = rt;
	c.id = id;
	prep->options.waits = true;
	TRY(begin(&c, prep, attachment, err));
	if (park_init(&c, prep, attachment, &launch, err) < 0 || launch_commit(&launch, err) < 0)
		return undo(&c, &launch, err);
	prepare_log(id, &prep->hardener, &prep->plan);
	return 0;
}

static int await_end(const struct container *c, const struct launch *launch, int watchdog_fd,
		     struct outcome *outcome, struct error *err)
{
	TRY(outcome->status = relay_wait(launch->pidfd, launch->console_fd, err));

	/* A program may end by itself at the very moment of its deadline. */
	bool killed = outcome->status == 128 + SIGKILL;
	outcome->timed_out = watchdog_fd >= 0 && watchdog_fired(watchdog_fd) && killed;
	outcome->out_of_memory = killed && !outcome->timed_out && ran_out_of_memory(c);
	return 0;
}

int container_run(const struct runtime *rt, const char *id, struct preparation *prep,
		  const struct attachment *attachment, bool keep, struct outcome *outcome,
		  struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	AUTO_LAUNCH struct launch launch = { LAUNCH_INIT };
	AUTO_FD int watchdog_fd = -1;

	c.rt = rt;
	c.id = id;
	if (!attachment->detach)
		relay_hold_signals();
	TRY(begin(&c, prep, attachment, err));
	if (park_init(&c, prep, attachment, &launch, err) < 0 ||
	    container_release(&c, &launch, &watchdog_fd, err) < 0) {
		outcome->cannot_run = launch.cannot_run;
		return undo(&c, &launch, err);
	}
	prepare_log(id, &prep->hardener, &prep->plan);
	if (attachment->detach)
		return 0;

	if (await_end(&c, &launch, watchdog_fd, outcome, err) < 0)
		return undo(&c, &launch, err);
	if (keep)
		return 0;
	int locked = store_lock(c.dir_fd, CONTAINER_LOCK_PATIENCE_MS, err);
	return locked == -ENOENT ? 0 : container_destroy(&c, err);
}
