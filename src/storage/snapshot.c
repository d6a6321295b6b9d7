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
#include "storage/image.h"
#include "storage/storage.h"
#include "json/document.h"

#define DESCRIPTION "snapshot.json"
#define DATA_DIR_PREFIX ".files-" /* no snapshot name starts with a dot */

#define VARIABLE "SBX_SNAPSHOT_DIR"

enum { WHOLE_FORMAT = 1, LAYERED_FORMAT = 2, MAX_NAME = 128, MAX_PARENTS = 31 };

static const char *check_version(const void *value)
{
	uint32_t version = *(const uint32_t *)value;

	return version == WHOLE_FORMAT || version == LAYERED_FORMAT ?
		       NULL :
		       "it is from a later sbx-runtime; upgrade";
}

static const char *check_parent(const void *value)
{
	const char *name = *(const char *const *)value;

	return text_starts(name, DATA_DIR_PREFIX) && !strchr(name, '/') ?
		       NULL :
		       "expected a data directory";
}

/* clang-format off */
static const struct schema snapshot_schema = SCHEMA(snapshot, NULL,
	FIELD_VALUE(snapshot, version, "version", .required = true, .check = check_version),
	FIELD_VALUE(snapshot, created, "created", .required = true),
	FIELD_VALUE(snapshot, bytes, "bytes", .required = true),
	FIELD_VALUE(snapshot, largest, "largest_file_bytes"),
	FIELD_VALUES(snapshot, parents, "parents", .check = check_parent),
	FIELD_VALUE(snapshot, image, "image", .check = image_check_id),
	FIELD_VALUE(snapshot, has_image_files, "has_image_files"));

/* What a sweep reads, whatever the format. */
static const struct schema parents_schema = SCHEMA(snapshot, NULL,
	FIELD_VALUES(snapshot, parents, "parents"));
/* clang-format on */

const char *snapshot_dir(struct arena *arena, bool rootless)
{
	return storage_path(arena, rootless, VARIABLE, "snapshots");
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
	return storage_open(dir, VARIABLE, lock, err);
}

int snapshot_check(const char *dir, const char *name, struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	return store_fd < 0 ? store_fd : 0;
}

static int read_description(struct arena *arena, const char *data_dir, struct snapshot *snapshot,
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

int snapshot_lock_data(struct arena *arena, const char *dir, const char *data_dir,
		       struct snapshot *snapshot, struct error *err)
{
	AUTO_FREE char *real = realpath(path_from(arena, dir, data_dir), NULL);
	if (!real)
		return errno == ENOENT ? not_found(dir, data_dir, err) :
					 error_sys(err, "open %s/%s", dir, data_dir);
	TRY(read_description(arena, real, snapshot, err));
	snapshot->data_dir = arena_printf(arena, "%s", basename(real));
	snapshot->store = path_clean(arena, path_from(arena, real, ".."));
	return storage_lock_dir(real, LOCK_SH, err);
}

int snapshot_lock(struct arena *arena, const char *dir, const char *name, struct snapshot *snapshot,
		  struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);
	return snapshot_lock_data(arena, dir, name, snapshot, err);
}

string_list snapshot_layers(struct arena *arena, const struct snapshot *snapshot, const char *part)
{
	string_list layers = { 0 };

	*LIST_PUSH(arena, &layers) = arena_printf(arena, "%s%s", snapshot->data_dir, part);
	LIST_EACH(parent, snapshot->parents)
		*LIST_PUSH(arena, &layers) = arena_printf(arena, "%s%s", *parent, part);
	return layers;
}

bool snapshot_can_be_parent(const struct snapshot *snapshot)
{
	return snapshot->parents.count < MAX_PARENTS;
}

/* Appends a data directory and its parents to `used`. */
static int mark_used(struct arena *arena, const char *dir, const char *data_dir, string_list *used,
		     struct error *err)
{
	struct snapshot snapshot = { 0 };
	int result = document_load(arena, arena_printf(arena, "%s/%s/" DESCRIPTION, dir, data_dir),
				   &parents_schema, &snapshot, err);

	/* A description is missing during a save.  A damaged one cannot be started from anyway. */
	if (result != -ENOENT && result != -EINVAL)
		TRY(result);
	*LIST_PUSH(arena, used) = data_dir;
	LIST_EACH(parent, snapshot.parents)
		*LIST_PUSH(arena, used) = *parent;
	return 0;
}

/* Marks the data directory of a link.  Fails if it cannot be read, since that might be any. */
static int mark_target_used(struct arena *arena, const char *dir, const char *link,
			    string_list *used, struct error *err)
{
	char target[NAME_MAX + 1] = "";

	if (readlink(link, target, NAME_MAX) >= 0)
		return mark_used(arena, dir, arena_printf(arena, "%s", target), used, err);
	return errno == EINVAL || errno == ENOENT ? 0 : error_sys(err, "read the link %s", link);
}

/* Lists the data directories, and those that are in use.  The caller has the exclusive lock. */
static int survey(struct arena *arena, const char *dir, string_list *data_dirs, string_list *used,
		  struct error *err)
{
	string_list names = { 0 };

	TRY(storage_list(arena, dir, &names, err));
	LIST_EACH(name, names) {
		const char *path = path_from(arena, dir, *name);

		if (!text_starts(*name, DATA_DIR_PREFIX)) {
			TRY(mark_target_used(arena, dir, path, used, err));
			continue;
		}
		*LIST_PUSH(arena, data_dirs) = *name;
		AUTO_FD int fd = storage_lock_dir(path, LOCK_EX | LOCK_NB, err);
		if (fd < 0)
			TRY(mark_used(arena, dir, *name, used, err));
	}
	return 0;
}

/*
 * Finds an unused data directory that is not `skipped`, and returns it locked, or -ENOENT if there
 * is none.  No run can start to use it later, since runs find data directories by their links.
 */
static int lock_unused(struct arena *arena, const char *dir, const string_list *skipped,
		       const char **data_dir, struct error *err)
{
	string_list data_dirs = { 0 }, used = { 0 };

	AUTO_FD int store_fd = open_store(dir, NULL, LOCK_EX, err);
	TRY(store_fd);
	TRY(survey(arena, dir, &data_dirs, &used, err));
	LIST_EACH(name, data_dirs) {
		if (text_listed(&used, *name) || text_listed(skipped, *name))
			continue;
		*data_dir = *name;
		return storage_lock_dir(path_from(arena, dir, *name), LOCK_EX | LOCK_NB, err);
	}
	return -ENOENT;
}

int snapshot_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
		   struct error *err)
{
	string_list tried = { 0 };
	const char *name = NULL;
	struct error failure = { 0 };

	for (;;) {
		AUTO_FD int fd = lock_unused(arena, dir, &tried, &name, err);
		if (fd == -ENOENT)
			break;
		TRY(fd);

		const char *path = path_from(arena, dir, name);

		*LIST_PUSH(arena, &tried) = name;
		if (dry || storage_remove_tree(path, err) == 0)
			*LIST_PUSH(arena, swept) = path;
		else
			failure = *err;
	}
	*err = failure;
	return -err->code;
}

void snapshot_tidy(struct arena *arena, const char *dir)
{
	struct error err;

	if (access(dir, F_OK) == 0 &&
	    snapshot_sweep(arena, dir, false /* dry */, &(string_list){ 0 }, &err) < 0)
		log_write(LOG_WARNING, "%s", err.text);
}

static bool is_left_out(const void *context, const char *name, size_t depth, const struct stat *st)
{
	const struct snapshot_part *part = context;

	LIST_EACH(inode, part->mount_points)
		if (*inode == st->st_ino && S_ISREG(st->st_mode) && !st->st_size)
			return true;
	return depth == 1 && text_equal(part->path, SNAPSHOT_ROOT) &&
	       text_starts(name, SNAPSHOT_OWN_PREFIX);
}

static int copy_part(int data_fd, const struct snapshot_source *source,
		     const struct snapshot_part *part, struct copytree_sizes *sizes,
		     struct error *err)
{
	/*
	 * Copies without owners belong to the caller, so a set-id bit would grant the caller's
	 * identity.  An image's files keep theirs, as in its layers: the data directory is private.
	 */
	struct copytree_options options = {
		.drop_owners = !source->first_id,
		.drop_set_id = !source->image,
		.overlay_marks = source->parent || source->image,
		.attributes = source->image && source->first_id,
		.first_id = source->first_id,
		.one_filesystem = true,
		.top_metadata = true,
		.sizes = sizes,
		.skips = is_left_out,
		.context = part,
	};
	const char *name = part->path + strspn(part->path, "/");

	AUTO_FD int to_fd =
		mkdirat(data_fd, name, 0700) < 0 ? -1 : openat(data_fd, name, O_PATH | O_CLOEXEC);
	if (to_fd < 0)
		return error_sys(err, "make a directory for %s", part->path);
	if (copytree_with(part->fd, to_fd, &options, err) < 0)
		return source->image ? -err->code : error_wrap(err, "%s", part->path);
	return 0;
}

static int pin_image(struct arena *arena, const char *data_dir, int image_fd, struct error *err)
{
	AUTO_FREE char *real = realpath(data_dir, NULL);
	return real ? image_pin(arena, image_fd, real, err) : error_sys(err, "open %s", data_dir);
}

int snapshot_fill(struct arena *arena, const char *path, int data_fd,
		  const struct snapshot_source *source, struct error *err)
{
	const struct snapshot *parent = source->parent;
	char created[CLOCK_STAMP_SIZE];
	struct copytree_sizes sizes = { 0 };
	struct snapshot snapshot = {
		.version = parent || source->image ? LAYERED_FORMAT : WHOLE_FORMAT,
		.created = created,
		.image = source->image,
		.has_image_files = source->has_image_files,
	};

	if (source->image)
		TRY(pin_image(arena, path, source->image_fd, err));
	if (parent) {
		sizes = (struct copytree_sizes){ parent->bytes, parent->largest ?: parent->bytes };
		*LIST_PUSH(arena, &snapshot.parents) = parent->data_dir;
		LIST_EACH(older, parent->parents)
			*LIST_PUSH(arena, &snapshot.parents) = *older;
	}
	LIST_EACH(part, source->parts)
		TRY(copy_part(data_fd, source, part, &sizes, err));
	snapshot.bytes = sizes.total;
	snapshot.largest = sizes.largest;
	clock_stamp(created);

	const char *text = schema_to_text(arena, &snapshot_schema, &snapshot, JSON_PRETTY);
	return file_replace(data_fd, DESCRIPTION, 0600, text, strlen(text), err);
}

int snapshot_reserve(struct arena *arena, const char *dir, const char **path, struct error *err)
{
	AUTO_FD int store_fd = open_store(dir, NULL, LOCK_SH, err);
	TRY(store_fd);
	return storage_make_dir(arena, path_from(arena, dir, DATA_DIR_PREFIX), path, err);
}

int snapshot_name(const char *dir, const char *name, const char *path, int data_fd,
		  struct error *err)
{
	if (syncfs(data_fd) < 0)
		return error_sys(err, "write %s", path);

	AUTO_FD int store_fd = open_store(dir, name, LOCK_SH, err);
	TRY(store_fd);
	if (symlinkat(basename(path), data_fd, "link") < 0 ||
	    renameat(data_fd, "link", store_fd, name) < 0)
		return error_sys(err, "write %s/%s", dir, name);
	return 0;
}

static int save(struct arena *arena, const char *dir, const char *name,
		const struct snapshot_source *source, struct error *err)
{
	const char *path = NULL;

	TRY(snapshot_check(dir, name, err));
	AUTO_FD int data_fd = snapshot_reserve(arena, dir, &path, err);
	TRY(data_fd);
	TRY(snapshot_fill(arena, path, data_fd, source, err));
	return snapshot_name(dir, name, path, data_fd, err);
}

int snapshot_save(struct arena *arena, const char *dir, const char *name,
		  const struct snapshot_source *source, struct error *err)
{
	int result = save(arena, dir, name, source, err);

	snapshot_tidy(arena, dir);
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
		if (read_description(arena, path_from(arena, dir, snapshot.name), &snapshot, err) ==
		    0)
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
	snapshot_tidy(arena, dir);
	return 0;
}
