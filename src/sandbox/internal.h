/* The steps that turn a sandbox's options into a container's config. */
#pragma once

#include "prepare/prepare.h"
#include "sandbox/options.h"

/* configure.c */

/* The directories that a sandbox can write to, in the order of its launch's scratch_fds. */
extern const struct plan_file sandbox_writable[2];

/* Fills in the profile, config and plan options.  `snapshot` is a snapshot's directory, or NULL. */
int sandbox_configure(const struct runtime *rt, const struct sandbox_options *options,
		      const char *snapshot, struct preparation *prep, struct error *err);

/* view.c */

/* Fills the root with read-only binds of the host's `paths`, and with an /etc of its own. */
int sandbox_view_host(struct arena *arena, string_list paths, struct preparation *prep,
		      struct error *err);

/* Fills the root with read-only binds of what is in an image. */
int sandbox_view_rootfs(struct arena *arena, const char *rootfs, struct preparation *prep,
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
