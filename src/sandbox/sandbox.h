/* One command in a throw-away container that needs no bundle and no image. */
#pragma once

#include "container/container.h"

#define SANDBOX_HOME "/sandbox"

enum { SANDBOX_USER = 65532, SANDBOX_TIMEOUT_MS = 300000 };

struct sandbox {
	oci_strings args;
	oci_strings env;                 /* "NAME=value", or "NAME" for the caller's value */
	oci_strings binds, ro_binds;     /* "SOURCE:DESTINATION", or one path for both */
	const char *rootfs;              /* NULL: the host's system directories */
	const char *limits[LIMIT_KINDS]; /* as typed; NULL for the profile's */
};

/* *profile is the one that applied, with the sandbox's limits in it. */
int sandbox_run(const struct runtime *rt, const struct sandbox *sandbox, struct profile *profile,
		struct outcome *outcome, struct error *err);

/* The rest is for the files of this folder. */

/* Fills the scratch root with read-only binds, links and files. */
int sandbox_view_host(struct arena *arena, struct preparation *prep, struct error *err);
int sandbox_view_rootfs(struct arena *arena, const char *rootfs, struct preparation *prep,
			struct error *err);

/* Adds the caller's binds. */
int sandbox_bind(const struct runtime *rt, const struct sandbox *sandbox, struct preparation *prep,
		 struct error *err);
