/* The processes in a cgroup: entering, listing, freezing, killing, and removing it at the end. */
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cgroup/internal.h"
#include "kernel/inroot.h"
#include "kernel/process.h"

enum { TIMEOUT_MS = 10000, PIDFDS_AT_ONCE = 256, MAX_LIST_BYTES = 64 << 20 };

const struct cgroup_dir *cgroup_dir_of(const struct cgroup *cgroup, const char *controller)
{
	LIST_EACH(dir, cgroup->dirs)
		if (dir->controllers && dir->joined && text_has_word(dir->controllers, controller))
			return dir;
	return cgroup->dirs.items;
}

int cgroup_open(const struct cgroup *cgroup, const char *below, struct error *err)
{
	const char *path = cgroup->dirs.items[0].path;

	AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "open the cgroup %s", path);
	if (!below)
		return fd_take(&fd);

	int below_fd = open_resolved(fd, below, O_RDONLY | O_DIRECTORY,
				     RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
	return below_fd < 0 ? error_sys(err, "open the cgroup %s below %s", below, path) : below_fd;
}

int cgroup_join_v1(const struct cgroup *cgroup, struct error *err)
{
	/*
	 * Write 0 to `tasks`: moving the calling thread is the only move that takes no global lock.
	 */
	LIST_EACH(dir, cgroup->dirs)
		if (dir->controllers && dir->joined && cgroup_write(dir->path, "tasks", "0") < 0)
			return error_sys(err, "join the cgroup %s", dir->path);
	return 0;
}

int cgroup_add_process(const struct cgroup *cgroup, pid_t pid, struct error *err)
{
	char text[16];

	snprintf(text, sizeof text, "%d", pid);
	LIST_EACH(dir, cgroup->dirs)
		if ((dir->joined || !dir->controllers) &&
		    cgroup_write(dir->path, "cgroup.procs", text) < 0)
			return error_sys(err, "move a process into the cgroup %s", dir->path);
	return 0;
}

static int list_recursive(struct arena *arena, int parent_fd, const char *path, cgroup_pids *pids,
			  struct error *err)
{
	struct file_text text = { 0 };

	/* A cgroup can be removed during the walk, and a threaded one has no process list. */
	AUTO_DIR DIR *dir = file_open_dir(parent_fd, path);
	if (!dir)
		return errno == ENOENT ? 0 : error_sys(err, "open the cgroup %s", path);
	int result = file_read(arena, dirfd(dir), "cgroup.procs", MAX_LIST_BYTES, &text, err);
	if (result < 0)
		return result == -ENOENT || result == -ENODEV || result == -ENOTSUP ? 0 : result;

	for (char *line, *rest = text.data; (line = strtok_r(rest, "\n", &rest));) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);
		if (pid > 0) /* 0 is a process outside the caller's pid namespace */
			*LIST_PUSH(arena, pids) = pid;
	}
	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		if (entry->d_type == DT_DIR)
			TRY(list_recursive(arena, dirfd(dir), entry->d_name, pids, err));
	return 0;
}

int cgroup_require(const struct cgroup *cgroup, struct error *err)
{
	if (cgroup->dirs.count)
		return 0;
	return error_set(err, ENOTSUP,
			 "no cgroup is delegated to this user; on a cgroup v2 host, run under "
			 "`systemd-run --user --scope -p Delegate=yes`");
}

int cgroup_list(struct arena *arena, const struct cgroup *cgroup, cgroup_pids *pids,
		struct error *err)
{
	TRY(cgroup_require(cgroup, err));
	return list_recursive(arena, AT_FDCWD, cgroup->dirs.items[0].path, pids, err);
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err)
{
	TRY(cgroup_require(cgroup, err));
	const char *path = cgroup->dirs.items[0].path;
	struct backoff backoff = { 0 };

	if (cgroup_write(path, "cgroup.freeze", frozen ? "1" : "0") < 0)
		return error_sys(err, "write %s/cgroup.freeze", path);
	while (frozen && !cgroup_has_event(path, "frozen 1")) {
		if (!backoff_wait(&backoff, TIMEOUT_MS)) {
			cgroup_write(path, "cgroup.freeze", "0");
			return error_set(err, ETIMEDOUT, "the cgroup %s does not freeze", path);
		}
	}
	return 0;
}

bool cgroup_is_frozen(const struct cgroup *cgroup)
{
	return cgroup->dirs.count && cgroup_has_event(cgroup->dirs.items[0].path, "frozen 1");
}

/*
 * Thaws a v1 freezer cgroup and its descendants.  The runtime never freezes there, but a workload
 * with a writable cgroup mount can, and a process that v1 has frozen does not die of SIGKILL.
 */
static void thaw_v1(int parent_fd, const char *path)
{
	AUTO_DIR DIR *dir = file_open_dir(parent_fd, path);
	if (!dir)
		return;

	file_write_small(dirfd(dir), "freezer.state", "THAWED");
	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		if (entry->d_type == DT_DIR)
			thaw_v1(dirfd(dir), entry->d_name);
}

int cgroup_kill(const struct cgroup *cgroup, struct error *err)
{
	if (!cgroup->dirs.count)
		return 0;
	const char *path = cgroup->dirs.items[0].path;

	if (cgroup_write(path, "cgroup.kill", "1") < 0 && errno != ENOENT && errno != ENODEV)
		return error_sys(err, "write %s/cgroup.kill", path);

	const struct cgroup_dir *freezer = cgroup_dir_of(cgroup, "freezer");
	if (freezer->controllers)
		thaw_v1(AT_FDCWD, freezer->path);
	return 0;
}

/*
 * Signals up to PIDFDS_AT_ONCE processes.  Even a frozen process can be killed and its pid reused,
 * so each is signalled only if the cgroup still lists its pid after its pidfd has been opened.
 */
static int signal_batch(const struct cgroup *cgroup, const pid_t *pids, size_t count, int signal,
			struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	cgroup_pids listed = { 0 };
	int pidfds[PIDFDS_AT_ONCE], result = 0;

	for (size_t i = 0; i < count; i++) {
		pidfds[i] = result < 0 ? -1 : process_open(pids[i], err);
		if (result == 0 && pidfds[i] < 0 && pidfds[i] != -ESRCH)
			result = pidfds[i];
	}
	if (result == 0)
		result = cgroup_list(&arena, cgroup, &listed, err);
	for (size_t i = 0; i < count; i++) {
		LIST_EACH(pid, listed) {
			if (*pid == pids[i]) {
				process_signal(pidfds[i], signal, &(struct error){ 0 });
				break;
			}
		}
		fd_drop(&pidfds[i]);
	}
	return result;
}

int cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	cgroup_pids pids = { 0 };

	if (signal == SIGKILL)
		return cgroup_kill(cgroup, err);

	/* Freeze first, so that no process forks a child that is missing from the list. */
	bool was_frozen = cgroup_is_frozen(cgroup);
	TRY(cgroup_freeze(cgroup, true, err));
	int result = cgroup_list(&arena, cgroup, &pids, err);
	for (size_t i = 0; result == 0 && i < pids.count; i += PIDFDS_AT_ONCE)
		result = signal_batch(cgroup, pids.items + i, MIN(pids.count - i, PIDFDS_AT_ONCE),
				      signal, err);
	if (!was_frozen)
		TRY(cgroup_freeze(cgroup, false, err));
	return result;
}

/* Removes a cgroup and its descendants.  Returns 0, or -1 with errno set. */
static int remove_recursive(int parent_fd, const char *path)
{
	if (unlinkat(parent_fd, path, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return 0;
	if (errno != EBUSY)
		return -1;

	AUTO_DIR DIR *dir = file_open_dir(parent_fd, path);
	for (const struct dirent *entry; dir && (entry = file_next_entry(dir));)
		if (entry->d_type == DT_DIR)
			remove_recursive(dirfd(dir), entry->d_name);
	return unlinkat(parent_fd, path, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -1;
}

/*
 * Removes a directory that the runtime created, or checks that another's v2 directory has no
 * processes.  Returns 0, or -1 with errno set, to EBUSY while processes remain.
 */
static int try_remove(const struct cgroup_dir *dir)
{
	if (dir->made)
		return remove_recursive(AT_FDCWD, dir->path);
	if (dir->controllers || !cgroup_has_event(dir->path, "populated 1"))
		return 0;
	errno = EBUSY;
	return -1;
}

static int remove_dir(const struct cgroup *cgroup, const struct cgroup_dir *dir, struct error *err)
{
	struct backoff backoff = { 0 };
	char parent[PATH_MAX];

	/* Retry instead of waiting on cgroup.events, whose notifications come 10 ms apart. */
	while (try_remove(dir) < 0) {
		if (errno != EBUSY)
			return error_sys(err, "remove the cgroup %s", dir->path);
		TRY(cgroup_kill(cgroup, err));
		if (!backoff_wait(&backoff, TIMEOUT_MS))
			return error_set(err, EBUSY,
					 "the cgroup %s still has processes after SIGKILL",
					 dir->path);
	}

	if (!dir->made && !dir->controllers)
		return devices_detach(dir->path, err);

	/* Remove the parents that were created too, unless another container uses them (EBUSY). */
	snprintf(parent, sizeof parent, "%s", dir->path);
	for (uint32_t i = 1; i < dir->made && strrchr(parent, '/'); i++) {
		*strrchr(parent, '/') = '\0';
		if (rmdir(parent) < 0 && errno != EBUSY && errno != ENOENT)
			return error_sys(err, "remove the cgroup %s", parent);
	}
	return 0;
}

int cgroup_destroy(const struct cgroup *cgroup, struct error *err)
{
	LIST_EACH(dir, cgroup->dirs)
		if (dir->joined)
			TRY(remove_dir(cgroup, dir, err));
	return scope_end(cgroup, err);
}
