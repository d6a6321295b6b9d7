/*
 * Declarations shared by the files of sbx-gvisor.  Paths are inside the jail, which is the
 * container around sbx-gvisor and runsc.
 */
#pragma once

#include "protocol/gvisor.h"
#include "runner/runner.h"

#define GVISOR_BUNDLE "/run/bundle"

/* What sbx-enter is asked to do beyond the runner spec. */
struct enter_options {
	bool handover; /* see ENTER_HANDOVER */
	uint64_t mark; /* of a supervised exec, or 0 */
};

/* bundle.c */

/* Writes the bundle for runsc to GVISOR_BUNDLE, and the seccomp filters for sbx-enter. */
int gvisor_write_bundle(struct arena *arena, const struct runner_spec *spec,
			struct enter_options options, struct error *err);

/* Returns the process for runsc to start: sbx-enter, with the workload as its arguments. */
struct oci_process *gvisor_process(struct arena *arena, const struct runner_spec *spec,
				   struct enter_options options);

/* streams.c */

/*
 * The two ends of runsc's stdin, stdout and stderr.  runsc takes over the streams that it is given
 * and changes their owner, so it gets new pipes or a new terminal, and not the jail's.
 */
struct gvisor_streams {
	int runner_fds[3]; /* with a terminal, the first two are the terminal's master */
	int runsc_fds[3];
};

/* Fills `streams` with new pipes. */
int gvisor_open_pipes(struct gvisor_streams *streams, struct error *err);

/* Fills `streams` with a new terminal, of the same size as the one on stdin. */
int gvisor_open_terminal(struct gvisor_streams *streams, struct error *err);

/*
 * Copies data between the runner's own streams and `streams` until `end_fd` is readable.
 * Calls `forward` for each signal that is meant for the workload.
 */
int gvisor_relay(struct gvisor_streams *streams, bool terminal, int end_fd,
		 void (*forward)(const void *context, int signal), const void *context,
		 struct error *err);

/* handover.c */

/* Makes runsc's stdin in `streams` a socket for ENTER_HANDOVER, and returns the other end. */
int gvisor_open_handover(struct gvisor_streams *streams, struct error *err);

/* Sends `input_fd`, the runner's own stdout and stderr, and `extra_fd`, which may be -1. */
int gvisor_hand_over(int handover_fd, int input_fd, int extra_fd, struct error *err);

/* Returns a new socket on which the init of a workspace is to learn of its commands. */
int gvisor_bind_commands(struct error *err);

/* Sends a command and its link to that socket. */
int gvisor_announce_command(struct enter_command command, int link_fd, struct error *err);
