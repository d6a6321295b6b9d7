#include "storage/disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/loop.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/mount.h"
#include "kernel/spawn.h"
#include "storage/storage.h"

#define VARIABLE "SBX_DISK_DIR"
#define DIRECTORY_PREFIX "sbx-disk-"
#define TEMPLATE_PREFIX "empty-ext4-"

enum { BLOCK_BYTES = 4096, INODE_BYTES = 256, MAX_TEMPLATES = 32, MAX_LOOP_ATTEMPTS = 1000 };

const char *disk_dir(struct arena *arena, bool rootless)
{
	return storage_path(arena, rootless, VARIABLE, "disks");
}

/* Returns the size of a filesystem that has room for `bytes` beside what ext4 itself takes. */
static uint64_t filesystem_bytes(uint64_t bytes, uint64_t inodes)
{
	uint64_t size = bytes + inodes * INODE_BYTES;
	uint64_t bitmaps = size / (64 << 20) * BLOCK_BYTES; /* two blocks for each 128 MiB */
	uint64_t reserved = MIN(size / 50, 16 << 20);       /* the kernel holds these back */

	return roundup(size + bitmaps + reserved + (64 << 10), BLOCK_BYTES);
}

/* Empties the cache if it is full.  A template that is open stays usable. */
static void trim_templates(struct arena *arena, const char *cache_dir)
{
	string_list names = { 0 }, templates = { 0 };

	storage_list(arena, cache_dir, &names, &(struct error){ 0 });
	LIST_EACH(name, names)
		if (text_starts(*name, TEMPLATE_PREFIX))
			*LIST_PUSH(arena, &templates) = path_from(arena, cache_dir, *name);
	if (templates.count >= MAX_TEMPLATES)
		LIST_EACH(path, templates)
			unlink(*path);
}

/*
 * Formats the file `fd`.  It gets no journal and no backup superblocks, since it never outlives a
 * crash, and its tables stay unwritten.  So the file is nearly all holes: 120 KiB for 4 GiB.
 */
static int format(struct arena *arena, int fd, uint64_t inodes, struct error *err)
{
	static const char features[] =
		"none,dir_index,dir_nlink,ext_attr,extent,extra_isize,filetype,"
		"flex_bg,huge_file,large_file,sparse_super,sparse_super2,uninit_bg";
	/* clang-format off */
	const char *argv[] = {
		"/sbin/mkfs.ext4", "-q", "-F", "-m", "0", "-G", "4096",
		"-b", arena_printf(arena, "%d", BLOCK_BYTES),
		"-I", arena_printf(arena, "%d", INODE_BYTES),
		"-N", arena_printf(arena, "%" PRIu64, inodes),
		"-O", features,
		"-E", "lazy_itable_init=1,nodiscard,num_backup_sb=0",
		"/proc/self/fd/3", NULL,
	};
	/* clang-format on */
	struct spawn spawn = {
		argv[0],          argv, (const char *[]){ NULL }, .input = "", .passed_fds = &fd,
		.passed_count = 1
	};

	if (access(argv[0], X_OK) < 0)
		return error_set(err, ENOENT, "%s is missing (install e2fsprogs)", argv[0]);
	return spawn_run(&spawn, err);
}

static int open_template(struct arena *arena, const char *cache_dir, uint64_t size, uint64_t inodes,
			 struct error *err)
{
	const char *name =
		arena_printf(arena, TEMPLATE_PREFIX "%" PRIu64 "-%" PRIu64, size, inodes);

	AUTO_FD int dir_fd = file_open_private_dir(cache_dir, err);
	TRY(dir_fd);
	AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		return fd_take(&fd);

	fd = openat(dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
		return error_sys(err, "make a file in %s", cache_dir);
	TRY(format(arena, fd, inodes, err));
	trim_templates(arena, cache_dir);
	/* If the link cannot be made, the next sandbox formats a file again. */
	if (linkat(fd, "", dir_fd, name, AT_EMPTY_PATH) < 0)
		log_write(LOG_DEBUG, "cannot keep %s/%s: %m", cache_dir, name);
	return fd_take(&fd);
}

int disk_create_file(const char *dir, struct error *err)
{
	AUTO_FD int dir_fd = file_open_private_dir(dir, err);
	if (dir_fd < 0)
		return error_add(err, "or set " VARIABLE);
	int fd = openat(dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	return fd < 0 ? error_sys(err, "make a file in %s", dir) : fd;
}

static int open_backing_file(const char *dir, int template_fd, uint64_t size, struct error *err)
{
	AUTO_FD int fd = disk_create_file(dir, err);
	TRY(fd);
	if (file_copy_sparse(template_fd, fd, (off_t)size) < 0)
		return error_sys(err, "make a file in %s", dir);
	return fd_take(&fd);
}

/* Attaches a free loop device to the file.  Returns the open device, and stores its path. */
static int attach_loop(struct arena *arena, int file_fd, bool direct_io, const char **path,
		       struct error *err)
{
	struct loop_config config = { (uint32_t)file_fd, BLOCK_BYTES,
				      .info.lo_flags = LO_FLAGS_AUTOCLEAR |
						       (direct_io ? LO_FLAGS_DIRECT_IO : 0) };

	AUTO_FD int control_fd = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	if (control_fd < 0)
		return error_sys(err, "open /dev/loop-control for a loop device");
	for (int attempt = 0; attempt < MAX_LOOP_ATTEMPTS; attempt++) {
		int number = ioctl(control_fd, LOOP_CTL_GET_FREE);
		if (number < 0)
			return error_sys(err, "find a free loop device");

		*path = arena_printf(arena, "/dev/loop%d", number);
		AUTO_FD int fd = open(*path, O_RDWR | O_CLOEXEC);
		if (fd >= 0 && ioctl(fd, LOOP_CONFIGURE, &config) == 0)
			return fd_take(&fd);
		/* These two mean that another process has taken the device, or is removing it. */
		if (errno != EBUSY && errno != ENXIO)
			break;
	}
	return error_sys(err, "set up %s", *path);
}

/* Lets the sandbox's root user, whose ids are not known yet, create its directories. */
static int open_to_all(int fd, struct error *err)
{
	return fchmodat(fd, ".", 0777, 0) < 0 ? error_sys(err, "prepare the disk") : 0;
}

int disk_create(struct arena *arena, const char *dir, const char *cache_dir, uint64_t bytes,
		uint64_t inodes, bool direct_io, struct disk *disk, struct error *err)
{
	/* With nobarrier, fsync() and unmounting do not make the host write the file out. */
	static const char *const options[] = { "nobarrier", "noinit_itable", "errors=remount-ro",
					       "no_prefetch_block_bitmaps", NULL };
	const char *device = NULL;

	/* More inodes than blocks would only take space for their tables. */
	inodes = MIN(inodes ?: UINT64_MAX, MAX(bytes / BLOCK_BYTES, 16));
	uint64_t size = filesystem_bytes(bytes, inodes);
	AUTO_FD int template_fd = open_template(arena, cache_dir, size, inodes, err);
	TRY(template_fd);
	AUTO_FD int file_fd = open_backing_file(dir, template_fd, size, err);
	TRY(file_fd);
	AUTO_FD int loop_fd = attach_loop(arena, file_fd, direct_io, &device, err);
	TRY(loop_fd);
	AUTO_FD int fd =
		mount_new("ext4", device, options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
	TRY(fd);
	TRY(open_to_all(fd, err));
	disk->mount_fd = fd_take(&fd);
	return 0;
}

int disk_create_unlimited(struct arena *arena, const char *dir, bool with_mount, struct disk *disk,
			  struct error *err)
{
	const char *path;

	TRY(disk_sweep(arena, dir, false, &(string_list){ 0 }, err));
	AUTO_FD int store_fd = storage_open(dir, VARIABLE, LOCK_SH, err);
	TRY(store_fd);
	AUTO_FREE char *real = realpath(dir, NULL);
	if (!real)
		return error_sys(err, "open %s", dir);
	/* The outer directory stays private, whatever the mode of the store. */
	TRY(disk->lock_fd =
		    storage_make_dir(arena, path_from(arena, real, DIRECTORY_PREFIX), &path, err));
	disk->path = path_from(arena, path, "files");
	if (mkdir(disk->path, 0) < 0 || chmod(disk->path, 0777) < 0)
		return error_sys(err, "make %s", disk->path);
	if (!with_mount)
		return 0;

	AUTO_FD int fd = open(disk->path, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "open %s", disk->path);
	TRY(disk->mount_fd = mount_clone(fd, false /* recursive */, err));
	TRY(mount_set_attrs(disk->mount_fd,
			    (struct mount_attrs){ MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV },
			    false /* recursive */, err));
	/* As a peer of the host's mount, it would show the sandbox's mounts on the host. */
	return mount_set_propagation(disk->mount_fd, MS_PRIVATE, err);
}

void disk_close(struct disk *disk)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error err;

	fd_drop(&disk->mount_fd);
	if (disk->path &&
	    storage_remove_tree(path_clean(&arena, path_from(&arena, disk->path, "..")), &err) < 0)
		log_write(LOG_WARNING, "%s", err.text);
	disk->path = NULL;
	fd_drop(&disk->lock_fd);
}

/* Returns the directory locked, or -EWOULDBLOCK if a sandbox uses it, or -ENOENT if it is gone. */
static int lock_unused(const char *dir, const char *path, struct error *err)
{
	AUTO_FD int store_fd = storage_open(dir, VARIABLE, LOCK_EX, err);
	return store_fd < 0 ? store_fd : storage_lock_dir(path, LOCK_EX | LOCK_NB, err);
}

int disk_sweep(struct arena *arena, const char *dir, bool dry, string_list *swept,
	       struct error *err)
{
	string_list names = { 0 };

	TRY(storage_list(arena, dir, &names, err));
	LIST_EACH(name, names) {
		const char *path = path_from(arena, dir, *name);

		if (!text_starts(*name, DIRECTORY_PREFIX))
			continue;
		AUTO_FD int fd = lock_unused(dir, path, err);
		if (fd == -EWOULDBLOCK || fd == -ENOENT)
			continue;
		TRY(fd);
		if (!dry)
			TRY(storage_remove_tree(path, err));
		*LIST_PUSH(arena, swept) = path;
	}
	return 0;
}
