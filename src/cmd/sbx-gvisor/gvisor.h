/* What the files of sbx-gvisor share.  The paths are the jail's. */
#pragma once

#include "runner/runner.h"

#define GVISOR_BUNDLE "/run/bundle"

/* gvisor_bundle.c */

/* Writes the bundle that runsc is to run. */
int gvisor_write_bundle(struct arena *arena, const struct runner_spec *job, struct error *err);

/* The process as runsc is to start it: by way of sbx-enter. */
struct oci_process *gvisor_process(struct arena *arena, const struct runner_spec *job);

/* gvisor_streams.c.  runsc takes over and chowns what it is given, so it gets streams of ours. */

struct gvisor_streams {
	int near_fds[3]; /* with a terminal, the first two are its master */
	int far_fds[3];
};

int gvisor_open_pipes(struct gvisor_streams *streams, struct error *err);
int gvisor_open_terminal(struct gvisor_streams *streams, struct error *err);

/* Moves bytes until the process behind pidfd ends.  Each signal that we get goes to `pass_on`. */
int gvisor_relay(struct gvisor_streams *streams, bool terminal, int pidfd,
		 void (*pass_on)(const void *context, int signal), const void *context,
		 struct error *err);
