/* One command in a throw-away container that needs no bundle and no image. */
#pragma once

#include "container/container.h"

#define SANDBOX_HOME "/sandbox"

enum { SANDBOX_USER = 65532 };

struct sandbox {
	string_list args;
	string_list env;                 /* "NAME=value", or "NAME" for the caller's value */
	string_list binds, ro_binds;     /* "SOURCE:DESTINATION", or one path for both */
	string_list allow, deny;         /* network rules, on top of the profile's */
	const char *rootfs;              /* NULL: the host's system directories */
	const char *isolation;           /* NULL: the profile's level */
	const char *limits[LIMIT_KINDS]; /* as typed; NULL for the profile's */
	const char *from, *save;         /* names of snapshots, or NULL */
	bool deterministic;
	const int *capture_fds; /* NULL, or two files to take its stdout and stderr */

	/* For pools. */
	string_list host_paths; /* from sandbox_list_host(), once for all of them */
	int preserved_fds;
	const struct plan_file *extra_file;
	struct attendant *attendant;
};

struct sandbox_run {
	const char *id, *digest; /* NULL if it failed before it had them */
	struct profile profile;  /* with the sandbox's limits in it */
	struct outcome outcome;
	bool saved;
};

/* The option that sets a limit, without its dashes. */
const char *sandbox_option(enum limit kind);

int sandbox_run(const struct runtime *rt, const struct sandbox *sandbox, struct sandbox_run *run,
		struct error *err);

/* The paths of the host's that a sandbox without an image is shown, if they exist. */
int sandbox_list_host(struct arena *arena, string_list *paths, struct error *err);

/* The rest is for the files of this folder. */

/* Fills the scratch root with read-only binds, links and files. */
int sandbox_view_host(struct arena *arena, string_list paths, struct preparation *prep,
		      struct error *err);
int sandbox_view_rootfs(struct arena *arena, const char *rootfs, struct preparation *prep,
			struct error *err);

/* Adds the caller's binds. */
int sandbox_bind(const struct runtime *rt, const struct sandbox *sandbox, struct preparation *prep,
		 struct error *err);

/* Fixes what can be fixed, for `deterministic`. */
int sandbox_make_deterministic(struct arena *arena, struct preparation *prep, struct error *err);
const char *sandbox_digest(struct arena *arena, const struct preparation *prep);

/* input.c.  If stdin is a file that the sandbox's user could change, a pipe takes its place. */
int sandbox_shield_input(const struct runtime *rt, struct error *err);
