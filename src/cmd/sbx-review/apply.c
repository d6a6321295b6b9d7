/*
 * Writes the changes to the host.  A new file is written with no name, and gets one only when it is
 * complete.  Each step is announced in the baseline first, so that after an interruption the next
 * apply does not take the step for a change of the host's.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/number.h"
#include "cmd/sbx-review/internal.h"

enum { LOCK_TIMEOUT_MS = 60000 };

/* Keeps the applies of other workspaces out of the host's directory, until this program ends. */
static int lock_tree(const struct review *review, const struct tree *tree, struct error *err)
{
	struct backoff backoff = { 0 };

	for (const struct tree *earlier = review->trees.items; earlier < tree; earlier++)
		if (earlier->top.st_dev == tree->top.st_dev &&
		    earlier->top.st_ino == tree->top.st_ino)
			return 0;
	/* NFS cannot lock a directory.  Each file is still checked just before it is replaced. */
	while (flock(tree->host_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		TRY(caller_check(err));
		if (!backoff_wait(&backoff, LOCK_TIMEOUT_MS))
			return error_set(err, ETIMEDOUT, "another process keeps %s locked",
					 tree->overlay->source);
	}
	return 0;
}

/* Fails if a directory that exists cannot be written, or if the new files do not fit. */
static int check_writable(struct arena *arena, const struct tree *tree, struct error *err)
{
	uint64_t bytes = 0;
	struct statvfs fs;

	LIST_EACH(change, tree->changes) {
		const char *name;

		AUTO_FD int dir_fd = files_open_parent(tree->host_fd, change->path, &name);
		if (dir_fd >= 0 && faccessat(dir_fd, ".", W_OK | X_OK, AT_EACCESS) < 0)
			return files_error(tree, "write", change->path, err);
		int64_t growth = (change->new.size - change->new.holes) -
				 (change->old.size - change->old.holes);
		bytes += (uint64_t)MAX(growth, 0);
	}
	if (fstatvfs(tree->host_fd, &fs) == 0 && fs.f_blocks && bytes > fs.f_bavail * fs.f_frsize)
		return error_set(err, ENOSPC, "%s lacks the room for %s more",
				 tree->overlay->source, number_size_text(arena, bytes));
	return 0;
}

/* Fails for all that is known to go wrong before anything is written. */
static int find_and_check(struct review *review, struct error *err)
{
	size_t conflicts = 0;

	TRY(compare_trees(review, err));
	LIST_EACH(remark, review->remarks)
		conflicts += remark->kind == REMARK_CONFLICT;
	if (conflicts && !review->request.force)
		return error_set(err, ESTALE,
				 "%zu of the changed files %s changed on the host too; read the "
				 "diff, and pass --exclude to keep the host's or --force to "
				 "replace it",
				 conflicts, conflicts == 1 ? "has" : "have");
	LIST_EACH(tree, review->trees) {
		TRY(rights_of_owner(tree, err));
		TRY(check_writable(review->arena, tree, err));
	}
	return 0;
}

/* Returns the permissions of a written file.  As in a patch, only "executable" ever changes. */
static mode_t mode_for(const struct change *change)
{
	mode_t old = change->old.mode & ACCESSPERMS, new = change->new.mode;

	if (!change->old.mode)
		return (new & 0644) | S_IRUSR | (new &S_IXUSR ? new & 0111 : 0);
	if (!((old ^ new) & S_IXUSR))
		return old;
	return new &S_IXUSR ? old | S_IXUSR | (old & 0044) >> 2 : old & 0666;
}

/* The functions below that take no struct error return -1 with errno set on failure. */

static int expect(int dir_fd, const char *name, const struct facts *expected)
{
	struct facts found;

	if (files_describe(dir_fd, name, &found) < 0)
		return -1;
	errno = ESTALE;
	return files_unchanged(expected, &found) ? 0 : -1;
}

static int create_link(int content_fd, int dir_fd)
{
	char target[PATH_MAX + 1] = "";

	return pread(content_fd, target, PATH_MAX, 0) < 0 ? -1 :
							    symlinkat(target, dir_fd, TEMPORARY);
}

static int create_regular(int content_fd, int dir_fd, const struct change *change)
{
	char by_descriptor[32];

	AUTO_FD int fd = openat(dir_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	bool named = fd < 0 && errno == EOPNOTSUPP; /* as on NFS */
	if (named)
		fd = openat(dir_fd, TEMPORARY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || file_copy_sparse(content_fd, fd, change->new.size) < 0 ||
	    expect(content_fd, "", &change->new) < 0 || fchmod(fd, mode_for(change)) < 0)
		return -1;
	if (change->old.mode && fdatasync(fd) < 0) /* a power cut must not lose both versions */
		return -1;

	snprintf(by_descriptor, sizeof by_descriptor, "/proc/self/fd/%d", fd);
	return named ? 0 : linkat(AT_FDCWD, by_descriptor, dir_fd, TEMPORARY, AT_SYMLINK_FOLLOW);
}

/* Creates the new version of a file or a symbolic link as TEMPORARY, and describes it. */
static int create_temporary(const struct tree *tree, const struct change *change, int dir_fd,
			    struct facts *created)
{
	AUTO_FD int content_fd = files_open_content(tree, change, true /* new */);

	if (content_fd < 0 ||
	    (S_ISLNK(change->new.mode) ? create_link(content_fd, dir_fd) :
					 create_regular(content_fd, dir_fd, change)) < 0)
		return -1;
	return files_describe(dir_fd, TEMPORARY, created);
}

/* Makes the one call that changes `name`.  A new file or symbolic link is ready as TEMPORARY. */
static int commit(int dir_fd, const char *name, const struct change *change)
{
	if (expect(dir_fd, name, &change->old) < 0)
		return -1;
	if (!change->new.mode)
		return unlinkat(dir_fd, name, S_ISDIR(change->old.mode) ? AT_REMOVEDIR : 0);
	if (S_ISDIR(change->new.mode))
		return mkdirat(dir_fd, name, (change->new.mode & 0755) | S_IRWXU);
	return renameat(dir_fd, TEMPORARY, dir_fd, name);
}

static int apply_in(const struct baseline *baseline, const struct tree *tree, int dir_fd,
		    const char *name, const struct change *change, struct error *err)
{
	struct facts host = change->new, renamed;

	if (host.mode && !S_ISDIR(host.mode) && create_temporary(tree, change, dir_fd, &host) < 0)
		return files_error(tree, "write", change->path, err);
	TRY(baseline_announce(baseline, tree, change->path, &host, err));
	if (commit(dir_fd, name, change) < 0 || files_describe(dir_fd, name, &renamed) < 0)
		return files_error(tree, "write", change->path, err);

	/* Only the ctime is read again, so an edit just after the rename still counts as one. */
	host.changed = renamed.changed;
	return baseline_update(baseline, tree, change->path, &host, &change->new, err);
}

static int apply_change(const struct baseline *baseline, const struct tree *tree,
			const struct change *change, struct error *err)
{
	const char *name;

	TRY(caller_check(err));
	AUTO_FD int dir_fd = files_open_parent(tree->host_fd, change->path, &name);
	if (dir_fd < 0)
		return files_error(tree, "write", change->path, err);

	int result = apply_in(baseline, tree, dir_fd, name, change, err);
	if (result < 0)
		unlinkat(dir_fd, TEMPORARY, 0);
	return result;
}

static int apply_tree(const struct baseline *baseline, const struct tree *tree, struct error *err)
{
	TRY(rights_of_owner(tree, err));
	LIST_EACH(change, tree->agreed)
		TRY(baseline_update(baseline, tree, change->path, &change->old, &change->new, err));
	LIST_EACH(change, tree->changes)
		TRY(apply_change(baseline, tree, change, err));
	return 0;
}

static int prepare(struct review *review, struct error *err)
{
	int detached = 0;

	TRY(rights_begin(err));
	TRY(find_and_check(review, err));
	LIST_EACH(tree, review->trees) {
		int count = tree->changes.count ? renamed_detach(tree, err) : 0;
		TRY(count);
		detached += count;
	}
	return detached ? find_and_check(review, err) : 0;
}

int apply_run(struct review *review, struct error *err)
{
	LIST_EACH(tree, review->trees)
		TRY(lock_tree(review, tree, err));
	if (prepare(review, err) < 0)
		return error_wrap(err, "nothing was written");

	umask(0);
	LIST_EACH(tree, review->trees)
		if (apply_tree(&review->baseline, tree, err) < 0)
			return error_wrap(err, "only some changes were written");
	return 0;
}
