#include "cgroup/scope.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cgroup/internal.h"
#include "kernel/libexec.h"
#include "kernel/spawn.h"

#define HELPER "sbx-systemd"
#define USER_BUS "/run/user/%u/bus"
#define USER_MANAGER "/user.slice/user-%u.slice/user@%u.service"
#define UNIT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-\\"

enum { TIMEOUT_S = 60 };

typedef LIST(const char *) argument_list;

bool scope_is_supported(struct arena *arena)
{
	return access(libexec_path(arena, HELPER), X_OK) == 0;
}

/*
 * Returns whether a user's systemd is running.  A stopped one leaves its socket, but not its
 * cgroup.
 */
static bool has_bus(uid_t user)
{
	char path[64], cgroup[128];

	snprintf(path, sizeof path, USER_BUS, user);
	snprintf(cgroup, sizeof cgroup, CGROUP_ROOT USER_MANAGER, user, user);
	return user && access(path, F_OK) == 0 && access(cgroup, F_OK) == 0;
}

/*
 * Returns the uid whose systemd instance to use, or 0 for the system's.  A rootless engine runs the
 * runtime as root of a user namespace, so uid 0 is looked up in the uid map.
 */
static uid_t manager_of_caller(void)
{
	char map[128], *rest;

	if (geteuid() != 0)
		return geteuid();
	file_read_small(AT_FDCWD, "/proc/self/uid_map", map, sizeof map);
	uid_t outside = strtoul(map, &rest, 10) == 0 ? (uid_t)strtoul(rest, NULL, 10) : 0;
	return has_bus(outside) ? outside : 0;
}

bool scope_has_user_manager(void)
{
	return has_bus(manager_of_caller());
}

static const char *manager_cgroup(struct arena *arena, uid_t manager)
{
	return manager ? arena_printf(arena, USER_MANAGER, manager, manager) : "";
}

static bool is_unit(const char *name, const char *suffix)
{
	size_t length = strlen(name);

	return length <= NAME_MAX && length > strlen(suffix) && !strchr("_.-", *name) &&
	       !name[strspn(name, UNIT_CHARACTERS)] &&
	       text_equal(name + length - strlen(suffix), suffix);
}

/* Returns a slice's cgroup path ("/a.slice/a-b.slice" for "a-b.slice"), or NULL for a bad name. */
static const char *slice_cgroup(struct arena *arena, const char *slice)
{
	const char *path = "";

	if (text_equal(slice, "-.slice"))
		return path;
	if (!is_unit(slice, ".slice") || strstr(slice, "--") || strstr(slice, "-.slice"))
		return NULL;
	for (const char *dash = slice; (dash = strchr(dash + 1, '-'));)
		path = arena_printf(arena, "%s/%.*s.slice", path, (int)(dash - slice), slice);
	return arena_printf(arena, "%s/%s", path, slice);
}

static int name_units(struct arena *arena, const struct cgroup_request *request,
		      struct cgroup_scope *scope, struct error *err)
{
	char *rest = arena_printf(arena, "%s", request->path);
	const char *slice = "", *prefix = "";

	if (request->path_from_bundle) {
		slice = strsep(&rest, ":");
		prefix = strsep(&rest, ":");
	} else { /* the runtime made the name from the container's id */
		for (char *at = rest; *(at += strspn(at, UNIT_CHARACTERS));)
			*at = '_';
	}
	if (rest && *rest && !is_unit(rest, ".slice")) {
		scope->slice = *slice ? slice : scope->manager ? "user.slice" : "system.slice";
		scope->unit = arena_printf(arena, "%s%s%s.scope", prefix, *prefix ? "-" : "", rest);
		if (is_unit(scope->unit, ".scope") && slice_cgroup(arena, scope->slice))
			return 0;
	}
	return error_set(err, EINVAL,
			 "linux.cgroupsPath: \"%.200s\" names no scope; with --systemd-cgroup it "
			 "reads \"slice:prefix:name\", as in \"system.slice:sbx:job1\"",
			 request->path);
}

static int check_host(struct arena *arena, const struct cgroup_layout *layout, uid_t manager,
		      struct error *err)
{
	static const char other_driver[] = "or set the engine's cgroup driver to cgroupfs";

	if (access("/run/systemd/system", F_OK) < 0 && !has_bus(manager))
		return error_set(err, ENOTSUP,
				 "systemd does not run this host; leave out --systemd-cgroup, %s",
				 other_driver);
	if (layout->hybrid)
		return error_set(err, ENOTSUP,
				 "the systemd driver needs cgroup v2 alone; boot with "
				 "systemd.unified_cgroup_hierarchy=1, %s",
				 other_driver);
	if (manager && !has_bus(manager))
		return error_set(err, ENOTSUP,
				 "user %u has no bus at " USER_BUS
				 "; install dbus-user-session, and "
				 "log in or run `loginctl enable-linger`",
				 manager, manager);
	if (!scope_is_supported(arena))
		return error_set(err, ENOTSUP,
				 "the systemd driver needs %s; build with libsystemd and install "
				 "again, %s",
				 libexec_path(arena, HELPER), other_driver);
	return 0;
}

static const char *scope_dir(struct arena *arena, const struct cgroup_scope *scope)
{
	return arena_printf(arena, CGROUP_ROOT "%s%s/%s", manager_cgroup(arena, scope->manager),
			    slice_cgroup(arena, scope->slice), scope->unit);
}

int scope_plan(struct arena *arena, const struct cgroup_layout *layout,
	       const struct cgroup_request *request, struct cgroup *cgroup, struct error *err)
{
	struct cgroup_scope *scope = ARENA_NEW(arena, struct cgroup_scope);

	scope->manager = manager_of_caller();
	TRY(name_units(arena, request, scope, err));
	TRY(check_host(arena, layout, scope->manager, err));

	const char *dir = scope_dir(arena, scope);
	if (access(dir, F_OK) == 0)
		return error_set(err, EBUSY,
				 "the cgroup %s is in use; give each container its own cgroupsPath",
				 dir);
	*cgroup = (struct cgroup){ .mount = layout->mount,
				   .scope = scope,
				   .all_controllers = request->path_from_bundle };
	*LIST_PUSH(arena, &cgroup->dirs) = (struct cgroup_dir){
		.path = arena_printf(arena, "%s/container", dir), .joined = true, .made = 1
	};
	return 0;
}

/* Runs sbx-systemd with the NULL-terminated `arguments`, followed by the settings as FILE=VALUE. */
static int run_helper(struct arena *arena, uid_t manager, const char *const *arguments,
		      const cgroup_settings *settings, struct error *err)
{
	const char *env[] = { manager ? arena_printf(arena,
						     "DBUS_SESSION_BUS_ADDRESS=unix:path=" USER_BUS,
						     manager) :
					NULL,
			      NULL };
	argument_list argv = { 0 };

	*LIST_PUSH(arena, &argv) = HELPER;
	while (*arguments)
		*LIST_PUSH(arena, &argv) = *arguments++;
	LIST_EACH(first, *settings)
		for (const struct cgroup_setting *each = first; each; each = each->otherwise)
			*LIST_PUSH(arena, &argv) =
				arena_printf(arena, "%s=%s", each->file, each->value);

	return spawn_run(
		&(struct spawn){ libexec_path(arena, HELPER), argv.items, env, "/", "", TIMEOUT_S },
		err);
}

int scope_start(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct cgroup_scope *scope = cgroup->scope;

	if (!scope)
		return 0;
	const char *fixed[] = { "start", scope->unit, scope->slice, scope_dir(&arena, scope) };
	argument_list arguments = { 0 };

	ARRAY_EACH(argument, fixed)
		*LIST_PUSH(&arena, &arguments) = *argument;
	LIST_EACH(property, scope->properties)
		*LIST_PUSH(&arena, &arguments) = *property;
	return run_helper(&arena, scope->manager, arguments.items, settings, err);
}

int scope_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (!cgroup->scope)
		return 0;
	const char *arguments[] = { "update", cgroup->scope->unit, NULL };
	return run_helper(&arena, cgroup->scope->manager, arguments, settings, err);
}

/*
 * Starting a process in a cgroup needs write access to the common ancestor of that cgroup and the
 * caller's.  From a login session that ancestor is root's, so the caller first moves to a scope of
 * its own under the user's systemd.
 */
int scope_move_caller(const struct cgroup *cgroup, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup_layout layout;

	if (!cgroup->scope || !cgroup->scope->manager)
		return 0;
	TRY(cgroup_layout_probe(&arena, &layout, err));
	if (path_within(layout.own, manager_cgroup(&arena, cgroup->scope->manager)))
		return 0;

	const char *arguments[] = { "adopt",
				    arena_printf(&arena, "sbx-runtime-%d-%jd.scope", getpid(),
						 (intmax_t)clock_now_ms()),
				    NULL };
	return run_helper(&arena, cgroup->scope->manager, arguments, &(cgroup_settings){ 0 }, err);
}

int scope_end(const struct cgroup *cgroup, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct cgroup_scope *scope = cgroup->scope;
	struct backoff backoff = { 0 };

	if (!scope)
		return 0;
	/* A damaged record must not make this kill a service, or a whole slice. */
	if (!is_unit(scope->unit, ".scope") || !slice_cgroup(&arena, scope->slice))
		return error_set(err, EINVAL, "damaged state: \"%.200s\" is no scope", scope->unit);

	/* Wait until the scope is gone: an engine reuses the name when it restarts a container. */
	const char *dir = scope_dir(&arena, scope);
	do {
		if (cgroup_write(dir, "cgroup.kill", "1") == 0)
			continue;
		if (errno == ENOENT || errno == ENODEV)
			return 0; /* systemd has removed the scope */
		return error_sys(err, "write %s/cgroup.kill", dir);
	} while (backoff_wait(&backoff, TIMEOUT_S * 1000));
	return error_set(err, EBUSY, "systemd does not remove %s; stop it with systemctl",
			 scope->unit);
}
