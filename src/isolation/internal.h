/*
 * What the isolation levels above process (gvisor, microvm and wasm) have in common.
 *
 * Each runs the workload under a backend (runsc, QEMU or wasmer), and the backend in an ordinary
 * container, the jail.  The workload's root is built as at the process level, and is then mounted
 * at JAIL_WORKLOAD_ROOT in the jail's root.
 *
 * The jail's program is the level's runner.  It starts the backend, and forwards the workload's
 * streams, signals and exit status.  So the cgroup, the sealed network, the monitor and every
 * lifecycle command work as at the process level.
 */
#pragma once

#include "plan/build.h"

/* The jail's configuration, which a level adjusts before the jail is planned. */
struct jail {
	struct arena *arena;
	const struct host_facts *host;
	const struct oci_config *workload; /* the workload's config, after hardening */
	struct profile profile;            /* `hardened` gives the runner our seccomp filter */
	/*
	 * Starts out with the workload's namespaces, user, labels and seccomp filter, no
	 * capabilities, the host's system directories read-only, a masked /proc, the standard /dev,
	 * and a tmpfs on /run.
	 */
	struct oci_config config;
	plan_files files;
};

/* The properties of one isolation level, and the functions that configure its jail. */
struct level {
	const char *runner; /* a program in libexec; see protocol/runner_spec.h */
	/* The AppArmor profile of a hardened container's jail.  NULL keeps the workload's. */
	const char *apparmor_profile;
	bool hides_image;   /* JAIL_WORKLOAD_ROOT has only the mounts; the image is at JAIL_IMAGE */
	bool can_kill_exec; /* killing an exec's runner kills the exec's process too */
	bool execs_in_cgroup; /* an exec's process is in its runner's cgroup */
	bool passes_extra_fd; /* the runner takes a descriptor 3: see protocol/runner_spec.h */
	bool private_network; /* the workload cannot reach the jail's network namespace */
	int file_cache_ms;    /* see isolation_file_cache_ms() */

	/*
	 * Checks that the backend is installed, and describes it in `found`.  An error names what
	 * to install.
	 */
	int (*probe)(struct arena *arena, const char **found, struct error *err);
	/* Refuses new network rules that could have no effect at the level.  May be NULL. */
	int (*check_rules)(const struct egress *egress, struct error *err);
	/*
	 * Refuses what the level cannot enforce, and adds the mounts and devices that the backend
	 * needs.  Not called for an exec.
	 */
	int (*add_mounts)(struct jail *jail, struct error *err);
	/* Sets the runner's privileges, for an exec too.  May be NULL. */
	void (*set_privileges)(struct jail *jail);
	/* Changes a memory limit that the backend enforces, given the jail's root.  May be NULL. */
	int (*limit_memory)(int root_fd, uint64_t bytes, struct error *err);
	/* Raises the cgroup's limits by what the backend itself uses.  May be NULL. */
	void (*add_overhead)(struct oci_resources *resources);
};

extern const struct level level_gvisor, level_microvm, level_wasm;

/* jail.c */

/*
 * Searches PATH, the usual directories, and then `more_dirs` (separated by colons) for a program.
 * Returns its path with symbolic links resolved, or NULL if it is missing.
 */
const char *level_find_program(struct arena *arena, const char *name, const char *more_dirs);

/*
 * Adds a read-only bind mount of the host's `source` at `path` in the jail.  Symbolic links in
 * `source` are followed.
 */
int jail_bind_readonly(struct jail *jail, const char *source, const char *path, struct error *err);

/*
 * Binds `program` at JAIL_BACKEND/bin/`name`, and the directory ../lib beside it, if there is one,
 * at JAIL_BACKEND/lib.
 */
int jail_bind_backend(struct jail *jail, const char *program, const char *name, struct error *err);

/* Makes the runner root with exactly `capabilities`, a list of names separated by spaces. */
void jail_grant(struct jail *jail, const char *capabilities);
