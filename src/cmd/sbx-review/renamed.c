/*
 * Directories that the workspace has renamed.  Overlayfs only marks such a directory with a
 * redirect, and goes on reading it under the old name on the host, which an apply removes.  So the
 * directory is first replaced, through the overlay's mount, by a new one with hard links to the
 * same files.  Linking copies each file up.  The exchange is atomic, so an interruption loses
 * nothing.
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cmd/sbx-review/internal.h"
#include "kernel/copytree.h"
#include "kernel/creds.h"
#include "storage/storage.h"

/* Removes TEMPORARY from the directory in the workspace that holds `path`. */
static int remove_temporary(const struct tree *tree, const char *path, struct error *err)
{
	char by_descriptor[64];
	const char *name;

	AUTO_FD int parent_fd = files_open_parent(tree->mount_fd, path, &name);
	if (parent_fd < 0)
		return files_error(tree, "open", path, err);
	snprintf(by_descriptor, sizeof by_descriptor, "/proc/%d/fd/%d/" TEMPORARY, getpid(),
		 parent_fd);
	return storage_remove_tree(by_descriptor, err);
}

static int rebuild(const struct tree *tree, const char *path, struct error *err)
{
	const struct copytree_options options = { .links = true, .top_metadata = true };
	const char *name;
	struct stat st;

	AUTO_FD int parent_fd = files_open_parent(tree->mount_fd, path, &name);
	AUTO_FD int old_fd = parent_fd < 0 ? -1 : files_open(parent_fd, name, O_PATH | O_DIRECTORY);
	if (old_fd < 0 || fstat(old_fd, &st) < 0)
		return files_error(tree, "open", path, err);

	/* The workspace's disk may be unable to store any ids but the workspace's. */
	TRY(creds_act_as_owner(&st, err));
	AUTO_FD int new_fd = mkdirat(parent_fd, TEMPORARY, 0700) < 0 ?
				     -1 :
				     files_open(parent_fd, TEMPORARY, O_PATH | O_DIRECTORY);
	if (new_fd < 0)
		return files_error(tree, "copy", path, err);
	TRY(copytree_with(old_fd, new_fd, &options, err));
	if (renameat2(parent_fd, TEMPORARY, parent_fd, name, RENAME_EXCHANGE) < 0)
		return files_error(tree, "replace", path, err);
	return 0;
}

static int detach(const struct tree *tree, const char *path, struct error *err)
{
	if (rebuild(tree, path, err) == 0)
		return remove_temporary(tree, path, err);
	remove_temporary(tree, path, &(struct error){ 0 });
	return error_wrap(err, "copy a renamed directory onto the workspace's disk");
}

/* Detaches the redirected directories below the upper directory dir_fd, and counts them. */
static int detach_below(const struct tree *tree, int dir_fd, const char *path, int depth,
			struct error *err)
{
	static char redirect[PATH_MAX];
	AUTO_ARENA struct arena arena = { 0 };
	string_list names = { 0 };
	int count = 0;

	TRY(caller_check(err));
	if (files_list(&arena, dir_fd, &names) < 0)
		return files_error(tree, "list", path, err);
	if (text_listed(&names, TEMPORARY))
		TRY(remove_temporary(tree, files_join(&arena, path, TEMPORARY), err));
	LIST_EACH(name, names) {
		const char *child = files_join(&arena, path, *name);

		AUTO_FD int fd = files_open(dir_fd, *name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
		if ((fd < 0 && (errno == ENOTDIR || errno == ELOOP || errno == ENOENT)) ||
		    depth == MAX_DEPTH || strlen(child) >= PATH_MAX)
			continue;
		if (fd < 0 || files_read_mark(tree, fd, "redirect", redirect, sizeof redirect) < 0)
			return files_error(tree, "open", child, err);

		bool redirected = *redirect;
		int result = redirected ? detach(tree, child, err) :
					  detach_below(tree, fd, child, depth + 1, err);
		TRY(result);
		count += redirected + result;
	}
	return count;
}

int renamed_detach(const struct tree *tree, struct error *err)
{
	if (!tree->overlay->trusted_marks)
		return 0; /* overlayfs has no redirects then */

	rights_raise(true);
	int count = detach_below(tree, tree->upper_fd, "", 0, err);
	TRY(rights_of_owner(tree, err));
	return count;
}
