/*
 * The id maps of a sandbox's binds.  In a mount's map, `container_id` is the id on disk.  Hardening
 * moves each `host_id` below IDRANGE_SIZE into the container's own range.
 */
#include <sys/param.h>

#include "sandbox/internal.h"
#include "state/idrange.h"

enum { NOBODY = 65534 };

/*
 * Maps the ids on disk from `first` up to `end` to ids that no container has.  Inside, they appear
 * as nobody and grant nothing.  Left unmapped, they would make the kernel refuse every change to
 * such a file, even one that its mode allows, and its removal too.
 */
static void map_others(struct arena *arena, uint32_t first, uint32_t end, oci_id_mappings *map)
{
	uint32_t low_end = MIN(end, (uint32_t)IDRANGE_FIRST - IDRANGE_SIZE);
	uint32_t high_first = MAX(first, IDRANGE_FIRST + (uint32_t)IDRANGE_COUNT * IDRANGE_SIZE);

	if (first < low_end)
		*LIST_PUSH(arena, map) =
			(struct oci_id_mapping){ first, first + IDRANGE_SIZE, low_end - first };
	if (high_first < end)
		*LIST_PUSH(arena, map) =
			(struct oci_id_mapping){ high_first, high_first, end - high_first };
}

static void map_ids(struct arena *arena, uint32_t owner, uint32_t user, bool writable,
		    enum isolation isolation, oci_id_mappings *map)
{
	uint32_t root = owner; /* the id on disk of the sandbox's root, if it has one */

	*LIST_PUSH(arena, map) = (struct oci_id_mapping){ owner, user, 1 };
	if (!writable)
		return;

	/* gVisor creates a file as root and then changes its owner.  On disk, root is nobody. */
	if (isolation == ISOLATION_GVISOR && user != 0) {
		root = owner == NOBODY ? NOBODY - 1 : NOBODY;
		*LIST_PUSH(arena, map) = (struct oci_id_mapping){ root, 0, 1 };
	}
	map_others(arena, 0, MIN(owner, root), map);
	map_others(arena, MIN(owner, root) + 1, MAX(owner, root), map);
	map_others(arena, MAX(owner, root) + 1, UINT32_MAX, map);
}

void sandbox_map_owner(const struct runtime *rt, const struct stat *source, bool writable,
		       struct preparation *prep, struct oci_mount *mount)
{
	const struct oci_user *user = &prep->config.process->user;

	/* Without root, the user namespace already makes the sandbox's user the caller. */
	if (rt->rootless)
		return;
	map_ids(rt->arena, source->st_uid, user->uid, writable, prep->profile.isolation,
		&mount->uid_mappings);
	map_ids(rt->arena, source->st_gid, user->gid, writable, prep->profile.isolation,
		&mount->gid_mappings);

	/* If a filesystem cannot map ids, its files appear as nobody's, which grants less. */
	prep->options.idmap_optional = true;
}
