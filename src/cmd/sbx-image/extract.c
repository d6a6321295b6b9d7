/*
 * What runs in the sandboxes of stage.c.  Each function is all that its process does, so neither
 * frees anything.  The locale stays "C", in which libarchive leaves the bytes of names as they are.
 */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-image/internal.h"
#include "kernel/inroot.h"

/* In a layer, ".wh.NAME" deletes NAME from the layers below.  OPAQUE deletes all its siblings. */
#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

enum { BLOCK_BYTES = 256 << 10, MAX_ID = 65535, NOBODY = 65534 };

/* What a pull leaves free for the host. */
enum { RESERVED_BYTES = 256 << 20, RESERVED_INODES = 10000 };

struct directory_mode {
	const char *path;
	mode_t mode;
};

struct extraction {
	const struct stage *stage;
	int root_fd;
	struct arena arena;
	struct archive *in, *out;
	uint64_t bytes;                       /* of the files so far, holes included */
	string_list whiteouts;                /* their paths */
	LIST(struct directory_mode) repeated; /* directories that existed before their entry */
};

static int fail(struct archive *archive, struct error *err)
{
	int code = archive_errno(archive);

	error_set(err, EINVAL, "%s", archive_error_string(archive) ?: "the archive is damaged");
	return code > 0 && code != EILSEQ ? error_add(err, "%s", strerror(code)) : -err->code;
}

int extract_check_space(int dir_fd, struct error *err)
{
	struct statvfs fs;

	if (fstatvfs(dir_fd, &fs) < 0)
		return error_sys(err, "measure the free space");
	if (fs.f_blocks && fs.f_bavail * fs.f_frsize < RESERVED_BYTES)
		return error_set(
			err, ENOSPC,
			"less than %dMiB of the disk is free; make room, or set " IMAGE_VARIABLE,
			RESERVED_BYTES >> 20);
	if (fs.f_files && fs.f_favail < RESERVED_INODES)
		return error_set(err, ENOSPC,
				 "fewer than %d inodes are free; make room, or set " IMAGE_VARIABLE,
				 RESERVED_INODES);
	return 0;
}

int extract_decompress(const struct stage *stage, struct error *err)
{
	struct archive *in = archive_read_new();
	struct archive_entry *entry;

	archive_read_support_filter_gzip(in);
	archive_read_support_filter_zstd(in);
	archive_read_support_filter_xz(in);
	archive_read_support_filter_bzip2(in);
	archive_read_support_format_raw(in);
	archive_read_support_format_empty(in);
	if (archive_read_open_fd(in, stage->input_fd, BLOCK_BYTES) < ARCHIVE_OK)
		return fail(in, err);

	int result = archive_read_next_header(in, &entry);
	if (result == ARCHIVE_OK)
		result = archive_read_data_into_fd(in, stage->output_fd);
	return result < ARCHIVE_OK ? fail(in, err) : 0;
}

/* Keeps file capabilities and users' own attributes.  Others could instruct overlayfs or an LSM. */
static void filter_attributes(struct archive_entry *entry)
{
	mode_t type = archive_entry_filetype(entry);
	const char *name;
	const void *value;
	size_t size;

	if (!archive_entry_xattr_count(entry))
		return;
	struct archive_entry *original = archive_entry_clone(entry);
	archive_entry_xattr_clear(entry);
	archive_entry_xattr_reset(original);
	while (archive_entry_xattr_next(original, &name, &value, &size) == ARCHIVE_OK)
		if ((type == AE_IFREG || type == AE_IFDIR) &&
		    (text_equal(name, "security.capability") ||
		     (text_starts(name, "user.") && !text_starts(name, "user.overlay."))))
			archive_entry_xattr_add_entry(entry, name, value, size);
	archive_entry_free(original);
}

static int64_t usable_id(const struct extraction *x, int64_t id)
{
	if (x->stage->one_user)
		return 0;
	return id < 0 || id > MAX_ID ? NOBODY : id;
}

static int write_entry(struct extraction *x, struct archive_entry *entry, struct error *err)
{
	const void *block;
	size_t size;
	la_int64_t offset;
	int result;

	archive_entry_set_uid(entry, usable_id(x, archive_entry_uid(entry)));
	archive_entry_set_gid(entry, usable_id(x, archive_entry_gid(entry)));
	filter_attributes(entry);
	if (archive_write_header(x->out, entry) < ARCHIVE_OK)
		return fail(x->out, err);
	while ((result = archive_read_data_block(x->in, &block, &size, &offset)) == ARCHIVE_OK)
		if (archive_write_data_block(x->out, block, size, offset) < ARCHIVE_OK)
			return fail(x->out, err);
	if (result != ARCHIVE_EOF)
		return fail(x->in, err);
	return archive_write_finish_entry(x->out) < ARCHIVE_OK ? fail(x->out, err) : 0;
}

static int add_entry(struct extraction *x, struct archive_entry *entry, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = archive_entry_pathname(entry), *target = archive_entry_hardlink(entry);
	mode_t type = archive_entry_filetype(entry);
	uint64_t size = (uint64_t)archive_entry_size(entry);

	if (strlen(path) >= PATH_MAX)
		return error_set(err, ENAMETOOLONG, "the path is longer than %d bytes",
				 PATH_MAX - 1);
	if (path_has_dotdot(path) || (target && path_has_dotdot(target)))
		return error_set(err, EINVAL, "a path with \"..\" could lead out of the image");
	if (size > x->stage->max_bytes - x->bytes)
		return error_too_large(err);
	x->bytes += size;

	path = path_clean(&arena, path);
	if (text_starts(basename(path), WHITEOUT)) {
		*LIST_PUSH(&x->arena, &x->whiteouts) = arena_printf(&x->arena, "%s", path);
		return 0;
	}
	if (type == AE_IFCHR || type == AE_IFBLK) /* a sandbox has its own /dev */
		return 0;
	/* A few bytes of an archive can imply megabytes of parent directories. */
	TRY(extract_check_space(x->root_fd, err));
	if (type == AE_IFDIR && access(path, F_OK) == 0)
		*LIST_PUSH(&x->arena, &x->repeated) =
			(struct directory_mode){ arena_printf(&x->arena, "%s", path),
						 archive_entry_perm(entry) };
	return write_entry(x, entry, err);
}

static int make_opaque(int dir_fd, const char *name, struct error *err)
{
	AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

	if (fd < 0 || fsetxattr(fd, "user.overlay.opaque", "y", 1, 0) < 0)
		return error_sys(err, "hide the directory of the layers below");
	return 0;
}

/* Writes a whiteout as overlayfs wants it.  It never hides a file of its own layer. */
static int add_whiteout(int root_fd, const char *path, struct error *err)
{
	const char *name;
	struct stat st;

	AUTO_FD int dir_fd = inroot_make_parent(root_fd, path, &name, err);
	TRY(dir_fd);
	if (strcmp(name, OPAQUE) == 0)
		return make_opaque(dir_fd, ".", err);

	name += strlen(WHITEOUT);
	if (!*name || text_equal(name, ".") || text_equal(name, ".."))
		return error_set(err, EINVAL, "the whiteout names no file");
	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		return S_ISDIR(st.st_mode) ? make_opaque(dir_fd, name, err) : 0;
	return mknodat(dir_fd, name, S_IFCHR, 0) < 0 ? error_sys(err, "write the whiteout") : 0;
}

static int add_entries(struct extraction *x, struct error *err)
{
	for (int count = 0; count <= MAX_ENTRIES; count++) {
		struct archive_entry *entry;

		/* A warning is about a name that is not ASCII, or a header that can be ignored. */
		int result = archive_read_next_header(x->in, &entry);
		if (result == ARCHIVE_EOF)
			return 0;
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			return fail(x->in, err);
		if (!archive_entry_pathname(entry))
			return error_set(err, EINVAL, "an entry has no name");
		if (add_entry(x, entry, err) < 0)
			return error_wrap(err, "%.200s", archive_entry_pathname(entry));
	}
	return error_set(err, E2BIG, "it has more than %d files", MAX_ENTRIES);
}

int extract_tar(const struct stage *stage, struct error *err)
{
	struct extraction x = { stage, open("/", O_PATH), .in = archive_read_new(),
				.out = archive_write_disk_new() };
	static char padding[BLOCK_BYTES];

	archive_read_support_format_tar(x.in);
	archive_read_support_format_empty(x.in);
	archive_write_disk_set_options(x.out, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
						      ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR);
	if (archive_read_open_fd(x.in, stage->input_fd, BLOCK_BYTES) < ARCHIVE_OK)
		return fail(x.in, err);
	TRY(add_entries(&x, err));

	LIST_EACH(path, x.whiteouts)
		if (extract_check_space(x.root_fd, err) < 0 ||
		    add_whiteout(x.root_fd, *path, err) < 0)
			return error_wrap(err, "%.200s", *path);
	/* Closing sets the modes and times of the directories. */
	if (archive_write_close(x.out) < ARCHIVE_OK)
		return fail(x.out, err);
	/* That took the first entry of a directory that has several, where the last one counts. */
	LIST_EACH(directory, x.repeated) {
		AUTO_FD int fd = open(directory->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);

		if (fd >= 0 && fchmod(fd, directory->mode) < 0)
			return error_sys(err, "%.200s", directory->path);
	}

	while (read(stage->input_fd, padding, sizeof padding) > 0)
		continue; /* what follows the archive's end is part of its digest */
	return 0;
}
