/*
 * Finds the changes in an overlay, by walking its upper directory beside the host's directory.
 *
 * A name in the upper directory hides the host's, and a whiteout there is a deletion.  A directory
 * in both is merged, so only its upper names can differ.  There are two exceptions, in which all
 * names are compared: an opaque directory shows nothing of the host's, and a redirected one, which
 * the workspace has renamed, shows the host's directory of its old name.
 */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-review/internal.h"

enum {
	MAX_LISTED_BYTES = 512 << 20, /* for the changes, and the names of the open directories */
	/* The bytes that would be read or written, and that cost the workspace no disk space. */
	MAX_UNSTORED_BYTES = 1 << 30,
};

/* What the functions below return, unless they fail: whether the host's file ceases to exist. */
enum { STAYS, GOES };

struct walk {
	struct review *review;
	struct tree *tree;
	size_t listed_bytes;
	int64_t unstored_bytes;
};

/* One path as a directory.  A descriptor is -1 where there is no directory. */
struct level {
	const char *path;
	const char *lower; /* the host's directory that shows through in the workspace, or NULL */
	int host_fd, upper_fd, lower_fd;
	int depth;
	bool protected, deleted;
};

static void close_level(struct level *level)
{
	fd_drop(&level->host_fd);
	fd_drop(&level->upper_fd);
	fd_drop(&level->lower_fd);
}

#define AUTO_LEVEL __attribute__((cleanup(close_level)))

static int leave_out(struct walk *w, enum review_remark reason, const char *path)
{
	w->listed_bytes += sizeof(struct remark) + strlen(path);
	caller_remark(w->review, w->tree, reason, path);
	return STAYS;
}

/* Handles errno after a call on one of the host's files. */
static int host_failure(struct walk *w, const char *path, struct error *err)
{
	if (errno == EACCES || errno == EXDEV)
		return leave_out(w, errno == EXDEV ? REMARK_MOUNT : REMARK_UNREADABLE, path);
	return files_error(w->tree, "read", path, err);
}

static void push(struct walk *w, change_list *list, struct change change)
{
	struct arena *arena = w->review->arena;

	w->listed_bytes += 2 * (sizeof change + strlen(change.path));
	change.path = arena_printf(arena, "%s", change.path);
	change.lower = arena_strdup(arena, change.lower);
	*LIST_PUSH(arena, list) = change;
}

/* Adds a change, as a removal and a creation if the type of the file changes. */
static void add_change(struct walk *w, const struct change *change)
{
	struct change removal = { change->path, NULL, change->old, .conflict = change->conflict };
	struct change rest = *change;

	if (change->old.mode && change->new.mode &&
	    (change->old.mode ^ change->new.mode) & S_IFMT) {
		push(w, &w->tree->changes, removal);
		rest.old = (struct facts){ 0 };
		rest.conflict = false;
	}
	push(w, &w->tree->changes, rest);
}

/* Returns whether the two contents, which have the same size, are equal, or -1 with errno set. */
static int same_bytes(int old_fd, int new_fd, int64_t size)
{
	static char old[1 << 16], new[sizeof old];

	for (off_t at = 0; at < size;) {
		ssize_t length = pread(old_fd, old, sizeof old, at);
		ssize_t new_length = length < 0 ? -1 : pread(new_fd, new, (size_t)length, at);

		if (new_length < 0)
			return -1;
		if (!length || new_length != length || memcmp(old, new, (size_t)length) != 0)
			return false;
		at += length;
	}
	return true;
}

static bool has_content(const struct facts *facts)
{
	return S_ISREG(facts->mode) || S_ISLNK(facts->mode);
}

/* Returns whether git would see no change, or -1 with errno set if a side cannot be read. */
static int is_same(const struct tree *tree, const struct change *change)
{
	const struct facts *old = &change->old, *new = &change->new;
	AUTO_FD int old_fd = -1, new_fd = -1;

	if ((has_content(old) && (old_fd = files_open_content(tree, change, false)) < 0) ||
	    (has_content(new) && (new_fd = files_open_content(tree, change, true)) < 0))
		return -1;
	if ((old->mode ^ new->mode) & (S_IFMT | S_IXUSR) || old->size != new->size)
		return false;
	return same_bytes(old_fd, new_fd, old->size);
}

/* Counts the holes of both sides, and a hard link's share of the copies that it would make. */
static bool is_too_sparse(struct walk *w, const struct change *change)
{
	const struct facts *new = &change->new;
	int64_t data = new->size - new->holes, left = MAX_UNSTORED_BYTES - w->unstored_bytes;
	int64_t bytes = new->holes + (new->links && !change->lower ? data - data / new->links : 0);

	if (bytes > left || change->old.holes > left - bytes)
		return true;
	w->unstored_bytes += bytes + change->old.holes;
	return false;
}

static bool is_special(const struct facts *facts)
{
	return facts->mode && !has_content(facts) && !S_ISDIR(facts->mode);
}

/*
 * Sets `conflict` and `as_recorded`, and returns whether the workspace has made the difference.  A
 * whiteout with no record deletes a file that the host has made since the start.
 */
static bool is_workspace_change(const struct walk *w, struct change *change)
{
	struct history history = baseline_history(&w->review->baseline, w->tree, change);

	change->conflict = history.host_changed;
	change->as_recorded = !history.host_changed && !history.workspace_changed;
	return !history.host_changed || history.workspace_changed ||
	       (change->new.whiteout && !history.recorded);
}

/* Compares a path that is no directory in the workspace.  The host's, if one, will be empty. */
static int compare_file(struct walk *w, struct change *change, bool protected, struct error *err)
{
	if (!is_workspace_change(w, change))
		return change->old.mode ? STAYS : GOES;
	if (is_special(&change->old) || is_special(&change->new))
		return leave_out(w, REMARK_SPECIAL, change->path);
	if (is_too_sparse(w, change))
		return leave_out(w, REMARK_TOO_SPARSE, change->path);

	int same = is_same(w->tree, change);
	if (same < 0)
		return host_failure(w, change->path, err);
	if (!same && protected)
		return leave_out(w, REMARK_PROTECTED, change->path);
	if (!same)
		add_change(w, change);
	else if (!change->as_recorded)
		push(w, &w->tree->agreed, *change);
	return change->new.mode ? STAYS : GOES;
}

/* Opens level->upper_fd, and corrects level->lower by its marks.  Needs capabilities. */
static int open_upper(struct arena *arena, const struct tree *tree, const struct level *parent,
		      const char *name, struct level *level)
{
	static char opaque[8], redirect[PATH_MAX];

	level->upper_fd = files_open(parent->upper_fd, name, O_RDONLY | O_DIRECTORY);
	if (level->upper_fd < 0 ||
	    files_read_mark(tree, level->upper_fd, "opaque", opaque, sizeof opaque) < 0 ||
	    files_read_mark(tree, level->upper_fd, "redirect", redirect, sizeof redirect) < 0)
		return -1;

	if (text_equal(opaque, "y"))
		level->lower = NULL;
	else if (*redirect == '/')
		level->lower = arena_printf(arena, "%s", redirect + 1);
	else if (*redirect && parent->lower)
		level->lower = files_join(arena, parent->lower, redirect);
	return 0;
}

/* Opens the three directories of a path.  Returns -1 with errno set on failure. */
static int open_level(struct arena *arena, const struct tree *tree, const struct level *parent,
		      const char *name, const struct change *change, struct level *level)
{
	if (S_ISDIR(change->old.mode) &&
	    (level->host_fd = files_open(parent->host_fd, name, O_RDONLY | O_DIRECTORY)) < 0)
		return -1;
	if (!S_ISDIR(change->new.mode))
		return 0;

	level->lower = parent->lower ? files_join(arena, parent->lower, name) : NULL;
	rights_raise(true);
	int result = change->lower ? 0 : open_upper(arena, tree, parent, name, level);
	rights_raise(false);
	if (result < 0 || !level->lower)
		return result;

	level->lower_fd = files_open(tree->host_fd, level->lower, O_RDONLY | O_DIRECTORY);
	if (level->lower_fd >= 0)
		return 0;
	level->lower = NULL;
	return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
}

static bool holds_mount_point(const struct tree *tree, const char *path)
{
	LIST_EACH(point, tree->overlay->mount_points)
		if (path_within(*point, path))
			return true;
	return false;
}

static int compare_entries(struct walk *w, struct level *level, struct error *err);

/* Compares a directory that only the workspace has.  The host may have another file there. */
static int compare_new_directory(struct walk *w, struct level *level, struct change *change,
				 struct error *err)
{
	change_list *changes = &w->tree->changes;
	size_t before = changes->count;
	/* A directory that the host has removed, or that the runtime has made, is no change. */
	bool wanted = is_workspace_change(w, change) && !holds_mount_point(w->tree, change->path);

	if (is_special(&change->old))
		return leave_out(w, REMARK_SPECIAL, change->path);
	change->conflict &= change->old.mode != 0;
	add_change(w, change);

	size_t own = changes->count;
	TRY(compare_entries(w, level, err));
	if (changes->count == own && (!wanted || level->protected))
		changes->count = before;
	return level->protected && change->old.mode ? leave_out(w, REMARK_PROTECTED, change->path) :
						      STAYS;
}

/* Compares a path that is a directory on at least one side. */
static int compare_directory(struct walk *w, struct arena *arena, const struct level *parent,
			     const char *name, struct change *change, bool protected,
			     struct error *err)
{
	AUTO_LEVEL struct level level = {
		.path = change->path,
		.host_fd = -1,
		.upper_fd = -1,
		.lower_fd = -1,
		.depth = parent->depth + 1,
		.protected = protected,
		.deleted = !S_ISDIR(change->new.mode),
	};

	if (level.deleted && !is_workspace_change(w, change))
		return STAYS;
	if (level.depth > MAX_DEPTH)
		return leave_out(w, REMARK_TOO_DEEP, change->path);
	if (protected && text_equal(name, "objects")) /* one remark, and not thousands */
		return leave_out(w, REMARK_PROTECTED, change->path);
	if (open_level(arena, w->tree, parent, name, change, &level) < 0)
		return host_failure(w, change->path, err);
	if (level.host_fd < 0)
		return compare_new_directory(w, &level, change, err);

	int contents = compare_entries(w, &level, err);
	if (contents < 0 || !level.deleted)
		return contents < 0 ? contents : STAYS;
	if (level.protected)
		return leave_out(w, REMARK_PROTECTED, change->path);
	if (contents == GOES)
		return compare_file(w, change, false /* protected */, err);
	if (change->new.mode) /* the workspace's file cannot take the directory's place */
		caller_remark(w->review, w->tree, REMARK_CONFLICT, change->path);
	return leave_out(w, REMARK_NOT_EMPTY, change->path);
}

static bool is_excluded(const struct walk *w, struct arena *arena, const char *path,
			const char *name)
{
	LIST_EACH(typed, w->review->request.excluded) {
		const char *pattern = path_clean(arena, *typed) + 1, *slash = strchr(*typed, '/');
		bool whole = slash && (slash == *typed || slash[1]);

		if (fnmatch(pattern, whole ? caller_path(arena, w->tree, path) : name,
			    FNM_PATHNAME) == 0)
			return true;
	}
	return text_listed(&w->tree->overlay->mount_points, path);
}

static int compare_entry(struct walk *w, const struct level *parent, const char *name,
			 struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct change change = { files_join(&arena, parent->path, name) };

	TRY(caller_check(err));
	if (w->listed_bytes > MAX_LISTED_BYTES)
		return error_set(err, E2BIG,
				 "too many files have changed; leave some out with "
				 "--exclude");
	if (text_equal(name, TEMPORARY))
		return GOES;
	if (is_excluded(w, &arena, change.path, name))
		return STAYS;
	if (strlen(change.path) >= PATH_MAX)
		return leave_out(w, REMARK_TOO_DEEP, change.path);

	rights_raise(true);
	int result = files_describe(parent->upper_fd, name, &change.new);
	rights_raise(false);
	if (result < 0)
		return files_error(w->tree, "examine", change.path, err);
	if (!change.new.mode && !change.new.whiteout && parent->lower) {
		change.lower = files_join(&arena, parent->lower, name);
		result = files_describe(parent->lower_fd, name, &change.new);
	}
	if (result < 0 || files_describe(parent->host_fd, name, &change.old) < 0)
		return host_failure(w, change.path, err);
	if (change.old.mount_point || change.new.mount_point)
		return leave_out(w, REMARK_MOUNT, change.path);

	bool protected = !w->review->request.include_protected &&
			 (parent->protected || protect_covers(w->tree, &change));
	if (S_ISDIR(change.old.mode) || S_ISDIR(change.new.mode))
		return compare_directory(w, &arena, parent, name, &change, protected, err);
	return compare_file(w, &change, protected, err);
}

static int by_name(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Lists the names that may differ, sorted, and some twice.  A failure is -1 and errno. */
static int list_level(struct arena *arena, const struct level *level, string_list *names)
{
	rights_raise(true);
	int result = files_list(arena, level->upper_fd, names);
	rights_raise(false);

	if (result < 0 || (!text_equal(level->lower, level->path) &&
			   (files_list(arena, level->lower_fd, names) < 0 ||
			    files_list(arena, level->host_fd, names) < 0)))
		return -1;
	if (names->count)
		qsort(names->items, names->count, sizeof *names->items, by_name);
	return 0;
}

static void find_protected(struct walk *w, struct level *level)
{
	const int fds[] = { level->host_fd, level->upper_fd, level->lower_fd };
	struct facts git;

	if (w->review->request.include_protected || level->protected)
		return;
	rights_raise(true);
	level->protected = protect_is_git_directory(fds, COUNT_OF(fds));
	rights_raise(false);
	if (files_describe(level->host_fd, ".git", &git) == 0 && git.mode)
		protect_repository(w->review->arena, w->tree, level->path);
}

/* Compares what is in a directory.  Returns GOES if the host's directory becomes empty. */
static int compare_entries(struct walk *w, struct level *level, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	string_list names = { 0 };
	size_t bytes = 0;
	int all = GOES;

	if (list_level(&arena, level, &names) < 0)
		return host_failure(w, level->path, err);
	find_protected(w, level);
	/* An apply that was killed may have left its temporary file. */
	if (w->review->request.action == REVIEW_APPLY && level->host_fd >= 0)
		unlinkat(level->host_fd, TEMPORARY, 0);
	LIST_EACH(name, names)
		bytes += strlen(*name) + 4 * sizeof *name;

	w->listed_bytes += bytes;
	LIST_EACH(name, names) {
		if (name > names.items && text_equal(name[-1], *name))
			continue;
		int one = compare_entry(w, level, *name, err);
		TRY(one);
		all = one == STAYS ? STAYS : all;
	}
	w->listed_bytes -= bytes;
	return all;
}

int compare_trees(struct review *review, struct error *err)
{
	struct walk w = { review };

	review->remarks.count = 0;
	LIST_EACH(tree, review->trees) {
		struct level top = { "", "", tree->host_fd, tree->upper_fd, tree->host_fd };

		w.tree = tree;
		tree->changes.count = tree->agreed.count = 0;
		TRY(rights_of_owner(tree, err));
		protect_enclosing(review->arena, tree);
		TRY(compare_entries(&w, &top, err));
		LIST_EACH(change, tree->changes)
			if (change->conflict)
				caller_remark(review, tree, REMARK_CONFLICT, change->path);
	}
	return 0;
}
