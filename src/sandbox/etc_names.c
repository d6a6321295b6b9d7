/*
 * Lists /etc, with a copy of the last list in the shared directory.  ext4 hashes and sorts every
 * name whenever a directory is read, which takes 0.2 ms of a sandbox's start.
 *
 * The copy is a series of strings.  The first identifies /etc and the time of its last change,
 * which every new, removed or renamed entry alters.  The last is END.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/internal.h"

#define COPY_FILE "etc-names"
#define END "/"

enum { MAX_COPY_BYTES = 1 << 20 };

/* Two changes can get the same time, so a list is copied only if the last is at least this old. */
enum { MIN_AGE_S = 3 };

/* Returns the first string of a valid copy, or NULL if /etc is not to be copied. */
static const char *stamp_of_etc(struct arena *arena)
{
	struct statfs fs;
	struct stat st;

	if (statfs("/etc", &fs) < 0 || fs.f_type != EXT4_SUPER_MAGIC || stat("/etc", &st) < 0 ||
	    time(NULL) - st.st_ctim.tv_sec < MIN_AGE_S)
		return NULL;
	return arena_printf(arena, "%ju %ju %jd.%09ld", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino,
			    (intmax_t)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
}

static bool read_copy(struct arena *arena, int dir_fd, const char *stamp, string_list *names)
{
	struct file_text copy = { 0 };
	string_list found = { 0 };

	if (file_read(arena, dir_fd, COPY_FILE, MAX_COPY_BYTES, &copy, &(struct error){ 0 }) < 0 ||
	    !text_equal(copy.data, stamp))
		return false;
	for (const char *at = copy.data; (at += strlen(at) + 1) < copy.data + copy.size;) {
		if (text_equal(at, END)) {
			*names = found;
			return true;
		}
		*LIST_PUSH(arena, &found) = at;
	}
	return false;
}

static void write_copy(struct arena *arena, int dir_fd, const char *stamp, string_list names)
{
	size_t size = strlen(stamp) + 1 + sizeof END;

	LIST_EACH(name, names)
		size += strlen(*name) + 1;
	char *copy = arena_alloc(arena, 1, size), *end = stpcpy(copy, stamp) + 1;
	LIST_EACH(name, names)
		end = stpcpy(end, *name) + 1;
	memcpy(end, END, sizeof END);
	file_replace(dir_fd, COPY_FILE, 0600, copy, size, &(struct error){ 0 });
}

int sandbox_list_etc(const struct runtime *rt, string_list *names, struct error *err)
{
	const char *stamp = stamp_of_etc(rt->arena);
	AUTO_FD int dir_fd = stamp ? file_open_private_dir(rt->shared_dir, err) : -1;

	if (dir_fd >= 0 && read_copy(rt->arena, dir_fd, stamp, names))
		return 0;
	TRY(file_list_dir(rt->arena, "/etc", names, err));
	if (dir_fd >= 0)
		write_copy(rt->arena, dir_fd, stamp, *names);
	return 0;
}
