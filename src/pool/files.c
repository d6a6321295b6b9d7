#include "pool/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/creds.h"
#include "kernel/inroot.h"

static void restore_fs_ids(void)
{
	setfsuid(geteuid());
	setfsgid(getegid());
}

/*
 * Takes the filesystem ids of the owner of `fd`.  A filesystem that was mounted in a user namespace
 * refuses to create files for an unmapped user.
 */
static int act_as_owner(int fd, struct error *err)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return error_sys(err, "find the owner of the sandbox's home");
	int result = creds_act_as_owner(&st, err);
	if (result < 0)
		restore_fs_ids();
	return result;
}

static int put_file(int home_fd, const struct request_file *file, mode_t mode, struct error *err)
{
	const char *name;

	AUTO_FD int dir_fd = inroot_make_parent(home_fd, file->name, &name, err);
	TRY(dir_fd);
	unlinkat(dir_fd, name, 0); /* a snapshot may have a symbolic link there */

	AUTO_FD int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0 || file_write_all(fd, file->data, file->size) < 0)
		return error_sys(err, "write \"%.200s\"", file->name);
	return 0;
}

static int put_all(int home_fd, const struct request *request, struct error *err)
{
	/* A warm interpreter does not run the language's commands, which those files are for. */
	pair_list own =
		request->language == LANGUAGE_NONE ? request->spec->files : (pair_list){ 0 };

	LIST_EACH(file, own)
		TRY(put_file(home_fd,
			     &(struct request_file){ file->key, file->value, strlen(file->value) },
			     0644, err));
	if (put_file(home_fd, &request->script, 0644, err) < 0)
		return error_wrap(err, "code_script");
	LIST_EACH(file, request->files)
		if (put_file(home_fd, file, 0644, err) < 0)
			return error_wrap(err, "files");
	return 0;
}

int files_put(int home_fd, const struct request *request, struct error *err)
{
	TRY(act_as_owner(home_fd, err));
	int result = put_all(home_fd, request, err);
	restore_fs_ids();
	return result == -ENOSPC ? error_add(err, "send less, or raise --disk") : result;
}

int files_put_compiled(int home_fd, const request_files *files, struct error *err)
{
	int result = 0;

	if (!files->count)
		return 0;
	TRY(act_as_owner(home_fd, err));
	for (size_t i = 0; result == 0 && i < files->count; i++)
		result = put_file(home_fd, &files->items[i], 0755, err);
	restore_fs_ids();
	return result;
}

int files_fill_and_seal(int memfd, struct bytes content, struct error *err)
{
	if ((content.size &&
	     pwrite(memfd, content.data, content.size, 0) != (ssize_t)content.size) ||
	    fcntl(memfd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
		return error_sys(err, "write a file in memory");
	return 0;
}

int files_seal(struct bytes content, struct error *err)
{
	AUTO_FD int fd = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return error_sys(err, "make a file in memory");
	TRY(files_fill_and_seal(fd, content, err));
	return fd_take(&fd);
}

struct search {
	struct arena *arena;
	const char *script;
	size_t room, visits; /* `room` is in bytes */
	struct collection found;
};

/* Opens an entry with O_NONBLOCK, since a process may still replace it with a FIFO. */
static int open_entry(struct search *s, int dir_fd, const char *name, int flags)
{
	int fd = open_resolved(dir_fd, name, O_RDONLY | O_NONBLOCK | flags,
			       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);

	s->found.incomplete |= fd < 0 && errno == EACCES;
	return fd;
}

static bool is_utf8(struct arena *arena, const char *text)
{
	return text_equal(text, text_valid(arena, text, &(size_t){ strlen(text) }));
}

static void take_file(struct search *s, int dir_fd, const char *name, const char *path)
{
	struct file_text text;
	struct stat st;

	LIST_EACH(file, s->found.files)
		if (text_equal(file->name, path))
			return;
	AUTO_FD int fd = text_equal(path, s->script) ? -1 : open_entry(s, dir_fd, name, 0);
	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return;

	if (s->found.files.count == REQUEST_MAX_FILES) {
		s->visits = FILES_MAX_VISITS; /* ends the search */
		s->found.incomplete = true;
	} else if (!is_utf8(s->arena, path) ||
		   file_read_fd(s->arena, fd, path, s->room, &text, &(struct error){ 0 }) < 0) {
		s->found.incomplete = true;
	} else {
		*LIST_PUSH(s->arena, &s->found.files) =
			(struct request_file){ arena_printf(s->arena, "%s", path), text.data,
					       text.size };
		s->room -= text.size;
		s->found.bytes += text.size + strlen(path);
	}
}

/* Matches the first component of `pattern` in the directory `name`, whose path is `prefix`. */
static void search_in(struct search *s, int parent_fd, const char *name, const char *prefix,
		      const char *pattern, int depth)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *slash = strchrnul(pattern, '/'), *rest = *slash ? slash + 1 : NULL;
	const char *first = arena_copy_text(&arena, pattern, (size_t)(slash - pattern));
	bool any_depth = text_equal(first, "**");

	AUTO_FD int fd = open_entry(s, parent_fd, name, O_DIRECTORY);
	AUTO_DIR DIR *dir = fd < 0 ? NULL : file_open_dir(fd, ".");
	if (!dir || depth > FILES_MAX_DEPTH) {
		s->found.incomplete |= fd >= 0; /* a directory that exists goes unsearched */
		return;
	}
	/* "**" also matches no directory at all. */
	if (any_depth)
		search_in(s, fd, ".", prefix, rest ?: "*", depth);

	for (const struct dirent *entry; (entry = file_next_entry(dir));) {
		if (++s->visits > FILES_MAX_VISITS) {
			s->found.incomplete = true;
			return;
		}
		if (fnmatch(first, entry->d_name, FNM_PERIOD) != 0)
			continue;
		if (any_depth || rest)
			search_in(s, fd, entry->d_name,
				  arena_printf(&arena, "%s%s/", prefix, entry->d_name),
				  any_depth ? pattern : rest, depth + 1);
		else
			take_file(s, fd, entry->d_name,
				  arena_printf(&arena, "%s%s", prefix, entry->d_name));
	}
}

struct collection files_collect(struct arena *arena, int home_fd, const char *script,
				const string_list *patterns, size_t max_bytes)
{
	struct search s = { arena, script, max_bytes };

	if (!patterns->count)
		return s.found;
	if (act_as_owner(home_fd, &(struct error){ 0 }) < 0)
		return (struct collection){ .incomplete = true };
	LIST_EACH(pattern, *patterns)
		search_in(&s, home_fd, ".", "", *pattern, 0);
	restore_fs_ids();
	return s.found;
}
