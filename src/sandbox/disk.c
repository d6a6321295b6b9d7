/* Decides how large a sandbox's disk is, and whether it is in memory or on the host's disk. */
#include <sys/param.h>

#include "base/log.h"
#include "sandbox/internal.h"

#define LARGE_BYTES (UINT64_C(4) << 30)

enum {
	SMALLEST_DEFAULT_BYTES = 64 << 20,
	LARGEST_DEFAULT_BYTES = 256 << 20, /* Go needs 90 MiB to build the smallest server */
	BYTES_WITHOUT_MEMORY_LIMIT = 128 << 20,
	/* A file with data takes 4 KiB, so only empty files reach the inode limit first. */
	BYTES_FOR_EACH_INODE = 2048,
	FEWEST_INODES = 1024,
	IDLE_TIMEOUT_MS = 3600000,
};

uint64_t sandbox_idle_default(enum limit kind)
{
	return kind == LIMIT_DISK ? LARGE_BYTES : kind == LIMIT_IDLE_TIMEOUT ? IDLE_TIMEOUT_MS : 0;
}

static bool is_chosen(const struct sandbox_options *options, const struct profile *profile,
		      enum limit kind)
{
	return options->limits[kind] || profile->limits.of[kind] ||
	       profile_names_limit(profile, kind);
}

void sandbox_default_disk(const struct sandbox_options *options, bool has_image,
			  struct profile *profile, enum disk_place *place)
{
	uint64_t memory = profile_limit(profile, LIMIT_MEMORY, 0 /* asked */);
	uint64_t *limits = profile->limits.of;
	bool chosen = is_chosen(options, profile, LIMIT_DISK);
	bool wants_large = has_image || options->idle;

	/* The small default is in memory, and leaves half of that to the programs. */
	if (!chosen && wants_large)
		limits[LIMIT_DISK] = LARGE_BYTES;
	else if (!chosen && options->room_for_builds)
		limits[LIMIT_DISK] = MAX(SMALLEST_DEFAULT_BYTES,
					 MIN((memory ?: UINT64_MAX) / 2, LARGEST_DEFAULT_BYTES));
	else if (!chosen)
		limits[LIMIT_DISK] = SMALLEST_DEFAULT_BYTES;

	uint64_t disk = profile_limit(profile, LIMIT_DISK, 0 /* asked */);
	if (disk && !is_chosen(options, profile, LIMIT_INODES))
		limits[LIMIT_INODES] = MAX(disk / BYTES_FOR_EACH_INODE, FEWEST_INODES);

	bool large = disk > (memory ? memory / 4 : BYTES_WITHOUT_MEMORY_LIMIT);
	if (!disk) /* a plain directory can limit no inodes */
		*place = profile_limit(profile, LIMIT_INODES, 0 /* asked */) ? DISK_IN_MEMORY :
									       DISK_WITHOUT_QUOTA;
	else if (large && (chosen || wants_large))
		*place = chosen || memory ? DISK_WITH_QUOTA : DISK_WITH_QUOTA_IF_POSSIBLE;
	else
		*place = DISK_IN_MEMORY;
}

static int create(const struct runtime *rt, enum disk_place place, const struct profile *profile,
		  struct disk *disk, struct error *err)
{
	const char *dir = disk_dir(rt->arena, rt->rootless);
	uint64_t bytes = profile_limit(profile, LIMIT_DISK, 0 /* asked */);
	uint64_t inodes = profile_limit(profile, LIMIT_INODES, 0 /* asked */);

	if (place == DISK_WITHOUT_QUOTA)
		return disk_create_unlimited(rt->arena, dir, !rt->rootless, disk, err);
	if (rt->rootless)
		return error_set(err, EPERM, "a quota on the host's disk needs root");

	/*
	 * cgroup v2 charges the cache of the file behind the disk to the sandbox too.  Writing a
	 * page out would then need another page, and a full sandbox would be killed.  On v1 that
	 * cache is the host's, and makes the start faster.
	 */
	struct cgroup_layout layout;
	TRY(cgroup_layout_probe(rt->arena, &layout, err));
	bool direct_io = !cgroup_layout_on_v1(&layout, "memory");
	return disk_create(rt->arena, dir, rt->shared_dir, bytes, inodes, direct_io, disk, err);
}

/* A tmpfs enforces the same quota, so a host that cannot provide the disk gets only a warning. */
void sandbox_create_disk(const struct runtime *rt, enum disk_place place, struct preparation *prep,
			 struct disk *disk)
{
	struct error err;

	if (place == DISK_IN_MEMORY)
		return;
	if (create(rt, place, &prep->profile, disk, &err) == 0) {
		prep->options.host_disk =
			arena_copy(rt->arena, &(struct plan_disk){ disk->mount_fd, disk->path },
				   sizeof(struct plan_disk));
		return;
	}

	disk_close(disk);
	/* The files of a sandbox that lasts must leave room to run `rm`. */
	uint64_t *bytes = &prep->profile.limits.of[LIMIT_DISK];
	if (prep->options.idle)
		*bytes = limit_lower(
			*bytes, profile_limit(&prep->profile, LIMIT_MEMORY, 0 /* asked */) / 2);
	if (place != DISK_WITH_QUOTA_IF_POSSIBLE)
		log_write(
			LOG_WARNING,
			"the sandbox's files are kept in memory, and count towards --memory: %s%s",
			err.text,
			place == DISK_WITH_QUOTA ?
				"; to use the host's disk with no quota, pass --disk none" :
				"");
}
