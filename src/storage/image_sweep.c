/*
 * Removes the images, layers and temporary directories that nothing uses.  They are first renamed
 * into one directory under the store's lock, so that the slow deletion holds up no other command.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "storage/image.h"
#include "storage/storage.h"
#include "json/document.h"

struct sweep {
	struct arena *arena;
	const char *dir;
	string_list named_images, used_layers; /* ids */
	string_list unused;                    /* paths */
};

static int list_paths(struct sweep *s, const char *dir, string_list *paths, struct error *err)
{
	TRY(storage_list(s->arena, dir, paths, err));
	LIST_EACH(path, *paths)
		*path = path_from(s->arena, dir, *path);
	return 0;
}

/* Returns 1 if another process has a lock on the directory, and 0 if not. */
static int is_locked(const char *path, struct error *err)
{
	AUTO_FD int fd = storage_lock_dir(path, LOCK_EX | LOCK_NB, err);

	/* ENOENT: the process that had the lock has just deleted the directory. */
	if (fd == -EWOULDBLOCK || fd == -ENOENT)
		return 1;
	return fd < 0 ? fd : 0;
}

/*
 * Returns whether a pin's snapshot has been removed.  If the whole store of snapshots is missing,
 * it may only have been moved or unmounted.
 */
static bool is_stale(const char *pin)
{
	char target[PATH_MAX + 1] = "";

	if (readlink(pin, target, PATH_MAX) < 0 || access(target, F_OK) == 0 || errno != ENOENT)
		return false;
	target[basename(target) - target] = '\0'; /* leaves the store's path */
	return access(target, F_OK) == 0;
}

/* Returns 1 if a snapshot still needs the image, and 0 if not. */
static int is_pinned(struct sweep *s, const char *image, struct error *err)
{
	string_list paths = { 0 };

	TRY(list_paths(s, image, &paths, err));
	LIST_EACH(path, paths)
		if (text_starts(basename(*path), "pin-") && !is_stale(*path))
			return 1;
	return 0;
}

/* Fails on a name that cannot be read, since any image might be the one that it keeps. */
static int find_named_images(struct sweep *s, struct error *err)
{
	string_list paths = { 0 };

	TRY(list_paths(s, path_from(s->arena, s->dir, "names"), &paths, err));
	LIST_EACH(path, paths) {
		struct image_name entry = { 0 };

		TRY(document_load(s->arena, *path, &image_name_schema, &entry, err));
		*LIST_PUSH(s->arena, &s->named_images) = entry.id;
	}
	return 0;
}

static int find_unused_images(struct sweep *s, struct error *err)
{
	string_list paths = { 0 };

	TRY(list_paths(s, path_from(s->arena, s->dir, "images"), &paths, err));
	LIST_EACH(path, paths) {
		struct image image = { 0 };
		int used = text_listed(&s->named_images, basename(*path));

		/* The lock is tested first: a save adds its pin before it gives up its lock. */
		if (!used)
			TRY(used = is_locked(*path, err));
		if (!used)
			TRY(used = is_pinned(s, *path, err));
		if (!used) {
			*LIST_PUSH(s->arena, &s->unused) = *path;
			continue;
		}
		TRY(document_load(s->arena, path_from(s->arena, *path, "image.json"), &image_schema,
				  &image, err));
		LIST_EACH(layer, image.layers)
			*LIST_PUSH(s->arena, &s->used_layers) = *layer;
	}
	return 0;
}

/* A pull locks layers/, because it counts on those that are there.  It sweeps when it has ended. */
static int find_unused_layers(struct sweep *s, struct error *err)
{
	const char *layers = path_from(s->arena, s->dir, "layers");
	string_list paths = { 0 };

	int pulling = is_locked(layers, err);
	TRY(pulling ? pulling : list_paths(s, layers, &paths, err));
	LIST_EACH(path, paths)
		if (!text_listed(&s->used_layers, basename(*path)))
			*LIST_PUSH(s->arena, &s->unused) = *path;
	return 0;
}

static int find_abandoned(struct sweep *s, struct error *err)
{
	string_list paths = { 0 };

	TRY(list_paths(s, path_from(s->arena, s->dir, "tmp"), &paths, err));
	LIST_EACH(path, paths) {
		int locked = is_locked(*path, err);

		TRY(locked);
		if (!locked)
			*LIST_PUSH(s->arena, &s->unused) = *path;
	}
	return 0;
}

/*
 * Removes what is unused under the store's lock, which needs no new directory.  An image or layer
 * is still renamed into tmp/ first, so that a half-deleted one never stays in the store.
 */
static int remove_on_full_disk(const struct sweep *s, string_list *swept, struct error *err)
{
	const char *tmp = path_from(s->arena, s->dir, "tmp");

	LIST_EACH(path, s->unused) {
		const char *moved = path_from(s->arena, tmp, basename(*path));

		/* A sweep that was killed may have left that name. */
		TRY(storage_remove_tree(moved, err));
		if (!text_equal(moved, *path)) {
			if (rename(*path, moved) < 0)
				return error_sys(err, "remove %s", *path);
			TRY(storage_remove_tree(moved, err));
		}
		*LIST_PUSH(s->arena, swept) = *path;
	}
	return 0;
}

int image_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		struct error *err)
{
	struct sweep s = { arena, dir };
	const char *trash;

	AUTO_FD int store_fd = image_open_store(arena, dir, LOCK_EX, err);
	TRY(store_fd);
	TRY(find_named_images(&s, err));
	TRY(find_unused_images(&s, err));
	TRY(find_unused_layers(&s, err));
	TRY(find_abandoned(&s, err));
	if (dry || !s.unused.count) {
		*swept = s.unused;
		return 0;
	}

	/* Images go before their layers, so a sweep that is killed leaves no image without one. */
	AUTO_FD int trash_fd =
		storage_make_dir(arena, path_from(arena, dir, "tmp/old-"), &trash, err);
	if (trash_fd == -ENOSPC || trash_fd == -EDQUOT)
		return remove_on_full_disk(&s, swept, err);
	TRY(trash_fd);
	LIST_EACH(path, s.unused) {
		if (renameat(AT_FDCWD, *path, trash_fd, arena_printf(arena, "%zu", swept->count)) <
		    0)
			return error_sys(err, "remove %s", *path);
		*LIST_PUSH(arena, swept) = *path;
	}
	fd_drop(&store_fd);
	return storage_remove_tree(trash, err);
}

void image_tidy(struct arena *arena, const char *dir)
{
	struct error err;

	if (image_sweep(arena, dir, false, &(string_list){ 0 }, &err) < 0)
		log_write(LOG_WARNING, "%s", err.text);
}
