/* Finds a container, and works out its state. */
#include "container/container.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "container/internal.h"
#include "kernel/process.h"
#include "monitor/client.h"
#include "monitor/monitor.h"
#include "state/store.h"

int container_find(const struct runtime *rt, const char *id, struct container *c, struct error *err)
{
	c->rt = rt;
	c->id = id;
	TRY(c->root_fd = file_open_private_dir(rt->root, err));
	TRY(c->dir_fd = store_open(c->root_fd, id, err));
	return 0;
}

const char *container_path(const struct container *c, struct error *err)
{
	AUTO_FREE char *root = realpath(c->rt->root, NULL);

	if (!root)
		error_sys(err, "open %s", c->rt->root);
	return root ? path_from(c->rt->arena, root, c->id) : NULL;
}

int container_save_init(struct container *c, int pidfd, struct error *err)
{
	struct stat st;

	if (fstat(pidfd, &st) < 0)
		return error_sys(err, "identify the container's process");
	c->init.pidfd_inode = st.st_ino;
	TRY(process_start_time(c->init.pid, &c->init.start_time, err));
	return record_save_init(c->rt->arena, c->dir_fd, &c->init, err);
}

int container_load_init(struct container *c, struct error *err)
{
	struct stat st;

	fd_drop(&c->pidfd);
	int result = record_load_init(c->rt->arena, c->dir_fd, &c->init, err);
	if (result < 0)
		return result == -ENOENT ? 0 : result;

	c->pidfd = process_find(c->init.pid, c->init.start_time, err);
	if (c->pidfd < 0)
		return c->pidfd == -ESRCH ? 0 : c->pidfd;
	if (fstat(c->pidfd, &st) < 0)
		return error_sys(err, "identify the container's process");
	/* Another process has the same pid and start time, so init has ended. */
	if (c->init.pidfd_inode && c->init.pidfd_inode != st.st_ino)
		fd_drop(&c->pidfd);
	return 0;
}

/* Kills a container that has a deadline, if its monitor and the monitor's guard are both dead. */
static void kill_if_unwatched(struct container *c)
{
	struct run_limits limits = monitor_limits(&c->record.profile);
	struct error ignored;

	if (c->pidfd < 0 || !(limits.timeout_ms || limits.cpu_time_ms))
		return;

	AUTO_FD int fd = monitor_connect(c->dir_fd, &ignored);
	if (fd != -ECONNREFUSED)
		return;
	cgroup_kill(&c->record.cgroup, &ignored);
	process_signal(c->pidfd, SIGKILL, &ignored);
	if (process_wait_until(c->pidfd, clock_now_ms() + CONTAINER_EXIT_TIMEOUT_MS))
		fd_drop(&c->pidfd);
}

int container_open(const struct runtime *rt, const char *id, enum container_access access,
		   struct container *c, struct error *err)
{
	TRY(container_find(rt, id, c, err));
	if (access == CONTAINER_CHANGE)
		TRY(store_lock(c->dir_fd, CONTAINER_LOCK_TIMEOUT_MS, err));

	int result = record_load(rt->arena, c->dir_fd, &c->record, err);
	if (result == -ENOENT)
		return error_set(err, ENOENT, "container \"%s\" does not exist", id);
	if (result < 0 || container_load_init(c, err) < 0)
		return error_wrap(err, "container \"%s\"", id);
	kill_if_unwatched(c);
	if (c->init.pid || access == CONTAINER_CHANGE)
		return 0;

	/* No init is recorded: `create` is still running, was killed, or has just finished. */
	c->creating = store_is_locked(c->dir_fd);
	return container_load_init(c, err);
}

void container_close(struct container *c)
{
	fd_drop(&c->root_fd);
	fd_drop(&c->dir_fd);
	fd_drop(&c->pidfd);
}

enum oci_status container_status(const struct container *c)
{
	if (c->pidfd < 0)
		return c->creating && !c->init.pid ? OCI_CREATING : OCI_STOPPED;
	if (cgroup_is_frozen(&c->record.cgroup))
		return OCI_PAUSED;
	return faccessat(c->dir_fd, CONTAINER_START_SOCKET, F_OK, 0) == 0 ? OCI_CREATED :
									    OCI_RUNNING;
}

static struct oci_state state_with(const struct container *c, enum oci_status status)
{
	return (struct oci_state){
		.version = OCI_VERSION,
		.id = c->id,
		.status = status,
		.pid = status == OCI_STOPPED ? 0 : c->init.pid,
		.bundle = c->record.bundle,
		.annotations = c->record.config.annotations,
	};
}

struct oci_state container_state(const struct container *c)
{
	return state_with(c, container_status(c));
}

uint64_t container_limit(const struct container *c, enum limit kind)
{
	int64_t memory = c->record.config.os.resources.memory.limit.value;

	/* The hardened config has the memory limit, since a bundle may ask for its own. */
	if (kind == LIMIT_MEMORY)
		return memory > 0 ? (uint64_t)memory : 0;
	return profile_limit(&c->record.profile, kind, 0 /* asked */);
}

int container_require_alive(const struct container *c, struct error *err)
{
	return c->pidfd < 0 ? error_set(err, ESRCH, "container not running") : 0;
}

int container_kill_init(const struct container *c, struct error *err)
{
	if (c->pidfd < 0)
		return 0;
	if (c->record.monitored && !c->reported)
		monitor_mark_kill(c->dir_fd, &c->record.cgroup);
	return process_signal(c->pidfd, SIGKILL, err);
}

void container_fill_launch(const struct container *c, struct launch *launch)
{
	const struct oci_seccomp *seccomp = c->record.config.os.seccomp;

	launch->arena = c->rt->arena;
	launch->cgroup = &c->record.cgroup;
	launch->shared_dir = c->rt->shared_dir;
	launch->unframed = !c->record.protocol;
	launch->state = state_with(c, OCI_CREATING);
	launch->agent_path = seccomp ? seccomp->listener_path : NULL;
	launch->agent_metadata = seccomp ? seccomp->listener_metadata : NULL;
}
