#include "state/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum { CLAIM_TIMEOUT_MS = 10000, CLAIM_TRIES = 8 };

int store_check_id(const char *id, struct error *err)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.";

	if (*id && !id[strspn(id, allowed)] && strlen(id) <= STORE_MAX_ID && !text_equal(id, ".") &&
	    !text_equal(id, ".."))
		return 0;
	return error_set(err, EINVAL,
			 "invalid container id \"%.64s\"; use 1 to %d letters, digits and _ + - .",
			 id, STORE_MAX_ID);
}

int store_open(int root_fd, const char *id, struct error *err)
{
	TRY(store_check_id(id, err));

	int fd = openat(root_fd, id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return error_set(err, ENOENT, "container \"%s\" does not exist", id);
	return fd < 0 ? error_sys(err, "open the state of \"%s\"", id) : fd;
}

static int try_claim(int root_fd, const char *id, struct error *err)
{
	if (mkdirat(root_fd, id, 0700) < 0)
		return errno == EEXIST ?
			       error_set(err, EEXIST, "container \"%s\" already exists", id) :
			       error_sys(err, "make the state of \"%s\"", id);

	AUTO_FD int fd = store_open(root_fd, id, err);
	int result = fd < 0 ? fd : store_lock(fd, CLAIM_TIMEOUT_MS, err);

	/* Between mkdirat() and the lock, other commands may have deleted and recreated the id. */
	if (result == 0 && faccessat(fd, STORE_RECORD, F_OK, 0) == 0)
		return error_set(err, EEXIST, "container \"%s\" already exists", id);
	if (result == 0 && errno != ENOENT) /* from faccessat() */
		result = error_sys(err, "open the state of \"%s\"", id);

	/*
	 * Take the lock that store_creator_is_alive() tests.  An OFD lock is independent of
	 * flock(), so it outlasts store_unlock().
	 */
	if (result == 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK }) < 0)
		result = error_sys(err, "lock the container's state");
	/* After these two errors, the name may be another command's directory. */
	if (result < 0 && result != -ENOENT && result != -ETIMEDOUT)
		unlinkat(root_fd, id, AT_REMOVEDIR);
	return result < 0 ? result : fd_take(&fd);
}

int store_claim(int root_fd, const char *id, struct error *err)
{
	int fd = -ENOENT;

	/*
	 * Until it is locked, the new directory looks like one left by a crash, and another command
	 * may remove it.  Try again if so.
	 */
	TRY(store_check_id(id, err));
	for (int i = 0; fd == -ENOENT && i < CLAIM_TRIES; i++)
		fd = try_claim(root_fd, id, err);
	return fd;
}

bool store_creator_is_alive(int dir_fd)
{
	struct flock lock = { .l_type = F_WRLCK };
	return fcntl(dir_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

int store_lock(int dir_fd, int timeout_ms, struct error *err)
{
	struct backoff backoff = { 0 };

	while (flock(dir_fd, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK)
			return error_sys(err, "lock the container's state");
		if (store_is_removed(dir_fd))
			break; /* do not wait: the lock's holder may be running poststop hooks */
		if (!backoff_wait(&backoff, timeout_ms))
			return error_set(err, ETIMEDOUT,
					 "another command is still working on the container; try "
					 "again, or end it with delete --force");
	}
	if (store_is_removed(dir_fd))
		return error_set(err, ENOENT, "container does not exist any more");
	return 0;
}

void store_unlock(int dir_fd)
{
	flock(dir_fd, LOCK_UN);
}

bool store_is_locked(int dir_fd)
{
	if (flock(dir_fd, LOCK_SH | LOCK_NB) < 0)
		return true;
	store_unlock(dir_fd);
	return false;
}

bool store_is_removed(int dir_fd)
{
	struct stat st;
	return fstat(dir_fd, &st) == 0 && st.st_nlink == 0;
}

/* Removes a file, or a directory with its contents.  Returns 0, or -1 with errno set. */
static int remove_entry(int dir_fd, const char *name)
{
	if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return -1;

	AUTO_DIR DIR *dir = file_open_dir(dir_fd, name);
	for (const struct dirent *entry; dir && (entry = file_next_entry(dir));)
		remove_entry(dirfd(dir), entry->d_name);
	return unlinkat(dir_fd, name, AT_REMOVEDIR);
}

int store_remove(int root_fd, const char *id, int dir_fd, struct error *err)
{
	if (store_is_removed(dir_fd))
		return 0; /* the name may be another container's by now */

	AUTO_DIR DIR *dir = file_open_dir(dir_fd, ".");
	if (!dir)
		return error_sys(err, "remove the state of \"%s\"", id);
	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		if (!text_equal(entry->d_name, STORE_RECORD) &&
		    remove_entry(dir_fd, entry->d_name) < 0)
			return error_sys(err, "remove %s of \"%s\"", entry->d_name, id);
	if ((unlinkat(dir_fd, STORE_RECORD, 0) < 0 && errno != ENOENT) ||
	    (unlinkat(root_fd, id, AT_REMOVEDIR) < 0 && errno != ENOENT))
		return error_sys(err, "remove the state of \"%s\"", id);
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

int store_list(struct arena *arena, int root_fd, string_list *ids, struct error *err)
{
	AUTO_DIR DIR *dir = file_open_dir(root_fd, ".");
	if (!dir)
		return error_sys(err, "list the state directory");

	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN)
			*LIST_PUSH(arena, ids) = arena_printf(arena, "%s", entry->d_name);
	if (ids->count)
		qsort(ids->items, ids->count, sizeof(char *), compare_ids);
	return 0;
}
