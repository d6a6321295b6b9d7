/*
 * The walk keeps only the current source and destination directories open.  It reads all names of
 * a directory on entering it, and returns to the parent through "..", checking that this is still
 * the directory that it came from.  No path longer than one name is ever passed to the kernel.
 *
 * The first copy of a file with several hard links is also linked into a temporary directory,
 * under the source's device and inode number.  Later names are linked from there, which takes one
 * system call however deep the first copy lies.
 */
#include "kernel/copytree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

enum { DIR_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, MAX_PATH_SHOWN = 300 };

/* A source directory that the walk is inside. */
struct level {
	const char *name;
	struct stat st;
	size_t first_pending; /* where its entries start in `pending` */
};

struct walk {
	struct arena *arena;
	const struct copytree_options *options;
	int from_top_fd, to_top_fd; /* the caller's */
	int from_fd, to_fd;         /* the current directories */
	LIST(struct level) levels;  /* from the top to the current directory */
	string_list pending;        /* a stack of the names still to copy, at every level */
	const char *name;           /* the entry being copied, for an error message */
	int links_fd;               /* the temporary directory of hard links, or -1 until needed */
	char links_name[32];
};

/*
 * The static functions that take no struct error return -1 with errno set on failure.  ESTALE
 * means that the source changed during the copy.
 */

static int check_same_file(int fd, const struct stat *expected)
{
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	if (st.st_dev == expected->st_dev && st.st_ino == expected->st_ino &&
	    (st.st_mode & S_IFMT) == (expected->st_mode & S_IFMT))
		return 0;
	errno = ESTALE;
	return -1;
}

static int copy_regular(const struct walk *w, const struct stat *st)
{
	/* O_NONBLOCK and O_NOCTTY, because the name may be a FIFO's or a terminal's by now. */
	AUTO_FD int in = openat(w->from_fd, w->name,
				O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (check_same_file(in, st) < 0)
		return -1;
	AUTO_FD int out = openat(w->to_fd, w->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct stat copy;
	if (out < 0 || file_copy_sparse(in, out, st->st_size) < 0 || fstat(out, &copy) < 0)
		return -1;

	struct copytree_sizes *sizes = w->options->sizes;
	if (sizes) {
		sizes->total += (uint64_t)copy.st_blocks * S_BLKSIZE;
		sizes->largest = MAX(sizes->largest, (uint64_t)copy.st_blocks * S_BLKSIZE);
	}
	return 0;
}

static int copy_symlink(const struct walk *w)
{
	char target[PATH_MAX + 1] = "";

	if (readlinkat(w->from_fd, w->name, target, PATH_MAX) < 0)
		return -1;
	return symlinkat(target, w->to_fd, w->name);
}

static bool keeps_attribute(const struct copytree_options *options, const char *name)
{
	if (text_starts(name, "user.overlay.") || text_starts(name, "trusted.overlay."))
		return (options->overlay_marks &&
			text_has_word("opaque redirect", strrchr(name, '.') + 1)) ||
		       (options->overlay_origins && text_equal(strrchr(name, '.'), ".origin"));
	return options->attributes &&
	       (text_starts(name, "user.") || text_equal(name, "security.capability"));
}

/*
 * Converts file capabilities of revision 3, which hold only in the user namespace that set them, to
 * revision 2.  Returns the new size.
 */
static ssize_t drop_root_id(char *value, ssize_t size)
{
	if (size != XATTR_CAPS_SZ_3)
		return size;
	value[3] = VFS_CAP_REVISION_2 >> VFS_CAP_REVISION_SHIFT; /* the word is little-endian */
	return XATTR_CAPS_SZ_2;
}

static int copy_attributes(const struct walk *w)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	char from[NAME_MAX + 32], to[NAME_MAX + 32];

	/* Before Linux 6.13, no call for attributes takes a directory descriptor. */
	snprintf(from, sizeof from, "/proc/self/fd/%d/%s", w->from_fd, w->name);
	snprintf(to, sizeof to, "/proc/self/fd/%d/%s", w->to_fd, w->name);
	ssize_t length = llistxattr(from, names, sizeof names);

	for (const char *name = names; name < names + length; name += strlen(name) + 1) {
		if (!keeps_attribute(w->options, name))
			continue;
		ssize_t size = lgetxattr(from, name, value, sizeof value);
		if (w->options->first_id && text_equal(name, "security.capability"))
			size = drop_root_id(value, size);
		if (size < 0 || lsetxattr(to, name, value, (size_t)size, 0) < 0)
			return -1;
	}
	return length < 0 ? -1 : 0;
}

/* The mode is set last: chown() clears set-id bits, and a mode may deny access to ".". */
static int copy_metadata(const struct walk *w, const struct stat *st)
{
	mode_t mode = st->st_mode & (w->options->drop_set_id ? S_ISVTX | ACCESSPERMS : ALLPERMS);

	/* EINVAL: the owner has no id in this user namespace, so the copy stays the caller's. */
	if (!w->options->drop_owners &&
	    fchownat(w->to_fd, w->name, st->st_uid - w->options->first_id,
		     st->st_gid - w->options->first_id, AT_SYMLINK_NOFOLLOW) < 0 &&
	    errno != EINVAL)
		return -1;
	if ((w->options->overlay_marks || w->options->attributes) &&
	    (S_ISREG(st->st_mode) || S_ISDIR(st->st_mode)) && copy_attributes(w) < 0)
		return -1;
	if (utimensat(w->to_fd, w->name, (struct timespec[]){ st->st_atim, st->st_mtim },
		      AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	return S_ISLNK(st->st_mode) ? 0 : fchmodat(w->to_fd, w->name, mode, 0);
}

/* Copies anything but a directory. */
static int copy_file(const struct walk *w, const struct stat *st)
{
	int result;

	if (S_ISREG(st->st_mode))
		result = copy_regular(w, st);
	else if (S_ISLNK(st->st_mode))
		result = copy_symlink(w);
	else
		result = mknodat(w->to_fd, w->name, (st->st_mode & S_IFMT) | 0600, st->st_rdev);
	return result < 0 ? -1 : copy_metadata(w, st);
}

/* The name is random, so that the source cannot have an entry that collides with it. */
static int make_links_dir(struct walk *w)
{
	uint64_t salt = 0;

	if (getrandom(&salt, sizeof salt, GRND_INSECURE) < 0)
		return -1;
	snprintf(w->links_name, sizeof w->links_name, ".links-%016" PRIx64, salt);
	if (mkdirat(w->to_top_fd, w->links_name, 0700) < 0)
		return -1;
	w->links_fd = openat(w->to_top_fd, w->links_name, DIR_FLAGS);
	return w->links_fd < 0 ? -1 : 0;
}

static int remove_links_dir(const struct walk *w)
{
	if (w->links_fd < 0)
		return 0;

	AUTO_DIR DIR *dir = file_open_dir(w->links_fd, ".");
	if (!dir)
		return -1;
	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		if (unlinkat(w->links_fd, entry->d_name, 0) < 0)
			return -1;
	return unlinkat(w->to_top_fd, w->links_name, AT_REMOVEDIR);
}

/* Copies a file that has several names, or links to its copy if there is one already. */
static int copy_or_link(struct walk *w, const struct stat *st)
{
	char key[40]; /* two 64-bit numbers in hexadecimal */

	if (w->links_fd < 0 && make_links_dir(w) < 0)
		return -1;
	snprintf(key, sizeof key, "%jx-%jx", (uintmax_t)st->st_dev, (uintmax_t)st->st_ino);
	if (linkat(w->links_fd, key, w->to_fd, w->name, 0) == 0)
		return 0;
	if (errno != ENOENT || copy_file(w, st) < 0)
		return -1;
	return linkat(w->to_fd, w->name, w->links_fd, key, 0);
}

/* Makes the two directories current.  If either is -1, the current ones stay. */
static int change_dirs(struct walk *w, int *from_fd, int *to_fd)
{
	if (*from_fd < 0 || *to_fd < 0)
		return -1;
	fd_drop(&w->from_fd);
	fd_drop(&w->to_fd);
	w->from_fd = fd_take(from_fd);
	w->to_fd = fd_take(to_fd);
	return 0;
}

/*
 * Pushes the names in the source directory w->name, and returns a descriptor of it.  *st is read
 * again, because overlayfs keeps a directory's inode number only while the directory is in use.
 */
static int open_and_push_entries(struct walk *w, struct stat *st)
{
	dev_t device = st->st_dev;

	AUTO_DIR DIR *dir = file_open_dir(w->from_fd, w->name);
	if (!dir || fstat(dirfd(dir), st) < 0)
		return -1;
	if (st->st_dev != device) {
		errno = ESTALE;
		return -1;
	}

	for (;;) {
		errno = 0;
		const struct dirent *entry = file_next_entry(dir);
		if (!entry)
			return errno ? -1 : fcntl(dirfd(dir), F_DUPFD_CLOEXEC, 0);
		*LIST_PUSH(w->arena, &w->pending) =
			arena_copy_text(w->arena, entry->d_name, strlen(entry->d_name));
	}
}

/* Enters the directory w->name, whose copy exists. */
static int enter_dir(struct walk *w, const struct stat *st)
{
	struct level level = { w->name, *st, w->pending.count };

	AUTO_FD int from_fd = open_and_push_entries(w, &level.st);
	if (from_fd < 0)
		return -1;

	/* Stay out of an empty directory, which may lack the search permission that ".." needs. */
	if (w->levels.count && w->pending.count == level.first_pending)
		return copy_metadata(w, &level.st);

	AUTO_FD int to_fd = openat(w->to_fd, w->name, DIR_FLAGS);
	if (change_dirs(w, &from_fd, &to_fd) < 0)
		return -1;
	*LIST_PUSH(w->arena, &w->levels) = level;
	return 0;
}

/* Returns to the parent, and only then gives the finished directory its mode and times. */
static int leave_dir(struct walk *w)
{
	const struct level *left = &w->levels.items[--w->levels.count], *parent = left - 1;

	/* The top is reopened from the caller's descriptor, since a mount may cover it. */
	bool to_top = w->levels.count == 1;
	w->name = left->name;
	AUTO_FD int from_fd = to_top ? openat(w->from_top_fd, ".", DIR_FLAGS) :
				       openat(w->from_fd, "..", DIR_FLAGS);
	if (check_same_file(from_fd, &parent->st) < 0)
		return -1;
	AUTO_FD int to_fd =
		to_top ? openat(w->to_top_fd, ".", DIR_FLAGS) : openat(w->to_fd, "..", DIR_FLAGS);
	return change_dirs(w, &from_fd, &to_fd) < 0 ? -1 : copy_metadata(w, &left->st);
}

static bool is_mount_point(const struct walk *w)
{
	struct statx st;

	return statx(w->from_fd, w->name, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       st.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static int copy_next_entry(struct walk *w)
{
	const struct copytree_options *options = w->options;
	struct stat st;

	w->name = w->pending.items[--w->pending.count];
	if (fstatat(w->from_fd, w->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	bool mounted = (options->one_filesystem || options->links) && is_mount_point(w);
	if (options->links && (mounted || !S_ISDIR(st.st_mode))) {
		errno = EXDEV;
		return mounted ? -1 : linkat(w->from_fd, w->name, w->to_fd, w->name, 0);
	}
	if ((mounted && !S_ISDIR(st.st_mode)) ||
	    (options->skips && options->skips(options->context, w->name, w->levels.count, &st)))
		return 0;

	/* Overlayfs links all whiteouts to one device node, more often than ext4 allows. */
	if (!S_ISDIR(st.st_mode))
		return st.st_nlink > 1 && !S_ISCHR(st.st_mode) ? copy_or_link(w, &st) :
								 copy_file(w, &st);

	if (mkdirat(w->to_fd, w->name, 0700) < 0)
		return -1;

	/* Only directories are compared: overlayfs gives a file the device of its layer. */
	if (mounted || (options->one_filesystem && st.st_dev != w->levels.items[0].st.st_dev))
		return copy_metadata(w, &st);
	return enter_dir(w, &st);
}

static int copy_all(struct walk *w)
{
	struct stat top;

	w->from_fd = openat(w->from_top_fd, ".", DIR_FLAGS);
	if (w->from_fd < 0 || fstat(w->from_fd, &top) < 0)
		return -1;
	w->to_fd = openat(w->to_top_fd, ".", DIR_FLAGS);
	if (w->to_fd < 0 || enter_dir(w, &top) < 0)
		return -1;

	while (w->pending.count || w->levels.count > 1) {
		bool done = w->pending.count == w->levels.items[w->levels.count - 1].first_pending;
		if ((done ? leave_dir(w) : copy_next_entry(w)) < 0)
			return -1;
	}

	w->name = ".";
	if (remove_links_dir(w) < 0)
		return -1;
	return w->options->top_metadata ? copy_metadata(w, &top) : 0;
}

/* Describes errno at the current entry, whose path is shortened from the left if it is long. */
static int describe_failure(const struct walk *w, struct error *err)
{
	int code = errno;
	const char *path = w->name;

	for (size_t i = w->levels.count; i > 1; i--) {
		if (strlen(path) > MAX_PATH_SHOWN) {
			path = arena_printf(w->arena, ".../%s", path);
			break;
		}
		path = arena_printf(w->arena, "%s/%s", w->levels.items[i - 1].name, path);
	}
	return error_set(err, code, "copy \"%s\": %s", path,
			 code == ESTALE ? "it changed during the copy" : strerror(code));
}

int copytree_with(int from_fd, int to_fd, const struct copytree_options *options, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct walk w = {
		.arena = &arena,
		.options = options,
		.from_top_fd = from_fd,
		.to_top_fd = to_fd,
		.from_fd = -1,
		.to_fd = -1,
		.name = ".",
		.links_fd = -1,
	};

	int result = copy_all(&w) < 0 ? describe_failure(&w, err) : 0;
	fd_drop(&w.from_fd);
	fd_drop(&w.to_fd);
	fd_drop(&w.links_fd);
	return result;
}

int copytree(int from_fd, int to_fd, struct error *err)
{
	return copytree_with(from_fd, to_fd, &(struct copytree_options){ 0 }, err);
}
