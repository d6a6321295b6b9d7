/* The cgroup mounts in a container: only its own cgroup, arranged as on the host. */
#include "base/text.h"
#include "cgroup/internal.h"

cgroup_views cgroup_views_at(struct arena *arena, const struct cgroup *cgroup, const char *type,
			     const char *destination)
{
	cgroup_views views = { 0 };

	LIST_EACH(dir, cgroup->dirs) {
		char *names =
			arena_printf(arena, "%s", cgroup_mount_name(dir->controllers ?: "unified"));

		if (text_equal(cgroup->mount, CGROUP_ROOT) || text_equal(type, "cgroup2")) {
			*LIST_PUSH(arena, &views) = (struct cgroup_view){ dir, destination };
			break;
		}
		for (const char *name; dir->joined && (name = strsep(&names, ","));)
			*LIST_PUSH(arena, &views) =
				(struct cgroup_view){ dir, arena_printf(arena, "%s/%s", destination,
									name) };
	}
	return views;
}
