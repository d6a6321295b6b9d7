/* Choosing the path of a container's cgroup, and creating its directories. */
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cgroup/internal.h"
#include "cgroup/stats.h"

enum { MAKE_TRIES = 16 };

static bool is_needed(const struct cgroup_dir *dir, const cgroup_settings *settings)
{
	LIST_EACH(setting, *settings)
		if (setting->v1 && text_has_word(dir->controllers, setting->controller))
			return true;
	return false;
}

/*
 * Stores the number of missing path components in dir->made.  Returns false, with errno set, unless
 * the deepest existing directory is writable.
 */
static bool count_missing(struct cgroup_dir *dir)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s", dir->path);
	for (dir->made = 0; access(path, F_OK) < 0; dir->made++) {
		if (errno != ENOENT || !strrchr(path, '/'))
			return false;
		*strrchr(path, '/') = '\0';
	}
	return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

/* Returns whether count_missing() failed for lack of permission, and not for another reason. */
static bool is_forbidden(void)
{
	return errno == EACCES || errno == EPERM || errno == EROFS;
}

static int creation_error(const struct cgroup_dir *dir, bool rootless, struct error *err)
{
	error_sys(err, "make the cgroup %s", dir->path);
	if (!rootless)
		return error_add(err, "mount " CGROUP_ROOT " writable");
	err->kind = ERROR_NO_DELEGATION;
	return error_add(err, "limits need a delegated cgroup: on a cgroup v2 host, run under "
			      "`systemd-run --user --scope -p Delegate=yes`");
}

static struct cgroup_dir *add_dir(struct arena *arena, struct cgroup *cgroup, const char *mount,
				  const char *base, const char *path)
{
	struct cgroup_dir *dir = LIST_PUSH(arena, &cgroup->dirs);

	dir->path =
		arena_printf(arena, "%s%s", mount, path_clean(arena, path_from(arena, base, path)));
	return dir;
}

const char *cgroup_mount_name(const char *controllers)
{
	return text_starts(controllers, "name=") ? controllers + strlen("name=") : controllers;
}

static const char *mount_of(struct arena *arena, const struct cgroup_hierarchy *v1)
{
	return path_from(arena, CGROUP_ROOT, cgroup_mount_name(v1->controllers));
}

/*
 * Returns 1 if a hierarchy is mounted in CGROUP_ROOT, and 0 if not: /proc/self/cgroup also lists
 * those that are mounted elsewhere, or no longer at all.
 */
static int check_mounted(struct arena *arena, const struct cgroup_hierarchy *v1, struct error *err)
{
	const char *mount = mount_of(arena, v1);
	struct statfs fs;

	if (statfs(mount, &fs) < 0)
		return errno == ENOENT || errno == EACCES ? 0 : error_sys(err, "stat %s", mount);
	return fs.f_type == CGROUP_SUPER_MAGIC;
}

static int plan_v1(struct arena *arena, const struct cgroup_hierarchy *v1,
		   const struct cgroup_request *request, struct cgroup *cgroup, struct error *err)
{
	struct cgroup_dir *dir =
		add_dir(arena, cgroup, mount_of(arena, v1), v1->own, request->path);

	dir->controllers = v1->controllers;
	bool needed = is_needed(dir, &request->settings);
	bool wanted = request->path_from_bundle;
	dir->joined = (needed || wanted) && count_missing(dir);
	/* A hierarchy that is wanted only for its statistics may be out of our reach. */
	if (!dir->joined && (needed || (wanted && !is_forbidden())))
		return creation_error(dir, request->rootless, err);
	return 0;
}

int cgroup_plan(struct arena *arena, const struct cgroup_layout *layout,
		const struct cgroup_request *request, struct cgroup *cgroup, struct error *err)
{
	*cgroup = (struct cgroup){
		.mount = layout->mount,
		.all_controllers = request->path_from_bundle && !layout->hybrid,
	};
	if (request->systemd)
		return scope_plan(arena, layout, request, cgroup, err);

	/*
	 * Use a sibling on v2: the runtime's cgroup has processes, so its children get no
	 * controllers.
	 */
	const char *base = layout->hybrid ? layout->own : path_from(arena, layout->own, "..");
	struct cgroup_dir *dir = add_dir(arena, cgroup, layout->mount, base, request->path);
	dir->joined = true;
	if (!count_missing(dir)) {
		/*
		 * Root owns a login session's cgroup, but the user's systemd can delegate a scope.
		 */
		if (!request->path_from_bundle && !layout->hybrid && scope_has_user_manager())
			return scope_plan(arena, layout, request, cgroup, err);
		if (!request->rootless || request->settings.count)
			return creation_error(dir, request->rootless, err);
		cgroup->dirs.count = 0; /* rootless and without limits: run with no cgroup */
		return 0;
	}
	if (!dir->made && !cgroup_has_event(dir->path, "populated 0"))
		return error_set(err, EBUSY,
				 "the cgroup %s is in use; give each container its own cgroupsPath",
				 dir->path);
	if (!dir->made && cgroup_has_event(dir->path, "frozen 1"))
		return error_set(err, EBUSY, "the cgroup %s is frozen; thaw it, or choose another",
				 dir->path);

	LIST_EACH(v1, layout->v1)
		TRY(plan_v1(arena, v1, request, cgroup, err));
	if (!request->path_from_bundle)
		return 0;
	LIST_EACH(v1, layout->other_v1) {
		int mounted = check_mounted(arena, v1, err);
		TRY(mounted > 0 ? plan_v1(arena, v1, request, cgroup, err) : mounted);
	}
	return 0;
}

bool cgroup_extend(struct cgroup *cgroup, const cgroup_settings *settings)
{
	bool extended = false;

	LIST_EACH(dir, cgroup->dirs) {
		if (!dir->joined && is_needed(dir, settings)) {
			count_missing(dir);
			dir->joined = extended = true;
		}
	}
	return extended;
}

int cgroup_exempt_from_memory(struct arena *arena, const struct cgroup *cgroup, pid_t pid,
			      struct error *err)
{
	struct cgroup_layout layout;

	if (!cgroup_stat(cgroup, CGROUP_MEMORY_LIMIT))
		return 0;
	TRY(cgroup_layout_probe(arena, &layout, err));

	const char *own = arena_printf(arena, "%s%s", layout.mount, layout.own);
	LIST_EACH(v1, layout.v1)
		if (text_has_word(v1->controllers, "memory"))
			own = arena_printf(arena, "%s%s", mount_of(arena, v1), v1->own);
	if (cgroup_write(own, "cgroup.procs", arena_printf(arena, "%d", pid)) < 0)
		return error_sys(err, "move process %d to the cgroup %s", pid, own);
	return 0;
}

/* Copies the parent's CPUs and nodes to a v1 cpuset with none, which would accept no process. */
static int inherit_cpuset(const char *path)
{
	static const char *const files[][2] = { { "cpuset.cpus", "../cpuset.cpus" },
						{ "cpuset.mems", "../cpuset.mems" } };
	char value[4096];

	ARRAY_EACH(file, files)
		/* An empty list is one byte long: its newline. */
		if (cgroup_read(path, (*file)[0], value, sizeof value) == 1 &&
		    (cgroup_read(path, (*file)[1], value, sizeof value) < 0 ||
		     cgroup_write(path, (*file)[0], value) < 0))
			return -1;
	return 0;
}

static int make_with_parents(char *path, bool cpuset)
{
	if (strlen(path) <= strlen(CGROUP_ROOT))
		return 0;
	/* A cpuset gets no shortcut, since each of its parents may need inherit_cpuset() too. */
	if (!cpuset && (mkdir(path, 0755) == 0 || errno == EEXIST))
		return 0;

	char *slash = strrchr(path, '/');
	*slash = '\0';
	int result = make_with_parents(path, cpuset);
	*slash = '/';
	if (result < 0 || (mkdir(path, 0755) < 0 && errno != EEXIST))
		return -1;
	return cpuset ? inherit_cpuset(path) : 0;
}

int cgroup_make(const struct cgroup_dir *dir, struct error *err)
{
	bool cpuset = dir->controllers && text_has_word(dir->controllers, "cpuset");
	char path[PATH_MAX];

	/*
	 * Retry: another container's `delete` may remove a shared parent between two mkdir() calls.
	 */
	snprintf(path, sizeof path, "%s", dir->path);
	for (int i = 0; i < MAKE_TRIES; i++) {
		if (make_with_parents(path, cpuset) == 0)
			return 0;
		if (errno != ENOENT && errno != ENODEV)
			break;
	}
	return error_sys(err, "make the cgroup %s", dir->path);
}
