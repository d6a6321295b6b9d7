/*
 * Declarations shared by the files of sbx-gvisor.  Paths are inside the jail, which is the
 * container around sbx-gvisor and runsc.
 */
#pragma once

#include "runner/runner.h"

#define GVISOR_BUNDLE "/run/bundle"

/* bundle.c */

/* Writes the bundle for runsc to GVISOR_BUNDLE, and the seccomp filters for sbx-enter. */
int gvisor_write_bundle(struct arena *arena, const struct runner_spec *spec, struct error *err);

/* Returns the process for runsc to start: sbx-enter, with the workload as its arguments. */
struct oci_process *gvisor_process(struct arena *arena, const struct runner_spec *spec);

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
 * Copies data between the runner's own streams and `streams` until the process behind pidfd exits.
 * Calls `forward` for each signal that is meant for the workload.
 */
int gvisor_relay(struct gvisor_streams *streams, bool terminal, int pidfd,
		 void (*forward)(const void *context, int signal), const void *context,
		 struct error *err);
