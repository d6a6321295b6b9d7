#include "kernel/host.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "kernel/creds.h"
#include "kernel/inroot.h"

enum { MAX_MOUNTS_BYTES = 256 << 20 };

int host_probe(struct host_facts *facts, bool rootless, struct error *err)
{
	struct rlimit files, signals, queues;
	struct timespec monotonic, boottime;
	char score[16];

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || getrlimit(RLIMIT_SIGPENDING, &signals) < 0 ||
	    getrlimit(RLIMIT_MSGQUEUE, &queues) < 0)
		return error_sys(err, "read the runtime's own rlimits");
	clock_gettime(CLOCK_MONOTONIC, &monotonic);
	clock_gettime(CLOCK_BOOTTIME, &boottime);
	file_read_small(AT_FDCWD, "/proc/self/oom_score_adj", score, sizeof score);
	*facts = (struct host_facts){
		.rootless = rootless,
		.known_caps = creds_known_caps(),
		.held_caps = creds_held_caps(),
		.max_files = files.rlim_max,
		.max_signals = signals.rlim_cur,
		.max_queue_bytes = queues.rlim_cur,
		.oom_score_adj = (int)strtol(score, NULL, 10),
		.monotonic_s = monotonic.tv_sec,
		.boottime_s = boottime.tv_sec,
	};
	return 0;
}

int host_list_disks(struct arena *arena, struct host_facts *facts, struct error *err)
{
	AUTO_DIR DIR *dir = opendir("/sys/block");
	if (!dir)
		return error_sys(err, "list the disks in /sys/block");

	for (const struct dirent *entry; (entry = file_next_entry(dir));) {
		char size[32], number[32], *minor;

		file_read_small(dirfd(dir), arena_printf(arena, "%s/size", entry->d_name), size,
				sizeof size);
		file_read_small(dirfd(dir), arena_printf(arena, "%s/dev", entry->d_name), number,
				sizeof number);
		uint32_t major = (uint32_t)strtoul(number, &minor, 10);
		if (*minor == ':' && strtoull(size, NULL, 10))
			*LIST_PUSH(arena, &facts->disks) =
				(struct host_disk){ major, (uint32_t)strtoul(minor + 1, NULL, 10) };
	}
	return 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int classify_directory(const struct stat *st, struct host_path *out, struct error *err)
{
	struct stat root, dev = { 0 };

	if (stat("/", &root) < 0 || (stat("/dev", &dev) < 0 && errno != ENOENT))
		return error_sys(err, "compare %s with / and /dev", out->real);
	out->is_root = is_same_file(st, &root);
	/* statfs() reports devtmpfs as tmpfs, so compare device numbers instead. */
	out->is_dev = dev.st_dev == st->st_dev && root.st_dev != dev.st_dev;
	return 0;
}

/* Opens `path` with O_PATH, and sets *real to its absolute path without symbolic links. */
static int resolve(struct arena *arena, const char *path, const char **real, struct stat *st,
		   struct error *err)
{
	char link[32], found[PATH_MAX + 1] = "";
	struct stat named;

	/* An absolute path with no symbolic link and no ".." needs no lookup in /proc. */
	AUTO_FD int fd = open_resolved(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
	bool already_real = fd >= 0 && path[0] == '/' && !path_has_dotdot(path);
	if (fd < 0)
		fd = open(path, O_PATH | O_CLOEXEC);
	if (fd < 0 || fstat(fd, st) < 0)
		return error_sys(err, "open %s", path);
	if (already_real) {
		*real = path_clean(arena, path);
		return fd_take(&fd);
	}

	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	if (readlink(link, found, PATH_MAX) < 0)
		return error_sys(err, "resolve %s", path);
	/* A pipe, a deleted file, or a file of another mount namespace has no usable path. */
	if (found[0] != '/' || stat(found, &named) < 0 || !is_same_file(st, &named))
		return error_set(err, EXDEV, "%s leads to something with no path on this host",
				 path);
	*real = arena_copy_text(arena, found, strlen(found));
	return fd_take(&fd);
}

int host_inspect(struct arena *arena, const char *path, struct host_path *out, struct error *err)
{
	const char *real = NULL;
	struct stat st = { 0 };
	struct statfs fs;

	AUTO_FD int fd = resolve(arena, path, &real, &st, err);
	if (fd < 0)
		return fd;
	if (fstatfs(fd, &fs) < 0)
		return error_sys(err, "open %s", path);
	*out = (struct host_path){
		.real = real,
		.mode = st.st_mode,
		.device = st.st_rdev,
		.magic = (long)fs.f_type,
	};
	return S_ISDIR(st.st_mode) ? classify_directory(&st, out, err) : 0;
}

/* Decodes the \ooo escapes that /proc/self/mounts has for space, tab, newline and backslash. */
static char *unescape(char *text)
{
	char *to = text;

	for (const char *at = text; *at; to++) {
		bool escaped = *at == '\\' && strspn(at + 1, "01234567") >= 3;

		*to = (char)(escaped ? (at[1] & 7) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
		at += escaped ? 4 : 1;
	}
	*to = '\0';
	return text;
}

/*
 * Lists the mount points.  getmntent() truncates long lines, and is slow with thousands of mounts.
 */
static int list_mount_points(struct arena *arena, host_mount_points *points, struct error *err)
{
	struct file_text text = { 0 };

	TRY(file_read(arena, AT_FDCWD, "/proc/self/mounts", MAX_MOUNTS_BYTES, &text, err));
	for (char *line; (line = strsep(&text.data, "\n"));)
		/* Skip the first field, which is the mount's source. */
		if (strsep(&line, " ") && line)
			*LIST_PUSH(arena, points) = unescape(strsep(&line, " "));
	return 0;
}

int host_inspect_below(struct arena *arena, host_mount_points *points, struct host_path *dir,
		       struct error *err)
{
	if (!S_ISDIR(dir->mode) || dir->is_root)
		return 0;
	if (!points->count)
		TRY(list_mount_points(arena, points, err));

	/*
	 * Skip a mount point that cannot be opened: another mount covers it, or a container could
	 * not open it either.
	 */
	LIST_EACH(point, *points) {
		struct host_path found;

		if (!path_within(*point, dir->real) || strcmp(*point, dir->real) == 0)
			continue;
		int result = host_inspect(arena, *point, &found, err);
		if (result == 0)
			*LIST_PUSH(arena, &dir->below) = found;
		else if (error_is_shortage(-result))
			return result;
	}
	return 0;
}
