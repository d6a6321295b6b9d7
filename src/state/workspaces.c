#include "state/workspaces.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "state/store.h"

enum { LOCK_TIMEOUT_MS = 10000 };

const char *workspaces_dir(struct arena *arena, const char *root)
{
	size_t length = strlen(root);

	while (length > 1 && root[length - 1] == '/')
		length--;
	return arena_printf(arena, "%.*s.workspaces", (int)length, root);
}

int workspaces_check_name(const char *what, const char *name, struct error *err)
{
	if (name && strlen(name) <= WORKSPACES_MAX_NAME && !strchr(".-", *name) &&
	    store_check_id(name, err) == 0)
		return 0;
	return error_set(err, EINVAL,
			 "invalid name \"%.64s\" for a %s; use 1 to %d letters, digits and _ + - . "
			 "and do not start with - or .",
			 name ?: "", what, WORKSPACES_MAX_NAME);
}

int workspaces_claim(int all_fd, const char *name, struct error *err)
{
	TRY(workspaces_check_name("workspace", name, err));
	TRY(workspaces_remove_if_dead(all_fd, name, false /* dry */, err));

	int fd = store_claim(all_fd, name, err);
	if (fd == -EEXIST)
		return error_set(
			err, EEXIST,
			"the workspace \"%s\" already exists; stop it, or choose another name",
			name);
	if (fd >= 0)
		store_unlock(fd);
	return fd;
}

int workspaces_remove_if_dead(int all_fd, const char *name, bool dry, struct error *err)
{
	AUTO_FD int fd = store_open(all_fd, name, err);
	int locked = fd < 0 ? fd : store_lock(fd, LOCK_TIMEOUT_MS, err);

	if (locked < 0)
		return locked == -ENOENT ? 0 : locked;
	if (store_creator_is_alive(fd))
		return 0;
	if (!dry)
		TRY(store_remove(all_fd, name, fd, err));
	return 1;
}

int workspaces_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		     struct error *err)
{
	string_list names = { 0 };

	AUTO_FD int all_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (all_fd < 0)
		return errno == ENOENT ? 0 : error_sys(err, "open %s", dir);
	TRY(store_list(arena, all_fd, &names, err));
	LIST_EACH(name, names) {
		int dead = workspaces_remove_if_dead(all_fd, *name, dry, err);

		TRY(dead);
		if (dead)
			*LIST_PUSH(arena, swept) = *name;
	}
	return 0;
}
