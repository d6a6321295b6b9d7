/*
 * The sandbox that a worker has at one time, with its streams.  It is either warm, with an
 * interpreter that waits for its script (language.h), or cold, with a command that has yet to be
 * executed (launch/repeat.c).  A worker may open and close many, one after the other.
 *
 * Each function that waits fails if the server hangs up.
 */
#pragma once

#include "pool/config.h"
#include "pool/template.h"

/* Set the first three members and zero the rest.  While it is open, it must not be moved. */
struct job_sandbox {
	const struct pool_config *config;
	int server_fd, owner_fd; /* as for worker_run() */

	bool is_open, is_warm;
	struct arena arena; /* of this sandbox alone */
	struct runtime rt;  /* the pool's, with that arena */
	struct sandbox sandbox;
	struct template_link template;
	int control_fd;     /* the other end is the command's descriptor 3 */
	int input_fd;       /* a memfd: the stdin of a warm interpreter */
	int capture_fds[2]; /* memfds for stdout and stderr */
	uint64_t memory;    /* the limit in force in a warm sandbox, in bytes */
};

/* One run of a sandbox's command. */
struct job_run {
	struct bytes input;
	struct run_limits limits; /* only the two time limits are read */
	bool is_case;             /* its peak memory leaves out what the sandbox held before */
	/*
	 * Runs a cold sandbox's command under the filter of seccomp/traceless.h.  If the result is
	 * then `repeatable`, the sandbox can run its command again.
	 */
	bool traceless;
};

/* Creates a warm sandbox, and returns when its interpreter has loaded the preloads. */
int job_sandbox_open_warm(struct job_sandbox *box, enum language language, struct error *err);

/* Creates a cold sandbox.  The strings of `options` must outlast it. */
int job_sandbox_open_cold(struct job_sandbox *box, struct sandbox_options options,
			  struct error *err);

/* Waits for the server's next message.  Fails if an open sandbox ends meanwhile. */
int job_sandbox_wait_for_server(const struct job_sandbox *box, struct error *err);

/* Changes a warm sandbox's memory limit.  Fails with EBUSY if it uses more than that already. */
int job_sandbox_limit_memory(struct job_sandbox *box, uint64_t bytes, struct error *err);

/*
 * Runs the command, and waits for its result, whose lists are in the pool's arena.  Fails with
 * ENOMEM if the kernel has killed one of its processes at a limit that is not the sandbox's own.
 */
int job_sandbox_run(struct job_sandbox *box, const struct job_run *run, struct result *result,
		    struct error *err);

/* Moves what a run has written to stdout and stderr into `arena`. */
int job_sandbox_take_output(struct job_sandbox *box, struct arena *arena,
			    struct bytes output[static 2], struct error *err);

/* Removes the sandbox, if one is open. */
void job_sandbox_close(struct job_sandbox *box);
