/* The calls that look at or change the tree of files, and not a file's content. */
#include <fts.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cmd/sbx-files/internal.h"

enum { NEW_DIRECTORY_MODE = 0755 };

static void close_walk(FTS **walk)
{
	if (*walk)
		fts_close(*walk);
}

#define AUTO_WALK __attribute__((cleanup(close_walk)))

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

int tree_make_parents(struct arena *arena, const char *path, struct error *err)
{
	char *copy = arena_printf(arena, "%s", path);

	for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(copy, NEW_DIRECTORY_MODE) < 0 && errno != EEXIST)
			return error_sys(err, "%s: create %s", path, copy);
	}
	return 0;
}

int tree_stat(const struct task *task, struct error *err)
{
	return answer_with_entry(task->path, err);
}

/* Sends one file that the walk has found below its start. */
static int list_one(const FTSENT *found, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (found->fts_info == FTS_DP || found->fts_errno == ENOENT)
		return 0;
	if (found->fts_info != FTS_DNR && found->fts_info != FTS_NS && found->fts_info != FTS_ERR)
		return answer_entry(MESSAGE_NOTICE, found->fts_path, found->fts_accpath,
				    found->fts_statp, err);
	return answer_send(MESSAGE_NOTICE,
			   arena_printf(&arena, "{\"event\":\"unreadable\",\"path\":%s}",
					answer_quote(&arena, found->fts_path)),
			   err);
}

int tree_list(const struct task *task, struct error *err)
{
	int64_t depth = task->number == NO_NUMBER ? 1 : task->number;
	AUTO_WALK FTS *walk = fts_open((char *[]){ (char *)task->path, NULL },
				       FTS_PHYSICAL | FTS_COMFOLLOW, by_name);

	for (FTSENT *found; walk && (errno = 0, found = fts_read(walk));) {
		if (found->fts_level == depth && found->fts_info == FTS_D)
			fts_set(walk, found, FTS_SKIP);
		if (found->fts_level != FTS_ROOTLEVEL) {
			TRY(list_one(found, err));
		} else if (found->fts_info != FTS_D && found->fts_info != FTS_DP) {
			errno = found->fts_errno ?: ENOTDIR;
			break;
		}
	}
	return errno ? error_sys(err, "%s", task->path) : answer_send(MESSAGE_REPLY, "{}", err);
}

int tree_make_directory(const struct task *task, struct error *err)
{
	TRY(tree_make_parents(task->arena, task->path, err));
	if (mkdir(task->path, NEW_DIRECTORY_MODE) < 0 ||
	    (task->number != NO_NUMBER && chmod(task->path, (mode_t)task->number) < 0))
		return error_sys(err, "%s", task->path);
	return answer_with_entry(task->path, err);
}

int tree_make_link(const struct task *task, struct error *err)
{
	TRY(tree_make_parents(task->arena, task->path, err));
	if (symlink(task->target, task->path) < 0)
		return error_sys(err, "%s", task->path);
	return answer_with_entry(task->path, err);
}

int tree_move(const struct task *task, struct error *err)
{
	struct stat st;

	if (lstat(task->path, &st) < 0)
		return error_sys(err, "%s", task->path);
	TRY(tree_make_parents(task->arena, task->target, err));
	if (rename(task->path, task->target) == 0)
		return answer_with_entry(task->target, err);
	error_sys(err, "move %s to %s", task->path, task->target);
	return err->code == EXDEV ? error_add(err, "run mv, which copies") : -err->code;
}

int tree_remove(const struct task *task, struct error *err)
{
	AUTO_WALK FTS *walk = fts_open((char *[]){ (char *)task->path, NULL }, FTS_PHYSICAL, NULL);

	for (const FTSENT *found; walk && (errno = 0, found = fts_read(walk));)
		if (found->fts_info != FTS_D && remove(found->fts_accpath) < 0 && errno != ENOENT)
			return error_sys(err, "remove %s", found->fts_path);
	return errno ? error_sys(err, "remove %s", task->path) :
		       answer_send(MESSAGE_REPLY, "{}", err);
}
