/* Running CRIU, and the manifest that the runtime keeps beside CRIU's images. */
#pragma once

#include "kernel/spawn.h"
#include "policy/profile.h"

/* Options that `checkpoint` and `restore` both have. */
struct criu_options {
	const char *image_path, *work_path;
	string_list passed; /* options passed to CRIU unchanged */
};

enum criu_mount_kind { CRIU_BIND, CRIU_MASK, CRIU_CGROUP };

/* A mount of something outside the container, which a restore must supply again. */
struct criu_mount {
	uint32_t kind;
	const char *name; /* a bind's destination, or a cgroup hierarchy's controllers */
};

/* sbx.json.  CRIU knows mount number N as "mN". */
struct criu_manifest {
	uint32_t version;
	struct profile profile;
	bool foreground;
	LIST(struct criu_mount) mounts;
	string_list streams; /* CRIU's name for each stream, or "" if it is not external */
};

/* Writes the manifest into the directory `image_path`, after setting its version. */
int criu_save_manifest(struct arena *arena, const char *image_path, struct criu_manifest *manifest,
		       struct error *err);

/* Reads the manifest from the directory `image_path`. */
int criu_load_manifest(struct arena *arena, const char *image_path, struct criu_manifest *manifest,
		       struct error *err);

/* Returns the start of CRIU's command line.  The log goes to ACTION.log in the work path. */
string_list criu_begin(struct arena *arena, const char *action, const struct criu_options *options);

/* Appends one formatted argument to a command line. */
PRINTF(3) void criu_add(struct arena *arena, string_list *argv, const char *fmt, ...);

/*
 * Runs CRIU and waits for it.  `spawn` may set passed_fds and enter.  An error quotes CRIU's log.
 */
int criu_run(struct arena *arena, const string_list *argv, const struct criu_options *options,
	     struct spawn spawn, struct error *err);
