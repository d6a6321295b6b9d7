/*
 * A handle on a sandbox, which is a container that is built from options, with no bundle.
 *
 *     sandbox_create()    makes it, and leaves its command waiting
 *     sandbox_start()     runs the command
 *     sandbox_exec()      runs more programs beside the command, each with limits and a result
 *     sandbox_wait()      waits for the command's result
 *     sandbox_destroy()   kills what is left, and removes the sandbox
 *
 * A sandbox dies with the process that created it.  container/handle.h says which processes must
 * not create one.
 */
#pragma once

#include "container/exec.h"
#include "container/handle.h"
#include "sandbox/base.h"
#include "sandbox/options.h"
#include "storage/disk.h"

/* It points into itself, so it must not be copied or moved. */
struct sandbox {
	const char *id, *digest; /* NULL until sandbox_create() has come that far */
	struct preparation prep; /* its profile has the sandbox's own limits in it */
	struct container_handle handle;
	struct sandbox_base base;
	struct disk disk; /* unused if its files are in memory */
	int cpus_fd;      /* keeps its CPUs claimed, or -1 */
	bool started;
	struct arena rules_arena; /* holds the rules from sandbox_set_network() */
};

#define AUTO_SANDBOX __attribute__((cleanup(sandbox_close)))
#define SANDBOX_INIT                                                                               \
	{                                                                                          \
		.handle = HANDLE_INIT, .base = SANDBOX_BASE_INIT, .disk = DISK_INIT, .cpus_fd = -1 \
	}

/*
 * Does once what each sandbox with these options would do: reads the files of variables, lists the
 * host's paths, and pulls the image.  *image_fd keeps that image in the store, or stays as it is.
 */
int sandbox_prepare_many(const struct runtime *rt, struct sandbox_options *options, int *image_fd,
			 struct error *err);

/* Gives `profile` the isolation level of `options`, if they have one.  Fails if that is lower. */
int sandbox_choose_level(const struct sandbox_options *options, struct profile *profile,
			 struct error *err);

/* Creates a sandbox.  A program that cannot be found or executed is ERROR_CANNOT_EXECUTE. */
int sandbox_create(const struct runtime *rt, const struct sandbox_options *options,
		   struct sandbox *sandbox, struct error *err);

/* Runs the sandbox's command, and returns once it has been executed. */
int sandbox_start(struct sandbox *sandbox, struct error *err);

/* Starts a program in a sandbox whose command is running.  exec_wait() gives its result. */
int sandbox_exec(struct sandbox *sandbox, const struct sandbox_exec *program,
		 struct exec_handle *exec, struct error *err);

/*
 * Replaces the network rules that the options gave.  The profile's rules stay.  On success, the
 * connections that the new rules refuse have been reset.  An invalid rule changes nothing.
 *
 * A sandbox that was created with nothing allowed gets its gateway when something first is, which
 * needs options.changes_network and the isolation level "process".
 *
 * Secrets and read-only rules can be given only for the hosts that had one at the creation, and for
 * names below those.  A secret that comes with no value keeps the value that it has.
 */
int sandbox_set_network(struct sandbox *sandbox, const struct sandbox_network *rules,
			struct error *err);

/* Returns a descriptor that becomes readable when the gateway ends, or -1 if there is none. */
int sandbox_gateway_fd(const struct sandbox *sandbox);

/* Kills all of a running sandbox's processes, and does not wait for them. */
void sandbox_kill(struct sandbox *sandbox);

/* Returns a descriptor that becomes readable when sandbox_wait() would no longer block. */
int sandbox_poll_fd(const struct sandbox *sandbox);

/* Waits for the command to end, which ends all other processes in the sandbox too. */
int sandbox_wait(struct sandbox *sandbox, struct outcome *outcome, struct error *err);

/*
 * Kills the sandbox if it still runs, and removes it.  Returns when the last of its output has been
 * written.  Its writable directories stay readable for sandbox_save() until sandbox_close().
 */
int sandbox_destroy(struct sandbox *sandbox, struct error *err);

/* Returns the destinations of the binds within what a snapshot saves, which it leaves out. */
string_list sandbox_left_out(const struct sandbox *sandbox);

/* Fails if sandbox_save() would, whatever the command does. */
int sandbox_check_save(const struct sandbox *sandbox, struct error *err);

/* Saves an ended sandbox as the snapshot `name`: an image's root, or else /sandbox and /tmp. */
int sandbox_save(const struct sandbox *sandbox, const char *name, struct error *err);

/* Fills in what sandbox_save() would save, for a caller that takes the steps of a save itself. */
int sandbox_describe_files(const struct sandbox *sandbox, struct snapshot_source *source,
			   struct error *err);

/* An overlay of a host's directory.  The descriptors stay the sandbox's. */
struct sandbox_overlay {
	const struct plan_mount *mount;
	int upper_fd, mount_fd;
};

typedef LIST(struct sandbox_overlay) sandbox_overlay_list;

/* Returns the overlays of an idle sandbox, sorted by destination after those of --rootfs. */
sandbox_overlay_list sandbox_overlays(const struct sandbox *sandbox);

typedef LIST(int) sandbox_fd_list;

/* Returns the descriptors of an idle sandbox that sandbox_create() needs to make a copy of it. */
sandbox_fd_list sandbox_fds_for_copy(const struct sandbox *original);

/* Destroys the sandbox unless that is done, and closes the handle. */
void sandbox_close(struct sandbox *sandbox);

/* For a warm sandbox, whose command loads an interpreter and then waits for work. */

/* Stops the sandbox's clocks, and returns once its output so far has been written. */
int sandbox_hold_run(struct sandbox *sandbox, struct error *err);

/*
 * Starts the clocks anew, with these time limits.  The result leaves out earlier time and output.
 */
int sandbox_begin_run(struct sandbox *sandbox, const struct run_limits *limits, struct error *err);

/* Changes the memory limit.  Fails with EBUSY if the sandbox already uses more than that. */
int sandbox_limit_memory(struct sandbox *sandbox, uint64_t bytes, struct error *err);

/* Returns a descriptor of SANDBOX_HOME, which stays the handle's. */
int sandbox_home_fd(const struct sandbox *sandbox);
