#include "storage/snapshot.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/copytree.h"
#include "kernel/spawn.h"
#include "json/document.h"

#define DESCRIPTION "snapshot.json"
#define DATA_DIR_PREFIX ".files-" /* no snapshot name starts with a dot */

enum { FORMAT = 1, MAX_NAME = 128 };

static const char *check_version(const void *value)
{
	return *(const uint32_t *)value == FORMAT ? NULL :
						    "it is from a later sbx-runtime; upgrade";
}

/* clang-format off */
static const struct schema snapshot_schema = SCHEMA(snapshot, NULL,
	FIELD_VALUE(snapshot, version, "version", .required = true, .check = check_version),
	FIELD_VALUE(snapshot, created, "created", .required = true),
	FIELD_VALUE(snapshot, bytes, "bytes", .required = true),
	FIELD_VALUE(snapshot, largest, "largest_file_bytes"));
/* clang-format on */

const char *snapshot_dir(struct arena *arena, bool rootless)
{
	const char *chosen = getenv("SBX_SNAPSHOT_DIR"), *data = getenv("XDG_DATA_HOME");
	const char *home = getenv("HOME");

	if (chosen && *chosen)
		return chosen;
	if (rootless && data && *data)
		return arena_printf(arena, "%s/sbx-runtime/snapshots", data);
	if (rootless && home && *home)
		return arena_printf(arena, "%s/.local/share/sbx-runtime/snapshots", home);
	return "/var/lib/sbx-runtime/snapshots";
}

/*
 * Validates `name` unless it is NULL, and returns a locked descriptor of the store.  `lock` is
 * LOCK_EX to look for unused data directories, and LOCK_SH for everything else.
 */
static int open_store(const char *dir, const char *name, int lock, struct error *err)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

	/* strchr() also finds the NUL, and so refuses an empty name. */
	if (name && (strchr(".-", *name) || name[strspn(name, allowed)] || strlen(name) > MAX_NAME))
		return error_set(
			err, EINVAL,
			"invalid snapshot name \"%.64s\"; use 1 to %d letters, digits and _ - . "
			"with no dot or dash first",
			name, MAX_NAME);
	AUTO_FD int fd = file_open_private_dir(dir, err);
	if (fd < 0)
		return error_add(err, "or set SBX_SNAPSHOT_DIR");
	return flock(fd, lock) < 0 ? error_sys(err, "lock %s", dir) : fd_take(&fd);
}

int snapshot_check(const char *dir, const char *name, struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	return store_fd < 0 ? store_fd : 0;
}

int snapshot_describe(struct arena *arena, const char *data_dir, struct snapshot *snapshot,
		      struct error *err)
{
	return document_load(arena, path_from(arena, data_dir, DESCRIPTION), &snapshot_schema,
			     snapshot, err);
}

static int not_found(const char *dir, const char *name, struct error *err)
{
	return error_set(err, ENOENT, "there is no snapshot \"%s\" in %s; see `snapshot list`",
			 name, dir);
}

static int lock_data_dir(const char *data_dir, struct error *err)
{
	AUTO_FD int fd = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 || flock(fd, LOCK_SH) < 0 ? error_sys(err, "open %s", data_dir) :
						  fd_take(&fd);
}

int snapshot_lock(struct arena *arena, const char *dir, const char *name, const char **data_dir,
		  struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);

	AUTO_FREE char *real = realpath(path_from(arena, dir, name), NULL);
	if (!real)
		return errno == ENOENT ? not_found(dir, name, err) :
					 error_sys(err, "open %s/%s", dir, name);
	*data_dir = arena_printf(arena, "%s", real);
	TRY(snapshot_describe(arena, *data_dir, &(struct snapshot){ 0 }, err));
	return lock_data_dir(*data_dir, err);
}

static int run_tool(const char *const *argv, struct error *err)
{
	return spawn_run(&(struct spawn){ argv[0], argv, (const char *[]){ NULL }, .input = "" },
			 err);
}

static bool is_listed(const string_list *list, const char *text)
{
	LIST_EACH(item, *list)
		if (text_equal(*item, text))
			return true;
	return false;
}

/*
 * Finds a data directory with no symbolic link to it and no lock on it, and returns it locked, or
 * -1.  No run can start to use it later, since runs find data directories by their links.
 */
static int lock_unused(struct arena *arena, const char *dir, const string_list *skipped,
		       const char **data_dir)
{
	string_list data_dirs = { 0 }, targets = { 0 };

	AUTO_FD int store_fd = open_store(dir, NULL, LOCK_EX, &(struct error){ 0 });
	AUTO_DIR DIR *entries = file_open_dir(store_fd, ".");
	for (const struct dirent *entry; entries && (entry = file_next_entry(entries));) {
		char target[NAME_MAX + 1] = "";

		if (text_starts(entry->d_name, DATA_DIR_PREFIX))
			*LIST_PUSH(arena, &data_dirs) = arena_printf(arena, "%s", entry->d_name);
		else if (readlinkat(store_fd, entry->d_name, target, NAME_MAX) > 0)
			*LIST_PUSH(arena, &targets) = arena_printf(arena, "%s", target);
	}
	LIST_EACH(name, data_dirs) {
		if (is_listed(&targets, *name) || is_listed(skipped, *name))
			continue;
		AUTO_FD int fd =
			openat(store_fd, *name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		*data_dir = *name;
		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			return fd_take(&fd);
	}
	return -1;
}

/* Runs rm, which handles trees of any depth.  Without root, directories must be writable first. */
static int remove_data_dir(const char *path, struct error *err)
{
	if (geteuid() != 0)
		run_tool((const char *[]){ "chmod", "-R", "u+rwX", "--", path, NULL }, err);
	if (run_tool((const char *[]){ "rm", "-rf", "--one-file-system", "--", path, NULL }, err) <
	    0)
		return error_wrap(err, "remove %s", path);
	return 0;
}

int snapshot_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		   struct error *err)
{
	string_list tried = { 0 };
	const char *name = NULL;
	struct error failure = { 0 };

	TRY(snapshot_check(dir, NULL, err));
	for (int fd; (fd = lock_unused(arena, dir, &tried, &name)) >= 0; close(fd)) {
		const char *path = path_from(arena, dir, name);

		*LIST_PUSH(arena, &tried) = name;
		if (dry || remove_data_dir(path, err) == 0)
			*LIST_PUSH(arena, swept) = path;
		else
			failure = *err;
	}
	*err = failure;
	return -err->code;
}

static void sweep(struct arena *arena, const char *dir)
{
	struct error err;

	if (snapshot_sweep(arena, dir, false /* dry */, &(string_list){ 0 }, &err) < 0)
		log_write(LOG_WARNING, "%s", err.text);
}

static int copy_part(int data_fd, const struct snapshot_part *part, struct copytree_sizes *sizes,
		     struct error *err)
{
	/* The copies belong to the caller, so a set-id bit would grant the caller's identity. */
	struct copytree_options options = {
		.drop_owners = true,
		.drop_set_id = true,
		.one_filesystem = true,
		.top_metadata = true,
		.sizes = sizes,
	};
	const char *name = part->path + strspn(part->path, "/");

	AUTO_FD int to_fd =
		mkdirat(data_fd, name, 0700) < 0 ? -1 : openat(data_fd, name, O_PATH | O_CLOEXEC);
	if (to_fd < 0)
		return error_sys(err, "make a directory for %s", part->path);
	if (copytree_with(part->fd, to_fd, &options, err) < 0)
		return error_wrap(err, "%s", part->path);
	return 0;
}

static int write_data_dir(struct arena *arena, const char *data_dir, int data_fd,
			  const struct snapshot_part *parts, size_t count, struct error *err)
{
	char created[CLOCK_STAMP_SIZE];
	struct copytree_sizes sizes = { 0 };

	for (const struct snapshot_part *part = parts; part < parts + count; part++)
		TRY(copy_part(data_fd, part, &sizes, err));

	clock_stamp(created);
	struct snapshot snapshot = { NULL, FORMAT, created, sizes.total, sizes.largest };
	const char *text = schema_to_text(arena, &snapshot_schema, &snapshot, JSON_PRETTY);
	TRY(file_replace(data_fd, DESCRIPTION, 0600, text, strlen(text), err));
	return syncfs(data_fd) < 0 ? error_sys(err, "write %s", data_dir) : 0;
}

static int save(struct arena *arena, const char *dir, const char *name,
		const struct snapshot_part *parts, size_t count, struct error *err)
{
	char *data_dir = arena_printf(arena, "%s/" DATA_DIR_PREFIX "XXXXXX", dir);

	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);
	if (!mkdtemp(data_dir))
		return error_sys(err, "make a directory in %s", dir);
	AUTO_FD int data_fd = lock_data_dir(data_dir, err);
	TRY(data_fd);
	flock(store_fd, LOCK_UN);

	TRY(write_data_dir(arena, data_dir, data_fd, parts, count, err));
	/* Create the link under a private name, and rename it over any older snapshot's. */
	if (flock(store_fd, LOCK_SH) < 0 || symlinkat(basename(data_dir), data_fd, "link") < 0 ||
	    renameat(data_fd, "link", store_fd, name) < 0)
		return error_sys(err, "write %s/%s", dir, name);
	return 0;
}

int snapshot_save(struct arena *arena, const char *dir, const char *name,
		  const struct snapshot_part *parts, size_t count, struct error *err)
{
	int result = save(arena, dir, name, parts, count, err);

	sweep(arena, dir);
	return result < 0 ? error_wrap(err, "save the snapshot \"%s\"", name) : 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct snapshot *)a)->name, ((const struct snapshot *)b)->name);
}

int snapshot_list(struct arena *arena, const char *dir, snapshots *list, struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, NULL, LOCK_SH, err);
	TRY(store_fd);
	AUTO_DIR DIR *entries = file_open_dir(store_fd, ".");
	if (!entries)
		return error_sys(err, "open %s", dir);

	for (const struct dirent *entry; (entry = file_next_entry(entries));) {
		struct snapshot snapshot = { arena_printf(arena, "%s", entry->d_name) };

		if (snapshot.name[0] == '.')
			continue;
		if (snapshot_describe(arena, path_from(arena, dir, snapshot.name), &snapshot,
				      err) == 0)
			*LIST_PUSH(arena, list) = snapshot;
		else
			log_write(LOG_WARNING, "%s", err->text);
	}
	if (list->count)
		qsort(list->items, list->count, sizeof *list->items, compare_names);
	return 0;
}

int snapshot_remove(struct arena *arena, const char *dir, const char *name, struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);
	if (unlinkat(store_fd, name, 0) < 0)
		return errno == ENOENT ? not_found(dir, name, err) :
					 error_sys(err, "remove %s/%s", dir, name);
	fd_drop(&store_fd);
	sweep(arena, dir);
	return 0;
}
