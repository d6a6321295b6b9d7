/* The steps that turn a sandbox's options into a container's config. */
#pragma once

#include <sys/stat.h>

#include "prepare/prepare.h"
#include "sandbox/options.h"

/* configure.c */

/* The directories that a sandbox can write to, in the order of its launch's scratch_fds. */
extern const struct plan_file sandbox_writable[2];

/* Fills in the profile, config and plan options.  `snapshot` is a snapshot's directory, or NULL. */
int sandbox_configure(const struct runtime *rt, const struct sandbox_options *options,
		      const char *snapshot, struct preparation *prep, struct error *err);

/* host_paths.c */

/* Covers each known file in the host's /usr that may hold a password. */
int sandbox_cover_secrets(struct arena *arena, struct preparation *prep, struct error *err);

/* mount_points.c */

/* Appends the names of a directory's entries. */
int sandbox_list_directory(struct arena *arena, const char *path, string_list *names,
			   struct error *err);

/* Does the same, but appends nothing for a directory that is closed to the sandbox's user. */
int sandbox_list_public(struct arena *arena, const char *path, string_list *names,
			struct error *err);

/*
 * Changes the root so that a directory or file can be mounted at *path, and removes what that would
 * hide.  Resolves the root's own symbolic links above *path.  Sets *inside to the bind that has the
 * mount point, valid until the next change of the mounts, or to NULL if there is none.
 */
int sandbox_make_place(struct arena *arena, const char **path, bool directory,
		       struct preparation *prep, const struct oci_mount **inside,
		       struct error *err);

/* Mounts a file with `content` on `path`, which is inside a bind. */
void sandbox_cover_file(struct arena *arena, const char *path, const char *content,
			struct preparation *prep);

/* Returns the absolute path that the symbolic link at `link` names with `target`. */
const char *sandbox_link_target(struct arena *arena, const char *link, const char *target);

/* owners.c */

/* Gives `mount` the id maps with which the owner of its source is the sandbox's user. */
void sandbox_map_owner(const struct runtime *rt, const struct stat *source, bool writable,
		       struct preparation *prep, struct oci_mount *mount);

/* set_id.c */

/* Adds the seccomp filter that refuses set-id modes and file capabilities. */
void sandbox_forbid_set_id(struct arena *arena, struct preparation *prep);

/* view.c */

/* Fills the root with read-only binds of the host's `paths`, and with an /etc of its own. */
int sandbox_view_host(struct arena *arena, string_list paths, struct preparation *prep,
		      struct error *err);

/* Fills the root with binds of what is in an image, and adds the sandbox's user and hostname. */
int sandbox_view_rootfs(const struct runtime *rt, const char *rootfs, struct preparation *prep,
			struct error *err);

/* binds.c */

/* Adds the mounts of --bind and --ro-bind. */
int sandbox_bind(const struct runtime *rt, const struct sandbox_options *options,
		 struct preparation *prep, struct error *err);

/* cpus.c */

/*
 * Pins the sandbox to its limit of CPUs, rounded up, and chooses those that the fewest other
 * sandboxes have.  Stores in *claims_fd a descriptor that keeps them claimed while it is open.
 * Call it after sandbox_digest(), since the choice differs from run to run.
 */
int sandbox_pin_cpus(const struct runtime *rt, bool deterministic, struct preparation *prep,
		     int *claims_fd, struct error *err);

/* deterministic.c */

/* Fixes the addresses, hash seeds, time zone and rlimits, for --deterministic. */
int sandbox_make_deterministic(struct arena *arena, struct preparation *prep, struct error *err);

/* Returns a "sha256:..." digest, which is equal for runs that are configured alike. */
const char *sandbox_digest(struct arena *arena, const struct preparation *prep);
