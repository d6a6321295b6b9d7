/* Ending a container and removing all that was made for it, however little is on record. */
#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "container/internal.h"
#include "kernel/process.h"
#include "monitor/client.h"
#include "prepare/labels.h"
#include "state/claims.h"
#include "state/idrange.h"
#include "state/store.h"

enum { FORCE_ROUNDS = 100, FORCE_ROUND_MS = 100 };

/* Returns the cgroup from state.json or, if that file was not loaded, the copy in init.json. */
static const struct cgroup *cgroup_of(const struct container *c)
{
	return c->record.version ? &c->record.cgroup : &c->init.cgroup;
}

static void run_poststop(const struct container *c)
{
	struct plan_hooks hooks = plan_hooks(c->rt->arena, &c->record.config.hooks, OCI_POSTSTOP);
	struct oci_state state = {
		.version = OCI_VERSION,
		.id = c->id,
		.status = OCI_STOPPED,
		.bundle = c->record.bundle,
		.annotations = c->record.config.annotations,
	};
	struct error err;

	/* The specification requires the remaining hooks to run after one fails. */
	LIST_EACH(hook, hooks.list)
		if (launch_hooks(&(struct plan_hooks){ hooks.stage, { hook, 1 } }, &state, &err) <
		    0)
			log_write(LOG_WARNING, "%s", err.text);
}

static int release_claims(const struct container *c, struct error *err)
{
	const struct record *record = &c->record;

	if (record->version) {
		labels_release(c->rt, c->id, &record->config);
		return idrange_release(c->rt->shared_dir, record->claim_owner, record->first_id,
				       err);
	}
	const char *state_dir = container_path(c, err);
	return state_dir ? claims_release_all(c->rt->shared_dir, state_dir, err) : -err->code;
}

/* Unmounts the root of a container with no mount namespace, whose mounts are in the runtime's. */
static int unmount_root(const struct record *record, struct error *err)
{
	const char *path = record->config.root.path;

	if (!record->covered_mount)
		return 0;
	uint64_t top = mount_id(AT_FDCWD, path);
	if (!top)
		return errno == ENOENT || errno == ENOTDIR ? 0 : error_sys(err, "open %s", path);
	return top == record->covered_mount ? 0 : mount_detach(path, err);
}

int container_destroy(struct container *c, struct error *err)
{
	/* If a forced delete came first, the cgroup may belong to another container: do nothing. */
	int locked = store_lock(c->dir_fd, CONTAINER_LOCK_TIMEOUT_MS, err);
	if (locked < 0)
		return locked == -ENOENT ? 0 : locked;

	if (c->pidfd >= 0 && container_kill_init(c, err) == 0)
		process_wait_until(c->pidfd, clock_now_ms() + CONTAINER_EXIT_TIMEOUT_MS);
	if (c->init.pid && !c->reported)
		monitor_wait_for_report(c->dir_fd); /* the report is read from the cgroup */
	TRY(cgroup_destroy(cgroup_of(c), err));
	TRY(release_claims(c, err));
	TRY(unmount_root(&c->record, err));
	TRY(store_remove(c->root_fd, c->id, c->dir_fd, err));
	run_poststop(c);
	return 0;
}

/*
 * Loads state.json and init.json.  With `force`, either may be damaged.  A file from a later
 * release is always an error.
 */
static int load(struct container *c, bool force, struct error *err)
{
	int result = record_load(c->rt->arena, c->dir_fd, &c->record, err);
	bool tolerated = result == -ENOENT || (force && result == -EINVAL); /* missing, damaged */
	if (result < 0 && !tolerated)
		return result;

	result = container_load_init(c, err);
	return force && result == -EINVAL ? 0 : result;
}

/*
 * Takes the container's lock, killing the container until the holder releases it.  The holder may
 * be waiting for a hook or a frozen process.  Deleting without the lock would leak whatever the
 * holder created afterwards.
 */
static int lock_by_force(struct container *c, struct error *err)
{
	int result = store_lock(c->dir_fd, 0 /* do not wait */, err);

	for (int round = 0; result == -ETIMEDOUT && round < FORCE_ROUNDS; round++) {
		TRY(load(c, true /* force */, err));
		container_kill_init(c, err);
		TRY(cgroup_kill(cgroup_of(c), err));
		result = store_lock(c->dir_fd, FORCE_ROUND_MS, err);
	}
	if (result != -ETIMEDOUT)
		return result;
	return error_set(err, ETIMEDOUT,
			 "the processes of \"%s\" were killed, but another command still holds its "
			 "state; end that command and delete it again",
			 c->id);
}

int container_delete(const struct runtime *rt, const char *id, bool force, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;

	int result = container_find(rt, id, &c, err);
	if (result == 0)
		result = force ? lock_by_force(&c, err) :
				 store_lock(c.dir_fd, CONTAINER_LOCK_TIMEOUT_MS, err);
	if (result < 0)
		return force && result == -ENOENT ? 0 : result;
	TRY(load(&c, force, err));

	/* Engines delete a container that they never started without --force, as runc allows. */
	enum oci_status status = container_status(&c);
	if (!force && (status == OCI_RUNNING || status == OCI_PAUSED))
		return error_set(
			err, EBUSY,
			"cannot delete container \"%s\" that is not stopped: it is %s; kill it "
			"first, or pass --force",
			id, named_value_name(oci_status_names, status));
	return container_destroy(&c, err);
}
