/*
 * Finds out whether a container has filled a filesystem that has a quota.  The kernel does not
 * count ENOSPC errors, so a full filesystem is taken as the sign of one.
 */
#include <linux/audit.h>
#include <linux/falloc.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "monitor/internal.h"

enum {
	LONGEST_WAIT_MS = 50,
	EXT4_SLACK_BLOCKS = 512,
	/* A process can hardly fill a tmpfs faster than this. */
	BYTES_EACH_MS = 2 << 20,
	INODES_EACH_MS = 500,
};

static void mark_full(struct monitor *m)
{
	m->run.result.limits_hit |= HIT_DISK;
	CLIENTS_EACH(client, m)
		if (client_running_exec(client))
			client->exec->run.result.limits_hit |= HIT_DISK;
}

/* ext4 refuses a write while a few blocks are free, since it sets some aside for the metadata. */
static bool is_full(const struct statfs *fs)
{
	uint64_t slack =
		fs->f_type == EXT4_SUPER_MAGIC ? MIN(fs->f_blocks / 200, EXT4_SLACK_BLOCKS) : 0;

	return (fs->f_blocks && fs->f_bavail <= slack) || (fs->f_files && !fs->f_ffree);
}

/* Returns the shortest time in which the filesystem could fill up. */
static uint64_t ms_until_full(const struct statfs *fs)
{
	uint64_t by_bytes = fs->f_bavail * (uint64_t)fs->f_bsize / BYTES_EACH_MS;

	return MIN(fs->f_blocks ? by_bytes : UINT64_MAX,
		   fs->f_files ? fs->f_ffree / INODES_EACH_MS : UINT64_MAX);
}

/*
 * Many programs delete their file as soon as a write fails.  So while a filesystem is filling up,
 * the checks come closer together the less room is left.
 */
int disks_check(struct monitor *m)
{
	uint64_t wait_ms = LONGEST_WAIT_MS;

	if (m->copyups && copyup_failed(m->copyups))
		mark_full(m);
	LIST_EACH(disk, m->disks) {
		struct statfs fs;

		if (fstatfs(disk->fd, &fs) < 0)
			continue;
		if (is_full(&fs))
			mark_full(m);
		else if (fs.f_bavail < disk->free_blocks || fs.f_ffree < disk->free_inodes)
			wait_ms = MIN(wait_ms, MAX(ms_until_full(&fs) / 2, 1));
		else
			wait_ms = MIN(wait_ms, MAX(ms_until_full(&fs), DISK_FIRST_CHECK_MS));
		disk->free_blocks = fs.f_bavail;
		disk->free_inodes = fs.f_ffree;
	}
	return m->disks.count ? (int)wait_ms : 0;
}

/* An overlay has a device number of its own, but reports the figures of the disk below it. */
static bool is_on_disk(const char *path, const struct statfs *disk)
{
	struct statfs fs;

	return statfs(path, &fs) == 0 && fs.f_blocks == disk->f_blocks &&
	       fs.f_files == disk->f_files && fs.f_bavail <= disk->f_bavail;
}

void disks_note_fallocate(struct monitor *m, const struct seccomp_notif *call)
{
	const struct seccomp_data *data = &call->data;
	char path[64];

	/* A 32-bit ABI splits the offset and the length over two arguments each. */
	uint64_t length = data->arch & __AUDIT_ARCH_64BIT ? data->args[3] :
							    data->args[4] | data->args[5] << 32;

	if ((uint32_t)data->args[1] & ~(uint32_t)FALLOC_FL_KEEP_SIZE)
		return; /* a tmpfs allocates in no other mode */

	snprintf(path, sizeof path, "/proc/%u/fd/%d", call->pid, (int)data->args[0]);
	LIST_EACH(disk, m->disks) {
		struct statfs fs;
		struct stat file;

		if (fstatfs(disk->fd, &fs) < 0 || !fs.f_blocks)
			continue;
		uint64_t room = fs.f_bavail * (uint64_t)fs.f_bsize;
		if (length > room && is_on_disk(path, &fs) && stat(path, &file) == 0 &&
		    length > room + (uint64_t)file.st_blocks * S_BLKSIZE)
			mark_full(m);
	}
}
