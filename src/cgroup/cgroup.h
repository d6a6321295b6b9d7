/*
 * A container's cgroup.  Its v2 directory is always the one used to kill and freeze the processes
 * and to filter devices.  On a hybrid host, which mounts both versions of cgroups, v1 directories
 * supply the controllers that v2 lacks.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "cgroup/layout.h"

struct cgroup_dir {
	const char *path;
	const char *controllers; /* of a v1 hierarchy; NULL for v2 */
	bool joined;             /* false: unused, but recorded in case `update` adds a limit */
	/* how many trailing components of `path` the runtime creates and removes */
	uint32_t made;
};

/* The systemd unit that contains a cgroup: see scope.h. */
struct cgroup_scope {
	const char *unit, *slice;
	uint32_t manager; /* the uid whose systemd instance has the unit; 0 for the system's */
	string_list properties; /* annotations as "KEY=VALUE" (unit_property.h); not recorded */
};

/* A container's cgroup directories.  A rootless container without a cgroup has none. */
struct cgroup {
	const char *mount;            /* the mount point of cgroup v2 */
	LIST(struct cgroup_dir) dirs; /* v2 comes first */
	struct cgroup_scope *scope;   /* NULL without the systemd driver */
	bool all_controllers; /* cgroup_create() enables every v2 controller; not recorded */
};

/* Which failures to write a setting are tolerated, and when it is written. */
enum cgroup_need {
	CGROUP_REQUIRED,
	CGROUP_IF_PRESENT,   /* skipped if the file is missing */
	CGROUP_IF_SWAP,      /* skipped if the file is missing and the host has no swap */
	CGROUP_TENTATIVE,    /* any failure is ignored: a later setting writes the file again */
	CGROUP_AFTER_LAUNCH, /* required, but written late, since it would hinder set-up */
};

/* One value to write to one cgroup file. */
struct cgroup_setting {
	const char *field; /* of linux.resources, for messages */
	const char *controller, *file, *value;
	bool v1;
	enum cgroup_need need;
	const struct cgroup_setting *otherwise; /* written instead if `file` is missing */
};

typedef LIST(struct cgroup_setting) cgroup_settings;
typedef LIST(pid_t) cgroup_pids;

struct cgroup_request {
	/*
	 * Relative to the mount point if it starts with "/".  Otherwise relative to the runtime's
	 * own cgroup on a hybrid host, and to that cgroup's parent on a v2 host.
	 */
	const char *path;
	cgroup_settings settings;
	/*
	 * The bundle named the path.  The parents' limits must then hold in every hierarchy, and an
	 * engine may read statistics there, so the cgroup gets every controller.
	 */
	bool path_from_bundle;
	bool rootless, systemd;
};

/* Computes the cgroup's directories without creating them, so that they can be recorded first. */
int cgroup_plan(struct arena *arena, const struct cgroup_layout *layout,
		const struct cgroup_request *request, struct cgroup *cgroup, struct error *err);

/* Creates the directories, and writes all settings except those with CGROUP_AFTER_LAUNCH. */
int cgroup_create(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/* Writes the settings with CGROUP_AFTER_LAUNCH. */
int cgroup_apply_late(const struct cgroup *cgroup, const cgroup_settings *settings,
		      struct error *err);

/* Fails with ENOTSUP, and advice on delegation, if the container has no cgroup. */
int cgroup_require(const struct cgroup *cgroup, struct error *err);

/*
 * Marks as joined the unused v1 directories that new settings need.  Returns true if there were
 * any; the caller must then record the cgroup again before cgroup_update() creates them.
 */
bool cgroup_extend(struct cgroup *cgroup, const cgroup_settings *settings);

/* Writes new settings, after moving the container's processes into any new v1 directories. */
int cgroup_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/* Returns a descriptor of the v2 directory, or of its existing descendant `below` if not NULL. */
int cgroup_open(const struct cgroup *cgroup, const char *below, struct error *err);

/* Moves the calling process into the v1 directories. */
int cgroup_join_v1(const struct cgroup *cgroup, struct error *err);

/* Moves another process, which must have one thread, into every directory that is in use. */
int cgroup_add_process(const struct cgroup *cgroup, pid_t pid, struct error *err);

/*
 * Moves a process with one thread out from under the cgroup's memory limit, into the caller's own
 * cgroup.  An OOM kill at that limit then cannot choose it.  Does nothing if there is no limit.
 */
int cgroup_exempt_from_memory(struct arena *arena, const struct cgroup *cgroup, pid_t pid,
			      struct error *err);

/* Returns the directory with a controller's files: the v1 one if joined, else the v2 one. */
const struct cgroup_dir *cgroup_dir_of(const struct cgroup *cgroup, const char *controller);

/* A cgroup directory, and where to bind it in the container. */
struct cgroup_view {
	const struct cgroup_dir *dir;
	const char *destination;
};

typedef LIST(struct cgroup_view) cgroup_views;

/*
 * Returns the bind mounts that implement a mount of `type` cgroup or cgroup2.  That is the v2
 * directory at `destination`, or for the type cgroup on a hybrid host, a subdirectory of
 * `destination` for each controller.
 */
cgroup_views cgroup_views_at(struct arena *arena, const struct cgroup *cgroup, const char *type,
			     const char *destination);

/* The remaining functions act on the v2 directory and all of its descendants. */

/* Appends the pid of every process in the cgroup to `pids`. */
int cgroup_list(struct arena *arena, const struct cgroup *cgroup, cgroup_pids *pids,
		struct error *err);

/* Freezes the cgroup and waits until it is frozen, or thaws it.  A timeout leaves it thawed. */
int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);

/* Returns whether the cgroup is frozen. */
bool cgroup_is_frozen(const struct cgroup *cgroup);

/* Sends SIGKILL to every process, without waiting.  A missing cgroup is not an error. */
int cgroup_kill(const struct cgroup *cgroup, struct error *err);

/* Sends a signal to every process, freezing the cgroup meanwhile so that no new child is missed. */
int cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err);

/*
 * Kills the processes, waits for them, and removes the directories that the runtime created.  A
 * directory that is already gone, or was never created, is not an error.
 */
int cgroup_destroy(const struct cgroup *cgroup, struct error *err);
