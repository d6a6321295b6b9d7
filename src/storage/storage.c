#include "storage/storage.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "kernel/spawn.h"

const char *storage_path(struct arena *arena, bool rootless, const char *variable, const char *name)
{
	const char *chosen = getenv(variable), *data = getenv("XDG_DATA_HOME");
	const char *home = getenv("HOME");

	if (chosen && *chosen)
		return chosen;
	if (rootless && data && *data)
		return arena_printf(arena, "%s/sbx-runtime/%s", data, name);
	if (rootless && home && *home)
		return arena_printf(arena, "%s/.local/share/sbx-runtime/%s", home, name);
	return arena_printf(arena, "/var/lib/sbx-runtime/%s", name);
}

int storage_open(const char *dir, const char *variable, int lock, struct error *err)
{
	AUTO_FD int fd = file_open_private_dir(dir, err);
	if (fd < 0)
		return error_add(err, "or set %s", variable);
	return flock(fd, lock) < 0 ? error_sys(err, "lock %s", dir) : fd_take(&fd);
}

int storage_lock_dir(const char *path, int lock, struct error *err)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 || flock(fd, lock) < 0 ? error_sys(err, "open %s", path) : fd_take(&fd);
}

int storage_make_dir(struct arena *arena, const char *prefix, const char **path, struct error *err)
{
	*path = mkdtemp(arena_printf(arena, "%sXXXXXX", prefix));
	return *path ? storage_lock_dir(*path, LOCK_SH, err) :
		       error_sys(err, "make a directory %s*", prefix);
}

int storage_list(struct arena *arena, const char *dir, string_list *names, struct error *err)
{
	int result = file_list_dir(arena, dir, names, err);
	return result == -ENOENT ? 0 : result;
}

static int run_tool(const char *const *argv, struct error *err)
{
	return spawn_run(&(struct spawn){ argv[0], argv, (const char *[]){ NULL }, .input = "" },
			 err);
}

int storage_remove_tree(const char *path, struct error *err)
{
	/* Without root, rm cannot empty a directory that is not writable. */
	if (geteuid() != 0)
		run_tool((const char *[]){ "chmod", "-R", "u+rwX", "--", path, NULL }, err);
	if (run_tool((const char *[]){ "rm", "-rf", "--one-file-system", "--", path, NULL }, err) <
	    0)
		return error_wrap(err, "remove %s", path);
	return 0;
}
