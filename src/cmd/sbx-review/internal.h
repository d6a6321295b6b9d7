/*
 * sbx-review finds what a workspace has changed in its overlays, and shows or applies that.
 * protocol/review.h says how it is called, and docs/review.md has the rules.
 *
 * Each path has three versions: the host's, the workspace's, and the baseline, which describes the
 * host's as it was at the workspace's start or at the last apply.  The workspace is frozen, but its
 * files are hostile, and the host's may change at any moment.  So no symbolic link is followed and
 * no mount is entered, on either side.
 */
#pragma once

#include <sys/stat.h>

#include "protocol/review.h"

/* A new file's name on the host until it is renamed.  An apply removes those that a kill left. */
#define TEMPORARY ".sbx-apply~"

enum { MAX_DEPTH = 256 }; /* directories below an overlay's top */

/* What is known of a file without reading it.  All is 0 if there is no file. */
struct facts {
	mode_t mode;
	uint32_t links;
	uint64_t inode;
	int64_t size, holes;        /* in bytes; `holes` is the part that takes no space */
	uint64_t modified, changed; /* mtime and ctime, in nanoseconds */
	bool whiteout, mount_point;
};

/* One step that makes the host's tree more like the workspace's.  A directory is never replaced. */
struct change {
	const char *path;  /* relative to the overlay's top */
	const char *lower; /* the host's file that has the new content, or NULL for the upper one */
	struct facts old, new;
	bool conflict;    /* `old` is not the baseline's version */
	bool as_recorded; /* both sides are the baseline's versions */
};

typedef LIST(struct change) change_list;

/* One overlay, and what has been found in it. */
struct tree {
	const struct review_overlay *overlay;
	int host_fd, upper_fd, mount_fd;
	struct stat top;       /* the host's directory */
	string_list protected; /* from protect_repository(): absolute paths on the host */
	change_list changes;   /* in an order in which they can be applied */
	change_list agreed;    /* paths where both sides are alike, but unlike the baseline */
};

struct baseline {
	int fd;
	LIST(struct baseline_record) records;
	uint32_t *order; /* indexes of `records`, sorted by key and then by age */
};

struct remark {
	enum review_remark kind;
	const char *path;
};

struct review {
	struct arena *arena;
	struct review_request request;
	LIST(struct tree) trees;
	struct baseline baseline;
	LIST(struct remark) remarks;
};

/* caller.c */

/* Receives the next descriptor from the workspace, and returns it. */
int caller_receive_fd(struct error *err);

/* Fails with ECANCELED if the workspace has closed the socket. */
int caller_check(struct error *err);

/* Returns a path of the tree as a patch or a message shows it. */
const char *caller_path(struct arena *arena, const struct tree *tree, const char *path);

/* Adds a remark about a path to review->remarks. */
void caller_remark(struct review *review, const struct tree *tree, enum review_remark kind,
		   const char *path);

/* Sends review->remarks to the workspace. */
int caller_send_remarks(const struct review *review, struct error *err);

/* rights.c */

/* Prepares for the other two functions.  Without root, it enters a user namespace. */
int rights_begin(struct error *err);

/* Takes the filesystem ids of the owner of the host's directory, with no effective capability. */
int rights_of_owner(const struct tree *tree, struct error *err);

/* Raises or lowers the capabilities, which only the workspace's files need.  Preserves errno. */
void rights_raise(bool raised);

/* files.c.  The functions that take no struct error return -1 with errno set on failure. */

/* Returns `dir`/`name`, or `name` if `dir` is "", which stands for an overlay's top. */
const char *files_join(struct arena *arena, const char *dir, const char *name);

/* Opens a path below dir_fd, through no symbolic link and no mount point.  "" is dir_fd itself. */
int files_open(int dir_fd, const char *path, int flags);

/* Opens the directory that holds `path` with O_PATH, and points *name at the last component. */
int files_open_parent(int top_fd, const char *path, const char **name);

/* Describes `name` in dir_fd, or dir_fd itself for "".  A negative dir_fd has no files. */
int files_describe(int dir_fd, const char *name, struct facts *facts);

/* Returns whether a file is as it was.  Of a directory, only the type is compared. */
bool files_unchanged(const struct facts *before, const struct facts *now);

/* Appends the names in a directory to `names`.  Fails with E2BIG if there are too many. */
int files_list(struct arena *arena, int dir_fd, string_list *names);

/* Reads one of overlayfs's attributes of an upper directory.  Returns its length, or 0 for none. */
ssize_t files_read_mark(const struct tree *tree, int dir_fd, const char *name, char *value,
			size_t size);

/*
 * Opens the old or the new content of a change for reading.  That of a symbolic link is its target,
 * in a memfd.  Fails with ESTALE if the file is not the one that the change describes.
 */
int files_open_content(const struct tree *tree, const struct change *change, bool new);

/* Starts an error from errno, about a path of the tree. */
int files_error(const struct tree *tree, const char *verb, const char *path, struct error *err);

/* baseline.c */

/* How the two versions of a path compare with the baseline. */
struct history {
	bool recorded; /* the baseline has the path, even if as a deleted one */
	bool host_changed;
	bool workspace_changed; /* by type, size, mode and mtime, which a workload can fake */
};

/* Appends the state of all the host's files in a tree to the baseline's file. */
int baseline_record_tree(struct baseline *baseline, const struct tree *tree, struct error *err);

/* Reads the baseline's file, for baseline_history(). */
int baseline_load(struct arena *arena, struct baseline *baseline, struct error *err);

/* Compares both sides of a change with the baseline as it was loaded. */
struct history baseline_history(const struct baseline *baseline, const struct tree *tree,
				const struct change *change);

/* Fails unless tree->host_fd is the directory that was recorded. */
int baseline_check_top(const struct baseline *baseline, const struct tree *tree, struct error *err);

/* Records that the host's file is about to become `host`, in case the apply is interrupted. */
int baseline_announce(const struct baseline *baseline, const struct tree *tree, const char *path,
		      const struct facts *host, struct error *err);

/* Records that the host's file is `host`, and has the content of the workspace's `inside`. */
int baseline_update(const struct baseline *baseline, const struct tree *tree, const char *path,
		    const struct facts *host, const struct facts *inside, struct error *err);

/* protect.c */

/* Adds what git runs for a repository in the host's directory `path` to tree->protected. */
void protect_repository(struct arena *arena, struct tree *tree, const char *path);

/* Does the same for each directory above the tree. */
void protect_enclosing(struct arena *arena, struct tree *tree);

/* Returns whether the directories in `fds`, merged, are a git directory.  Some may be negative. */
bool protect_is_git_directory(const int *fds, size_t count);

/* Returns whether a change is protected by its last component, or by tree->protected. */
bool protect_covers(const struct tree *tree, const struct change *change);

/* compare.c */

/* Fills in each tree's `changes` and `agreed`, and review->remarks, replacing what they held. */
int compare_trees(struct review *review, struct error *err);

/* renamed.c */

/*
 * Makes each directory that the workspace has renamed independent of the host's files.  Returns how
 * many there were.
 */
int renamed_detach(const struct tree *tree, struct error *err);

/* diff.c */

/* Writes the patch to patch_fd.  Call it before rights_begin(), which it calls itself. */
int diff_run(struct review *review, int patch_fd, struct error *err);

/* apply.c */

/* Writes the changes to the host's directories, or none of them if there is a conflict. */
int apply_run(struct review *review, struct error *err);
