/* The options of a sandbox, as users type them.  A sandbox is a container with no bundle. */
#pragma once

#include "libocispec/config.h"
#include "plan/plan.h"
#include "policy/profile.h"
#include "protocol/run.h"

#define SANDBOX_HOME "/sandbox"

struct sandbox;

enum { SANDBOX_USER = 65532 };

/* A secret whose value the caller holds in memory.  See egress/secret.h for the other members. */
struct sandbox_secret {
	const char *name, *header, *host; /* give either a name or a header */
	char *value; /* erased and set to NULL when taken; the caller must erase any copies */
};

typedef LIST(struct sandbox_secret) sandbox_secrets;

/* The network rules that a sandbox has on top of its profile's, as in struct sandbox_options. */
struct sandbox_network {
	string_list allow, deny, allow_read, secrets;
	sandbox_secrets supplied_secrets;
};

/* Only `args` is required, unless an image has a command. */
struct sandbox_options {
	string_list args;            /* the command */
	string_list env;             /* "NAME=value", or "NAME" for the caller's value */
	string_list env_files;       /* files of such lines, which `env` overrides */
	const char *user, *workdir;  /* "USER[:GROUP]" and an absolute path, or NULL */
	string_list overlays;        /* as `binds` */
	string_list binds, ro_binds; /* "SOURCE:DESTINATION", or one path for both */
	string_list allow, deny;     /* network rules, on top of the profile's */
	string_list allow_read;      /* the same, for GET and HEAD alone */
	string_list secrets;         /* "NAME@HOST"; $NAME is then unset in this process */
	sandbox_secrets supplied_secrets;
	const char *image;               /* the name or source of an OCI image, or NULL */
	const char *rootfs;              /* a directory to use in place of an image, or NULL */
	const char *isolation;           /* a level, or NULL for the profile's */
	const char *limits[LIMIT_KINDS]; /* as typed, or NULL for the profile's */
	const char *from;                /* the name of a snapshot to start from */
	bool copy;                       /* copy that snapshot, whatever its size */
	uint64_t stack;                  /* the size limit of the stack, or 0 for the caller's */
	bool deterministic;
	bool room_for_builds; /* the default disk limit grows with the memory limit */
	bool changes_network; /* sandbox_set_network() may be the first to allow anything */
	bool expects_network; /* so it may above the level process, whose backend then needs a
				 network */

	/*
	 * It has no command, and runs execs until it is destroyed.  It then has no default timeout,
	 * the default disk of an image, and an init that its memory limit cannot kill.  Above the
	 * level process it needs `extra_fd`, to which init writes a byte when the backend is ready.
	 */
	bool idle;
	const char *home; /* the writable home, in place of SANDBOX_HOME; no effect with `rootfs` */

	plan_files own_files;   /* the runtime's files to create in the root */
	pair_list own_programs; /* its programs to bind: the host's path, and the path inside */

	/*
	 * The frozen, idle sandbox of which this is a copy, or NULL.  `from` is then the data
	 * directory of a snapshot of it, and the overlays start with its changes.
	 */
	const struct sandbox *original;

	/* As in struct attachment. */
	bool relay_signals, repeats;
	const int *input_fd, *capture_fds, *extra_fd;

	/* For callers that create many sandboxes. */
	const struct profile *profile; /* to use without reading the policy file, or NULL */
	bool no_report;                /* stores no result for `report` */
	string_list host_paths;        /* from sandbox_prepare_many(), to save listing them again */
	const char *image_id;          /* from there too, so that all get the same image */
	bool pins_late;                /* pin it to its CPUs only at sandbox_begin_run() */
	bool needs_home; /* an image gets SANDBOX_HOME, as its working directory, and /tmp */
	struct pair path_prefix; /* a variable such as PATH, and a directory to put first in it */
	bool has_nested;         /* other sandboxes will be nested in this one */
	const struct plan_nest *nest; /* the sandbox to nest this one in, or NULL */
	bool no_digest;               /* skips the digest, which is 1% of a pool's request */
};

/* Returns the network rules among the options. */
struct sandbox_network sandbox_network_of(const struct sandbox_options *options);

/* One more program for a sandbox.  What is left out is as for the sandbox's command. */
struct sandbox_exec {
	string_list args;
	struct run_limits limits;
	const int *input_fd, *capture_fds, *output_fds, *extra_fd; /* as in struct attachment */
	string_list env;                /* more variables, as "NAME=value" */
	const char *user, *workdir;     /* "USER[:GROUP]", and a path that may be relative */
	const struct oci_box *terminal; /* the size of a terminal to give it, or NULL for none */
	bool supervised;                /* see struct exec_request */
};

/* Moves the variables of options->env_files to the front of options->env. */
int sandbox_read_env_files(struct arena *arena, struct sandbox_options *options, struct error *err);

/* Returns the name of the option that sets a limit, without its dashes. */
const char *sandbox_option_name(enum limit kind);

/* Returns the limit of an idle sandbox where neither options nor profile set one, or 0. */
uint64_t sandbox_idle_default(enum limit kind);
