#include "kernel/inroot.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "base/cleanup.h"

/* MAX_LINKS is the kernel's own limit for one lookup.  MAX_DEPTH bounds the recursion. */
enum { RESOLVE_TRIES = 128, MAX_LINKS = 40, MAX_DEPTH = 256 };

struct make_context {
	struct arena arena;
	int root_fd;
	int links; /* dangling symbolic links followed so far */
	int depth; /* missing paths met so far */
};

int open_resolved(int dir_fd, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve };
	long fd = -1;

	/* EAGAIN: some rename or mount on the host raced with a ".." step. */
	for (int i = 0; i < RESOLVE_TRIES; i++) {
		fd = syscall(SYS_openat2, dir_fd, path, &how, sizeof how);
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return (int)fd;
}

int inroot_open(int root_fd, const char *path, int flags, struct error *err)
{
	int fd = open_resolved(root_fd, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
	return fd < 0 ? error_sys(err, "open \"%s\" in the container", path) : fd;
}

static const char *parent_of(struct arena *arena, const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');

	*name = slash ? slash + 1 : path;
	return slash && slash != path ? arena_copy_text(arena, path, (size_t)(slash - path)) : "/";
}

static int open_or_make(struct make_context *m, const char *path, mode_t mode, struct error *err);

static int make_missing(struct make_context *m, const char *path, mode_t mode, struct error *err)
{
	const char *name, *parent = parent_of(&m->arena, path, &name);

	/* After a trailing slash, the parent is the thing to make. */
	AUTO_FD int parent_fd = open_or_make(m, parent, *name ? S_IFDIR | 0755 : mode, err);
	TRY(parent_fd);
	if (!*name)
		return 0;

	/* Neither call follows a symbolic link, and `name` is one component. */
	int made = S_ISDIR(mode) ? mkdirat(parent_fd, name, mode & ALLPERMS) :
				   mknodat(parent_fd, name, mode, 0);
	if (made == 0)
		return 0;
	if (errno != EEXIST)
		return error_sys(err, "make \"%s\" in the container", path);

	/* The name exists but did not open, so it is a dangling symbolic link: make its target. */
	char *target = arena_alloc(&m->arena, 1, PATH_MAX + 1);
	if (readlinkat(parent_fd, name, target, PATH_MAX) < 0)
		return 0; /* not a symbolic link: another process has just created it */
	if (++m->links > MAX_LINKS)
		return error_set(err, ELOOP, "make \"%s\" in the container: too many links", path);
	if (target[0] != '/')
		target = arena_printf(&m->arena, "%s/%s", parent, target);
	AUTO_FD int target_fd = open_or_make(m, target, mode, err);
	return target_fd < 0 ? target_fd : 0;
}

static int open_or_make(struct make_context *m, const char *path, mode_t mode, struct error *err)
{
	int fd = inroot_open(m->root_fd, path, O_PATH, err);
	if (fd != -ENOENT)
		return fd;
	if (++m->depth > MAX_DEPTH)
		return error_set(err, ENAMETOOLONG, "a path needs more than %d new directories",
				 MAX_DEPTH);
	TRY(make_missing(m, path, mode, err));
	return inroot_open(m->root_fd, path, O_PATH, err);
}

int inroot_make(int root_fd, const char *path, mode_t mode, struct error *err)
{
	struct make_context m = { .root_fd = root_fd };
	int fd = open_or_make(&m, path, mode, err);

	arena_free(&m.arena);
	return fd;
}

int inroot_make_parent(int root_fd, const char *path, const char **name, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	return inroot_make(root_fd, parent_of(&arena, path, name), S_IFDIR | 0755, err);
}
