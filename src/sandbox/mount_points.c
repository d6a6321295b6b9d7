/*
 * Makes a place in a sandbox's root for one more mount or file.
 *
 * The root is a tmpfs with symbolic links and read-only binds in it, in which nothing can be
 * created.  So a bind that lacks the place is replaced by a bind for each of its entries.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "isolation/view.h"
#include "kernel/inroot.h"
#include "sandbox/internal.h"

enum { MAX_STEPS = 256 };

int sandbox_list_public(struct arena *arena, const char *path, string_list *names,
			struct error *err)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return error_sys(err, "open %s", path);
	/* Without root the sandbox's user is the caller.  With root it has only others' rights. */
	bool open_to_others = (st.st_mode & (S_IROTH | S_IXOTH)) == (S_IROTH | S_IXOTH);
	if (!open_to_others && (geteuid() == 0 || access(path, R_OK | X_OK) < 0))
		return 0;
	return file_list_dir(arena, path, names, err);
}

/* Returns the runtime's symbolic link among the parent directories of `path`, or NULL. */
static const struct plan_file *link_above(const struct preparation *prep, const char *path)
{
	LIST_EACH(file, prep->options.files)
		if (file->link && path_within(path, file->path) && !text_equal(path, file->path))
			return file;
	return NULL;
}

/* Returns the innermost bind that `path` is strictly inside, or NULL. */
static struct oci_mount *bind_above(const struct preparation *prep, const char *path)
{
	struct oci_mount *found = NULL;

	LIST_EACH(mount, prep->config.mounts)
		if (oci_mount_is_bind(mount) && path_within(path, mount->destination) &&
		    !text_equal(path, mount->destination))
			found = mount;
	return found;
}

/* Returns whether a bind has something at `path` to mount on.  A file can cover a symbolic link. */
static bool has_mount_point(struct arena *arena, const struct oci_mount *bind, const char *path,
			    bool directory)
{
	const char *source =
		arena_printf(arena, "%s%s", bind->source, path + strlen(bind->destination));
	struct stat st;

	AUTO_FD int fd = open_resolved(AT_FDCWD, source, O_PATH | O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
	if (fd < 0)
		return errno == ENOTDIR; /* no split would help, and the launch names the fault */
	return fstat(fd, &st) == 0 && !(directory && S_ISLNK(st.st_mode));
}

/* Removes the binds and the generated files at `path` and below, which a mount there would hide. */
static void remove_within(const char *path, struct preparation *prep)
{
	__auto_type mounts = &prep->config.mounts;
	plan_files *files = &prep->options.files;
	size_t kept = 0;

	LIST_EACH(mount, *mounts)
		if (!oci_mount_is_bind(mount) || !path_within(mount->destination, path) ||
		    oci_mount_has_option(mount, PLAN_OPTION_TYPED))
			mounts->items[kept++] = *mount;
	mounts->count = kept;

	kept = 0;
	LIST_EACH(file, *files)
		if (!(file->content || file->link) ||
		    !path_within(file->bind_over ?: file->path, path))
			files->items[kept++] = *file;
	files->count = kept;
}

static int split_bind(struct arena *arena, struct oci_mount *bind, struct preparation *prep,
		      struct error *err)
{
	__auto_type mounts = &prep->config.mounts;
	const struct oci_mount whole = *bind;
	size_t index = (size_t)(bind - mounts->items);
	string_list names = { 0 };

	/* The entries take the bind's position, so that the mounts inside them still come later. */
	size_t later_count = mounts->count - index - 1;
	const struct oci_mount *later = arena_copy(arena, bind + 1, later_count * sizeof *bind);
	mounts->count = index;
	TRY(sandbox_list_public(arena, whole.source, &names, err));
	LIST_EACH(name, names) {
		const char *path = path_from(arena, whole.destination, *name);
		bool covered = false;

		for (size_t i = 0; i < later_count; i++)
			covered |= text_equal(later[i].destination, path);
		if (!covered)
			TRY(view_bind(arena, path_from(arena, whole.source, *name), path,
				      &prep->config, &prep->options.files, err));
	}
	for (size_t i = 0; i < later_count; i++)
		*LIST_PUSH(arena, mounts) = later[i];
	return 0;
}

const char *sandbox_link_target(struct arena *arena, const char *link, const char *target)
{
	return path_clean(arena,
			  *target == '/' ? target : arena_printf(arena, "%s/../%s", link, target));
}

int sandbox_make_place(struct arena *arena, const char **path, bool directory,
		       struct preparation *prep, const struct oci_mount **inside, struct error *err)
{
	for (int step = 0; step < MAX_STEPS; step++) {
		const struct plan_file *link = link_above(prep, *path);
		struct oci_mount *bind = bind_above(prep, *path);

		if (link) {
			const char *target = sandbox_link_target(arena, link->path, link->link);
			*path = path_clean(arena, arena_printf(arena, "%s%s", target,
							       *path + strlen(link->path)));
		} else if (bind && !oci_mount_has_option(bind, PLAN_OPTION_TYPED) &&
			   !oci_mount_has_option(bind, PLAN_OPTION_OVERLAY) &&
			   !has_mount_point(arena, bind, *path, directory)) {
			TRY(split_bind(arena, bind, prep, err));
		} else {
			remove_within(*path, prep);
			*inside = bind_above(prep, *path);
			return 0;
		}
	}
	return error_set(err, ELOOP, "%.200s: too many symbolic links", *path);
}

void sandbox_cover_file(struct arena *arena, const char *path, const char *content,
			struct preparation *prep)
{
	const char *name = NULL;

	remove_within(path, prep);
	/* The file's own name is of no use to the workload, and only has to be free. */
	for (size_t number = 0; !name; number++) {
		name = arena_printf(arena, "/.sbx/%zu", number);
		LIST_EACH(file, prep->options.files)
			if (text_equal(file->path, name))
				name = NULL;
	}
	*LIST_PUSH(arena, &prep->options.files) =
		(struct plan_file){ name, content, .bind_over = path };
}
