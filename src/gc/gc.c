#include "gc/gc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "container/container.h"
#include "state/claims.h"
#include "state/idrange.h"
#include "state/store.h"
#include "state/workspaces.h"
#include "storage/disk.h"
#include "storage/image.h"
#include "storage/snapshot.h"

/*
 * Returns whether a directory is private and holds only temporary files.  Engines give one --root
 * to all their runtimes, so any other directory with no record may belong to another runtime.
 */
static bool holds_only_temporary_files(int dir_fd)
{
	struct stat st;

	AUTO_DIR DIR *dir = file_open_dir(dir_fd, ".");
	if (!dir || fstat(dir_fd, &st) < 0 || st.st_mode & (S_IRWXG | S_IRWXO))
		return false;
	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		if (!file_temporary_pid(entry->d_name))
			return false;
	return true;
}

/* Sets *why if the container should be removed.  The caller holds its lock, so no `create` runs. */
static int find_reason_to_remove(struct container *c, const char **why, struct error *err)
{
	int result = record_load(c->rt->arena, c->dir_fd, &c->record, err);
	if (result == -ENOENT) {
		*why = holds_only_temporary_files(c->dir_fd) ? "half made" : NULL;
		return 0;
	}
	TRY(result);
	TRY(container_load_init(c, err));

	if (!c->init.pid)
		*why = "half made";
	else if (c->record.transient && c->pidfd < 0 && !store_creator_is_alive(c->dir_fd))
		*why = "its caller is gone";
	return 0;
}

static int clear_container(const struct gc *gc, const char *id, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	const char *why = NULL;

	if (store_check_id(id, err) < 0)
		return 0;
	int result = container_find(gc->rt, id, &c, err);
	if (result == 0)
		result = store_lock(c.dir_fd, 0 /* do not wait */, err);
	if (result == -ENOENT || result == -ETIMEDOUT)
		return 0; /* it has just been removed, or another command is using it */
	TRY(result);

	/* An unreadable record may belong to a live container, or to another runtime. */
	if (find_reason_to_remove(&c, &why, err) < 0)
		log_write(LOG_WARNING, "container \"%s\" is left alone: %s", id, err->text);
	if (why && !gc->dry)
		TRY(container_destroy(&c, err));
	if (why)
		gc->on_removal(gc, "container", id, why);
	return 0;
}

static int clear_containers(const struct gc *gc, struct error *err)
{
	string_list ids = { 0 };
	int failures = 0;

	AUTO_FD int root_fd = file_open_private_dir(gc->rt->root, err);
	TRY(root_fd);
	TRY(store_list(gc->rt->arena, root_fd, &ids, err));
	LIST_EACH(id, ids) {
		AUTO_ARENA struct arena arena = { 0 };
		struct runtime rt = *gc->rt;

		rt.arena = &arena;
		if (clear_container(&(struct gc){ &rt, gc->dry, gc->on_removal }, *id, err) < 0) {
			log_write(LOG_WARNING, "container \"%s\": %s", *id, err->text);
			failures++;
		}
	}
	return failures ? error_set(err, EBUSY, "%d of the containers could not be removed",
				    failures) :
			  0;
}

/*
 * Releases each claim whose owner's state directory is missing, unless its id range is in use.  The
 * directory may have been wiped, or be in another mount namespace.
 */
static int clear_claims(const struct gc *gc, struct error *err)
{
	const struct runtime *rt = gc->rt;
	claims found = { 0 };
	string_list live = { 0 };

	/*
	 * Lock, or a second gc could release a claim that was made anew after the first released
	 * it.
	 */
	AUTO_FD int dir_fd = file_open_private_dir(rt->shared_dir, err);
	TRY(dir_fd);
	if (flock(dir_fd, LOCK_EX) < 0)
		return error_sys(err, "lock %s", rt->shared_dir);

	TRY(claims_list(rt->arena, rt->shared_dir, &found, err));
	TRY(idrange_list_live(rt->arena, &live, err));
	LIST_EACH(claim, found) {
		const char *path = path_from(rt->arena, rt->shared_dir, claim->name);
		struct stat st;

		if (access(claim->owner, F_OK) == 0 || errno != ENOENT || lstat(path, &st) < 0 ||
		    text_listed(&live, claim->name))
			continue;
		if (!gc->dry)
			TRY(claim_release(rt->shared_dir, claim, err));
		gc->on_removal(gc, "claim", path, "its container is gone");
	}
	return 0;
}

static int clear_temporary_files(const struct gc *gc, struct error *err)
{
	AUTO_DIR DIR *dir = opendir(gc->rt->shared_dir);
	if (!dir)
		return error_sys(err, "open %s", gc->rt->shared_dir);

	for (const struct dirent *entry; (entry = file_next_entry(dir));) {
		const char *path = path_from(gc->rt->arena, gc->rt->shared_dir, entry->d_name);
		pid_t writer = file_temporary_pid(entry->d_name);

		if (!writer || kill(writer, 0) == 0 || errno != ESRCH)
			continue;
		if (gc->dry || unlink(path) == 0)
			gc->on_removal(gc, "file", path, "half written");
		else if (errno != ENOENT)
			return error_sys(err, "remove %s", path);
	}
	return 0;
}

typedef int store_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
			struct error *err);

static int clear_store(const struct gc *gc, const char *kind, const char *dir, store_sweep *sweep,
		       struct error *err)
{
	string_list swept = { 0 };

	if (access(dir, F_OK) < 0 && errno == ENOENT)
		return 0;
	int result = sweep(gc->rt->arena, dir, gc->dry, &swept, err);
	LIST_EACH(path, swept)
		gc->on_removal(gc, kind, *path, "it has no name and no user");
	return result;
}

static int clear_snapshots(const struct gc *gc, struct error *err)
{
	return clear_store(gc, "snapshot", snapshot_dir(gc->rt->arena, gc->rt->rootless),
			   snapshot_sweep, err);
}

static int clear_images(const struct gc *gc, struct error *err)
{
	return clear_store(gc, "image", image_dir(gc->rt->arena, gc->rt->rootless), image_sweep,
			   err);
}

static int clear_disks(const struct gc *gc, struct error *err)
{
	return clear_store(gc, "disk", disk_dir(gc->rt->arena, gc->rt->rootless), disk_sweep, err);
}

static int clear_workspaces(const struct gc *gc, struct error *err)
{
	string_list swept = { 0 };
	int result = workspaces_sweep(gc->rt->arena, workspaces_dir(gc->rt->arena, gc->rt->root),
				      gc->dry, &swept, err);

	LIST_EACH(name, swept)
		gc->on_removal(gc, "workspace", *name, "its supervisor is gone");
	return result;
}

int gc_run(const struct gc *gc, struct error *err)
{
	static int (*const parts[])(const struct gc *gc, struct error *err) = {
		clear_containers, clear_claims,     clear_temporary_files,
		clear_snapshots,  clear_images, /* after the snapshots, which keep their images */
		clear_disks,      clear_workspaces,
	};
	struct error latest;
	int result = 0;

	ARRAY_EACH(part, parts) {
		if ((*part)(gc, &latest) == 0)
			continue;
		if (result < 0)
			log_write(LOG_WARNING, "%s", err->text);
		*err = latest;
		result = -err->code;
	}
	return result;
}
