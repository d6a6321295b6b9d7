#include "kernel/idmap.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <stdio.h>
#include <string.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "kernel/process.h"
#include "kernel/procfs.h"
#include "kernel/spawn.h"

static int write_file(int proc_fd, pid_t pid, const char *file, const char *text, struct error *err)
{
	char path[48];

	snprintf(path, sizeof path, "%d/%s", pid, file);
	return procfs_write(proc_fd, path, text, err);
}

static int run_helper(const char *helper, pid_t pid, const char *lines, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	LIST(const char *) argv = { 0 };
	char *rest = arena_printf(&arena, "%s %d %s", helper, pid, lines);

	for (const char *word; (word = strtok_r(rest, " \n", &rest));)
		*LIST_PUSH(&arena, &argv) = word;

	struct spawn spawn = {
		.path = helper, .argv = argv.items, .envp = (const char *[]){ NULL }, .input = ""
	};
	if (spawn_run(&spawn, err) < 0)
		return error_add(err,
				 "without root, mapping ids other than your own needs the uidmap "
				 "package and ranges in /etc/subuid and /etc/subgid");
	return 0;
}

/* Returns whether a map is one line for the caller's own id, which needs no privilege to write. */
static bool maps_only_own_id(const char *lines, unsigned own)
{
	char tail[32];

	snprintf(tail, sizeof tail, " %u 1\n", own);
	return strcmp(strchrnul(lines, ' '), tail) == 0; /* the id inside may be any */
}

int idmap_write(int proc_fd, pid_t pid, const struct idmap *map, struct error *err)
{
	bool privileged = geteuid() == 0;

	if (privileged || maps_only_own_id(map->uids, geteuid()))
		TRY(write_file(proc_fd, pid, "uid_map", map->uids, err));
	else
		TRY(run_helper("newuidmap", pid, map->uids, err));

	if (!privileged && !maps_only_own_id(map->gids, getegid()))
		return run_helper("newgidmap", pid, map->gids, err);
	/* Without privilege, the kernel accepts a gid_map only once setgroups() is denied. */
	if (!privileged)
		TRY(write_file(proc_fd, pid, "setgroups", "deny", err));
	return write_file(proc_fd, pid, "gid_map", map->gids, err);
}

int idmap_namespace_of(int proc_fd, pid_t pid, struct error *err)
{
	char path[48];

	snprintf(path, sizeof path, "%d/ns/user", pid);
	int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? error_sys(err, "open /proc/%s", path) : fd;
}

int idmap_namespace(int proc_fd, const struct idmap *map, struct error *err)
{
	/* A zombie keeps its user namespace, so the child process can exit at once. */
	AUTO_FD int pidfd = -1;
	pid_t pid = process_fork(CLONE_NEWUSER, -1 /* cgroup_fd */, &pidfd, err);
	if (pid < 0)
		return pid;
	if (pid == 0)
		_exit(0);

	int written = idmap_write(proc_fd, pid, map, err);
	int fd = written < 0 ? written : idmap_namespace_of(proc_fd, pid, err);
	process_reap(pidfd, &(struct error){ 0 });
	return fd;
}
