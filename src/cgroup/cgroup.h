/*
 * A container's cgroup.  Its v2 directory always owns the processes: kill, freeze and devices.
 * On a hybrid host, v1 directories beside it supply the controllers that v2 lacks.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "cgroup/layout.h"

struct cgroup_dir {
	const char *path;
	const char *controllers; /* of a v1 hierarchy; NULL for v2 */
	bool joined;             /* false: a place kept for a limit that `update` may add */
	uint32_t made;           /* how many of the last components of `path` are ours to remove */
};

/* The systemd unit that a cgroup lies in: see scope.h. */
struct cgroup_scope {
	const char *unit, *slice;
	uint32_t manager; /* the user whose systemd has it; 0 for the system's */
};

/* With no directories, it stands for a rootless container that has no cgroup. */
struct cgroup {
	const char *mount;            /* of v2 */
	LIST(struct cgroup_dir) dirs; /* v2 comes first */
	struct cgroup_scope *scope;   /* NULL without the systemd driver */
};

enum cgroup_need {
	CGROUP_REQUIRED,
	CGROUP_IF_PRESENT,   /* a missing file is no fault */
	CGROUP_IF_SWAP,      /* nor is it on a host with no swap */
	CGROUP_TENTATIVE,    /* no failure is: a later setting writes the file again */
	CGROUP_AFTER_LAUNCH, /* required, but it would get in the way of set-up */
};

struct cgroup_setting {
	const char *field; /* of linux.resources, for messages */
	const char *controller, *file, *value;
	bool v1;
	enum cgroup_need need;
	const struct cgroup_setting *otherwise; /* if `file` is missing */
};

typedef LIST(struct cgroup_setting) cgroup_settings;
typedef LIST(pid_t) cgroup_pids;

struct cgroup_request {
	const char *path; /* from the mount point if absolute, else from near our own cgroup */
	cgroup_settings settings;
	bool observed; /* an engine reads its statistics, so join every v1 hierarchy that has any */
	bool rootless, systemd;
};

/* Works out the directories and changes nothing, so that they can be recorded first. */
int cgroup_place(struct arena *arena, const struct cgroup_layout *layout,
		 const struct cgroup_request *request, struct cgroup *cgroup, struct error *err);

/* Makes the directories and writes the settings, but for those that come after the launch. */
int cgroup_create(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);
int cgroup_apply_late(const struct cgroup *cgroup, const cgroup_settings *settings,
		      struct error *err);

/* Fails if there are no directories. */
int cgroup_require(const struct cgroup *cgroup, struct error *err);

/* Marks the v1 directories that new settings need.  If there are any, record them first. */
bool cgroup_extend(struct cgroup *cgroup, const cgroup_settings *settings);
int cgroup_update(const struct cgroup *cgroup, const cgroup_settings *settings, struct error *err);

/* The v2 directory, or the existing one at `below` if that is not NULL. */
int cgroup_open(const struct cgroup *cgroup, const char *below, struct error *err);

/* Moves the calling process into the v1 directories. */
int cgroup_join_v1(const struct cgroup *cgroup, struct error *err);

/* The directory that has this controller's files: its v1 one if joined, else the v2 one. */
const struct cgroup_dir *cgroup_dir_of(const struct cgroup *cgroup, const char *controller);

struct cgroup_view {
	const struct cgroup_dir *dir;
	const char *destination;
};

typedef LIST(struct cgroup_view) cgroup_views;

/* For a mount of type cgroup or cgroup2: v2 alone at `destination`, or a folder there for each. */
cgroup_views cgroup_views_at(struct arena *arena, const struct cgroup *cgroup, const char *type,
			     const char *destination);

/* The rest act on the whole tree below the v2 directory. */

int cgroup_list(struct arena *arena, const struct cgroup *cgroup, cgroup_pids *pids,
		struct error *err);
int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);
bool cgroup_is_frozen(const struct cgroup *cgroup);
int cgroup_kill(const struct cgroup *cgroup, struct error *err);
int cgroup_signal(const struct cgroup *cgroup, int signal, struct error *err);

/* Kills, waits and removes.  What is already gone, or was never made, is no fault. */
int cgroup_destroy(const struct cgroup *cgroup, struct error *err);
