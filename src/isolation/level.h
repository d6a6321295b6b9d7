/*
 * Isolation levels: a stronger wall inside the ordinary jail.
 *
 * The container's root is built as always, and then becomes JAIL_GUEST in a root of ours.  The jail
 * runs the level's runner, which starts the engine and stands in for the workload: its streams,
 * signals and exit status are the workload's.  So the cgroup, the sealed network, the monitor and
 * every lifecycle command work as at the process level.
 */
#pragma once

#include "plan/build.h"

/* What a level gets to change before its jail is planned. */
struct jail {
	struct arena *arena;
	const struct host_facts *host;
	const struct oci_config *workload; /* as hardened */
	struct profile profile;            /* `hardened` puts our allow-list on the runner */
	/*
	 * At first: the workload's namespaces, user, labels and filter, no capabilities, the host's
	 * system folders read-only, a masked /proc, the standard /dev, and a tmpfs on /run.
	 */
	struct oci_config config;
	plan_files files;
};

struct level {
	const char *runner; /* a program in libexec; see job.h */
	bool hides_image;   /* JAIL_GUEST holds only the mounts, and the image is JAIL_IMAGE */
	bool ends_execs;    /* an exec's process dies with its runner, so it can have a timeout */
	bool holds_execs;  /* it also lives in its runner's cgroup, so it can have a memory limit */
	bool fixed_size;   /* `update` cannot change its memory or processes */
	bool own_loopback; /* it has no way into the jail's network, and so cannot share one */

	/* Whether the host has what it needs.  `found` says what, and an error says how to get it.
	 */
	int (*probe)(struct arena *arena, const char **found, struct error *err);
	/* Refuses what it cannot honour, and adds mounts and devices.  Not for an exec. */
	int (*add_mounts)(struct jail *jail, struct error *err);
	/* These may be NULL.  The first changes the runner's process, for an exec too. */
	void (*set_privileges)(struct jail *jail);
	/* Adds what the engine itself needs to the cgroup's limits. */
	void (*add_overhead)(struct oci_resources *resources);
};

extern const struct level level_gvisor, level_microvm, level_wasm;

/* NULL for the process level. */
const struct level *level_of(enum isolation isolation);

/* A program's real path, from PATH or the usual folders; NULL if it is missing. */
const char *level_find_program(struct arena *arena, const char *name);

/* Shows a path of the host's in the jail, read-only.  The source may have links in it. */
int jail_bind_readonly(struct jail *jail, const char *source, const char *path, struct error *err);

/* Shows a program as JAIL_BACKEND/bin/`name`, with the libraries that were installed beside it. */
int jail_bind_backend(struct jail *jail, const char *program, const char *name, struct error *err);

/* Gives the runner root's ids and these capabilities, which blanks separate. */
void jail_grant(struct jail *jail, const char *capabilities);
