/* Running CRIU, and the file that we keep beside its images. */
#pragma once

#include "kernel/spawn.h"
#include "policy/profile.h"

/* Options that `checkpoint` and `restore` both have. */
struct criu_options {
	const char *image_path, *work_path;
	string_list passed; /* to CRIU as they are */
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
	string_list streams; /* CRIU's name for each of the three, or "" if it is not outside */
};

int criu_save_manifest(struct arena *arena, const char *image_path, struct criu_manifest *manifest,
		       struct error *err);
int criu_load_manifest(struct arena *arena, const char *image_path, struct criu_manifest *manifest,
		       struct error *err);

/* The start of a command line.  Its log is ACTION.log in the work path. */
string_list criu_begin(struct arena *arena, const char *action, const struct criu_options *options);
PRINTF(3) void criu_add(struct arena *arena, string_list *argv, const char *fmt, ...);

/* `spawn` may have descriptors to pass and a last step.  A failure quotes the log. */
int criu_run(struct arena *arena, const string_list *argv, const struct criu_options *options,
	     struct spawn spawn, struct error *err);
