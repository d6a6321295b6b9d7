#include "storage/snapshot.h"

#include <fcntl.h>
#include <fts.h>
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
#include "kernel/spawn.h"
#include "json/document.h"

#define DESCRIPTION "snapshot.json"
#define FOLDER_PREFIX ".files-" /* no name starts with a dot */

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
	FIELD_VALUE(snapshot, bytes, "bytes", .required = true));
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

/* Returns the store, locked against those who sweep it, or for sweeping. */
static int open_store(const char *dir, const char *name, int lock, struct error *err)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";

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

static int describe(struct arena *arena, const char *folder, struct snapshot *snapshot,
		    struct error *err)
{
	return document_load(arena, path_from(arena, folder, DESCRIPTION), &snapshot_schema,
			     snapshot, err);
}

static int no_such(const char *dir, const char *name, struct error *err)
{
	return error_set(err, ENOENT, "there is no snapshot \"%s\" in %s; see `snapshot list`",
			 name, dir);
}

static int hold_folder(const char *folder, struct error *err)
{
	AUTO_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 || flock(fd, LOCK_SH) < 0 ? error_sys(err, "open %s", folder) : fd_take(&fd);
}

int snapshot_hold(struct arena *arena, const char *dir, const char *name, const char **folder,
		  struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);

	AUTO_FREE char *real = realpath(path_from(arena, dir, name), NULL);
	if (!real)
		return errno == ENOENT ? no_such(dir, name, err) :
					 error_sys(err, "open %s/%s", dir, name);
	*folder = arena_printf(arena, "%s", real);
	TRY(describe(arena, *folder, &(struct snapshot){ 0 }, err));
	return hold_folder(*folder, err);
}

/* coreutils know holes, hard links and trees of any depth. */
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

/* Returns one folder that nothing uses, locked, or -1.  Nobody can come to use it later. */
static int find_garbage(struct arena *arena, const char *dir, const string_list *spared,
			const char **folder)
{
	string_list folders = { 0 }, targets = { 0 };

	AUTO_FD int store_fd = open_store(dir, NULL, LOCK_EX, &(struct error){ 0 });
	AUTO_DIR DIR *entries = file_open_dir(store_fd, ".");
	for (const struct dirent *entry; entries && (entry = file_next_entry(entries));) {
		char target[NAME_MAX + 1] = "";

		if (text_starts(entry->d_name, FOLDER_PREFIX))
			*LIST_PUSH(arena, &folders) = arena_printf(arena, "%s", entry->d_name);
		else if (readlinkat(store_fd, entry->d_name, target, NAME_MAX) > 0)
			*LIST_PUSH(arena, &targets) = arena_printf(arena, "%s", target);
	}
	LIST_EACH(name, folders) {
		if (is_listed(&targets, *name) || is_listed(spared, *name))
			continue;
		AUTO_FD int fd =
			openat(store_fd, *name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		*folder = *name;
		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			return fd_take(&fd);
	}
	return -1;
}

static int remove_folder(const char *path, struct error *err)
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
	for (int fd; (fd = find_garbage(arena, dir, &tried, &name)) >= 0; close(fd)) {
		const char *path = path_from(arena, dir, name);

		*LIST_PUSH(arena, &tried) = name;
		if (dry || remove_folder(path, err) == 0)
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

	if (snapshot_sweep(arena, dir, false, &(string_list){ 0 }, &err) < 0)
		log_write(LOG_WARNING, "%s", err.text);
}

static uint64_t bytes_below(char *folder)
{
	FTS *walk = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	uint64_t bytes = 0;

	for (const FTSENT *entry; walk && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F)
			bytes += (uint64_t)entry->fts_statp->st_blocks * 512 /
				 entry->fts_statp->st_nlink;
	if (walk)
		fts_close(walk);
	return bytes;
}

static int fill(struct arena *arena, char *folder, int folder_fd, const struct snapshot_part *parts,
		size_t count, struct error *err)
{
	char created[CLOCK_STAMP_SIZE];

	for (const struct snapshot_part *part = parts; part < parts + count; part++)
		TRY(run_tool(
			(const char *[]){
				"cp", "--recursive", "--no-dereference", "--one-file-system",
				"--preserve=mode,timestamps,links", "--no-target-directory", "--",
				arena_printf(arena, "/proc/%d/fd/%d/.", getpid(), part->fd),
				arena_printf(arena, "%s%s", folder, part->path), NULL },
			err));

	/* The copies are ours, and nobody is to become us by running one. */
	TRY(run_tool((const char *[]){ "chmod", "-R", "ug-s", "--", folder, NULL }, err));

	clock_stamp(created);
	struct snapshot snapshot = { NULL, FORMAT, created, bytes_below(folder) };
	const char *text = schema_to_text(arena, &snapshot_schema, &snapshot, JSON_PRETTY);
	TRY(file_replace(folder_fd, DESCRIPTION, 0600, text, strlen(text), err));
	return syncfs(folder_fd) < 0 ? error_sys(err, "write %s", folder) : 0;
}

static int save(struct arena *arena, const char *dir, const char *name,
		const struct snapshot_part *parts, size_t count, struct error *err)
{
	char *folder = arena_printf(arena, "%s/" FOLDER_PREFIX "XXXXXX", dir);

	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);
	if (!mkdtemp(folder))
		return error_sys(err, "make a folder in %s", dir);
	AUTO_FD int folder_fd = hold_folder(folder, err);
	TRY(folder_fd);
	flock(store_fd, LOCK_UN);

	TRY(fill(arena, folder, folder_fd, parts, count, err));
	if (flock(store_fd, LOCK_SH) < 0 || symlinkat(basename(folder), folder_fd, "link") < 0 ||
	    renameat(folder_fd, "link", store_fd, name) < 0)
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

static int by_name(const void *a, const void *b)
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
		if (describe(arena, path_from(arena, dir, snapshot.name), &snapshot, err) == 0)
			*LIST_PUSH(arena, list) = snapshot;
		else
			log_write(LOG_WARNING, "%s", err->text);
	}
	if (list->count)
		qsort(list->items, list->count, sizeof *list->items, by_name);
	return 0;
}

int snapshot_remove(struct arena *arena, const char *dir, const char *name, struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);
	if (unlinkat(store_fd, name, 0) < 0)
		return errno == ENOENT ? no_such(dir, name, err) :
					 error_sys(err, "remove %s/%s", dir, name);
	fd_drop(&store_fd);
	sweep(arena, dir);
	return 0;
}
