/* The runtime's side of a container's monitor: starting it, and talking to it later. */
#pragma once

#include "container/container.h"

#define AUTO_OVERSIGHT __attribute__((cleanup(oversight_close)))
#define OVERSIGHT_INIT                                                         \
	{                                                                      \
		.pidfd = -1, .control_fd = -1, .init_fd = -1, .listen_fd = -1, \
		.gateway_pidfd = -1, .events_fd = -1, .pipe_fds = {            \
			-1,                                                    \
			-1                                                     \
		}                                                              \
	}

struct oversight {
	int pidfd;      /* of the monitor */
	int control_fd; /* in the foreground: the exit status goes out and the result comes back */
	int gateway_pidfd;
	int events_fd; /* the gateway's end of its socket to the monitor, until it is started */
	/* The monitor's, until it is started. */
	int init_fd, listen_fd, pipe_fds[2];
};

/* Hardened containers have a monitor, and others only for a limit that needs one. */
bool oversight_is_needed(const struct profile *profile);

/* Before the launch, which it gives its ends. */
int oversight_prepare(const struct container *c, const struct attachment *attachment,
		      struct oversight *oversight, struct launch *launch, struct error *err);

/* Once the launch has a process.  If we are killed in the foreground, the monitor cleans up. */
int oversight_start(struct container *c, const struct attachment *attachment,
		    struct oversight *oversight, struct launch *launch, struct error *err);

/* Trades init's status, as wait() gave it, for the result. */
int oversight_conclude(const struct oversight *oversight, int status, struct result *result,
		       struct error *err);

void oversight_close(struct oversight *oversight);

/* A connection to the monitor.  It fails if there is none, or it has stored its report. */
int oversight_connect(const struct container *c, struct error *err);

/* Once init has ended: waits a while for the report to be stored. */
void oversight_await_report(const struct container *c);

/* Before SIGKILL is sent to a live init, so that it is not taken for the kernel's. */
void oversight_mark_kill(const struct container *c);

/* Ends a container that has outlived the monitor of its deadline, and the monitor's guard. */
void oversight_enforce(struct container *c);
