/* Writing settings into a cgroup, and enabling the controllers that they need. */
#include <limits.h>
#include <stdio.h>
#include <sys/sysinfo.h>

#include "base/text.h"
#include "cgroup/internal.h"

/* Engines read these controllers' statistics, so a container gets them where it can. */
static const char statistics_controllers[] = "memory pids cpu io";

static bool has_controller(const char *dir, const char *controller)
{
	char list[256];

	cgroup_read(dir, "cgroup.controllers", list, sizeof list);
	return text_has_word(list, controller);
}

/*
 * Enables a controller in every ancestor, from the mount point down, and returns whether the cgroup
 * then has it.  Failed writes are ignored, since only that outcome matters.
 */
static bool enable_controller(const struct cgroup *cgroup, const char *controller)
{
	const char *path = cgroup->dirs.items[0].path;
	char parent[PATH_MAX], word[64];

	if (has_controller(path, controller))
		return true;
	if (!has_controller(cgroup->mount, controller))
		return false;

	snprintf(word, sizeof word, "+%s", controller);
	for (const char *end = path + strlen(cgroup->mount); end; end = strchr(end + 1, '/')) {
		snprintf(parent, sizeof parent, "%.*s", (int)(end - path), path);
		cgroup_write(parent, "cgroup.subtree_control", word);
	}
	return has_controller(path, controller);
}

static int require_controllers(const struct cgroup *cgroup, const cgroup_settings *settings,
			       struct error *err)
{
	const char *previous = "cgroup"; /* the cgroup.* files need no controller */

	LIST_EACH(setting, *settings) {
		if (setting->v1 || text_equal(setting->controller, previous) ||
		    text_equal(setting->controller, "cgroup"))
			continue;
		previous = setting->controller;
		if (!enable_controller(cgroup, setting->controller))
			return error_set(
				err, ENOTSUP,
				"cannot enforce linux.resources.%s: the cgroup %s cannot get "
				"the %s controller; enable it in the parents' "
				"cgroup.subtree_control, or do without the limit (\"none\" in "
				"the profile's \"limits\" or as a sandbox option)",
				setting->field, cgroup->dirs.items[0].path, setting->controller);
	}
	return 0;
}

static bool host_has_swap(void)
{
	struct sysinfo info;
	return sysinfo(&info) < 0 || info.totalswap > 0;
}

static int write_setting(const struct cgroup *cgroup, const struct cgroup_setting *setting,
			 struct error *err)
{
	const struct cgroup_dir *dir =
		setting->v1 ? cgroup_dir_of(cgroup, setting->controller) : cgroup->dirs.items;

	if (cgroup_write(dir->path, setting->file, setting->value) == 0 ||
	    setting->need == CGROUP_TENTATIVE)
		return 0;
	if (errno != ENOENT)
		return error_sys(err,
				 "cannot enforce linux.resources.%s: write \"%.200s\" to %s/%s",
				 setting->field, setting->value, dir->path, setting->file);

	if (setting->otherwise)
		return write_setting(cgroup, setting->otherwise, err);
	if (setting->need == CGROUP_IF_PRESENT ||
	    (setting->need == CGROUP_IF_SWAP && !host_has_swap()))
		return 0;
	return error_set(
		err, ENOTSUP, "cannot enforce linux.resources.%s: this kernel has no %s; %s",
		setting->field, setting->file,
		setting->need == CGROUP_IF_SWAP ? "boot with swapaccount=1, or turn swap off" :
						  "remove the setting");
}

int cgroup_apply(const struct cgroup *cgroup, const cgroup_settings *settings, bool late,
		 struct error *err)
{
	LIST_EACH(setting, *settings)
		if ((setting->need == CGROUP_AFTER_LAUNCH) == late)
			TRY(write_setting(cgroup, setting, err));
	return 0;
}

int cgroup_create(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err)
{
	if (!cgroup->dirs.count)
		return 0;
	TRY(scope_start(cgroup, settings, err));
	LIST_EACH(dir, cgroup->dirs)
		if (dir->joined)
			TRY(cgroup_make(dir, err));

	char offered[256], present[256] = "";
	cgroup_read(cgroup->mount, "cgroup.controllers", offered, sizeof offered);
	if (*offered) /* a hybrid host has none */
		cgroup_read(cgroup->dirs.items[0].path, "cgroup.controllers", present,
			    sizeof present);
	for (char *name, *rest = offered; (name = strtok_r(rest, " \n", &rest));)
		if ((cgroup->all_controllers || text_has_word(statistics_controllers, name)) &&
		    !text_has_word(present, name))
			enable_controller(cgroup, name);

	TRY(require_controllers(cgroup, settings, err));
	return cgroup_apply(cgroup, settings, false /* late */, err);
}

int cgroup_apply_late(const struct cgroup *cgroup, const cgroup_settings *settings,
		      struct error *err)
{
	return cgroup_apply(cgroup, settings, true, err);
}

static bool is_empty_v1(const struct cgroup_dir *dir)
{
	char first[2];
	return dir->controllers && dir->joined && cgroup_takes_limits(dir->controllers) &&
	       cgroup_read(dir->path, "cgroup.procs", first, sizeof first) <= 0;
}

/* Creates the newly joined v1 directories, and moves every process into them. */
static int populate_new_v1(const struct cgroup *cgroup, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	cgroup_pids pids = { 0 };

	TRY(cgroup_list(&arena, cgroup, &pids, err));
	LIST_EACH(dir, cgroup->dirs) {
		if (!is_empty_v1(dir))
			continue;
		TRY(cgroup_make(dir, err));
		LIST_EACH(pid, pids)
			if (cgroup_write(dir->path, "cgroup.procs",
					 arena_printf(&arena, "%d", *pid)) < 0 &&
			    errno != ESRCH)
				return error_sys(err, "move process %d to %s", *pid, dir->path);
	}
	return 0;
}

static bool has_empty_v1(const struct cgroup *cgroup)
{
	LIST_EACH(dir, cgroup->dirs)
		if (is_empty_v1(dir))
			return true;
	return false;
}

int cgroup_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err)
{
	if (has_empty_v1(cgroup)) {
		/* Freeze first, so that no process forks a child that is not moved. */
		bool was_frozen = cgroup_is_frozen(cgroup);
		TRY(cgroup_freeze(cgroup, true, err));
		int result = populate_new_v1(cgroup, err);
		if (!was_frozen)
			TRY(cgroup_freeze(cgroup, false, err));
		TRY(result);
	}
	TRY(require_controllers(cgroup, settings, err));
	TRY(cgroup_apply(cgroup, settings, false /* late */, err));
	TRY(cgroup_apply(cgroup, settings, true /* late */, err));
	return scope_update(cgroup, settings, err);
}
