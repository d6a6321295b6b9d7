#include "cgroup/layout.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "cgroup/internal.h"

/* The controllers whose limits and statistics are in cgroup v1 on a hybrid host. */
static const char *const v1_controllers[] = {
	"memory", "pids", "cpu", "cpuacct", "cpuset", "blkio"
};

static bool is_v2(const char *path)
{
	struct statfs fs;
	return statfs(path, &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC;
}

bool cgroup_takes_limits(const char *controllers)
{
	ARRAY_EACH(name, v1_controllers)
		if (text_has_word(controllers, *name))
			return true;
	return false;
}

int cgroup_layout_probe(struct arena *arena, struct cgroup_layout *layout, struct error *err)
{
	*layout = (struct cgroup_layout){ .hybrid = !is_v2(CGROUP_ROOT), .own = "/" };
	layout->mount = layout->hybrid ? CGROUP_ROOT "/unified" : CGROUP_ROOT;
	if (layout->hybrid && !is_v2(layout->mount))
		return error_set(err, ENOTSUP,
				 "cgroup v2 is mounted neither on " CGROUP_ROOT
				 " nor on " CGROUP_ROOT
				 "/unified; boot with systemd.unified_cgroup_hierarchy=1");

	struct file_text text = { 0 };
	TRY(file_read(arena, AT_FDCWD, "/proc/self/cgroup", 1 << 20, &text, err));
	for (char *line, *rest = text.data; (line = strsep(&rest, "\n"));) {
		/* A line is "ID:CONTROLLERS:PATH".  That of cgroup v2 has no controllers. */
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && !*controllers)
			layout->own = line;
		else if (line && layout->hybrid && cgroup_takes_limits(controllers))
			*LIST_PUSH(arena, &layout->v1) =
				(struct cgroup_hierarchy){ controllers, line };
		else if (line && layout->hybrid)
			*LIST_PUSH(arena, &layout->other_v1) =
				(struct cgroup_hierarchy){ controllers, line };
	}
	return 0;
}

bool cgroup_layout_on_v1(const struct cgroup_layout *layout, const char *controller)
{
	LIST_EACH(hierarchy, layout->v1)
		if (text_has_word(hierarchy->controllers, controller))
			return true;
	return false;
}
