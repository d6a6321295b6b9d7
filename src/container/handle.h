/*
 * A handle on a container, for the process that creates it.  Init is the container's first process,
 * and the monitor is the process outside it that enforces its limits.
 *
 *     handle_create()    makes everything, and leaves init waiting
 *     handle_start()     runs the program                  or handle_detach(), for `create`
 *     handle_wait()      waits for the program's result
 *     handle_destroy()   removes the container
 *
 * If one of the first three fails, it has removed the container.  Each thing is recorded before it
 * is made, so `delete` can clean up after a crash.
 *
 * The monitor and a sandbox's pid 1 are forks of the caller that never call execve().  So do not
 * create a container from a process whose memory holds other people's data.
 */
#pragma once

#include "container/attachment.h"
#include "container/container.h"
#include "container/notify.h"
#include "launch/broker.h"
#include "launch/gateway.h"
#include "launch/launch.h"
#include "monitor/monitor.h"

struct container_handle {
	/* Set by the caller.  `prep` must outlast the handle. */
	struct preparation *prep;
	struct attachment attachment;
	bool keep;                 /* handle_destroy() leaves the stopped container for `delete` */
	bool no_report;            /* its result is not stored for `report` */
	const char *digest;        /* of its configuration, for its report; may be NULL */
	const char *notify_socket; /* the caller's NOTIFY_SOCKET (see notify.h); may be NULL */
	secret_values secret_values; /* for the secrets that have no file */

	struct container container;
	struct launch launch;
	struct monitor_handle monitor;
	struct notify_relay notify;
	struct gateway_handle gateway;
	struct broker_handle broker;

	bool exists;       /* something is made that handle_destroy() or handle_abort() removes */
	bool answer_early; /* after handle_begin_run(): the result precedes init's end */
	int status;        /* init's wait() status; negative until it has been reaped */
	bool status_sent;  /* that status has been sent to the monitor */
	bool has_result;   /* the monitor has sent the result */
};

#define AUTO_HANDLE __attribute__((cleanup(handle_close)))
#define HANDLE_INIT                                                                           \
	{                                                                                     \
		.container = CONTAINER_INIT, .launch = { LAUNCH_INIT },                       \
		.monitor = MONITOR_HANDLE_INIT, .gateway = GATEWAY_HANDLE_INIT, .status = -1, \
		.notify = NOTIFY_INIT, .broker = BROKER_HANDLE_INIT                           \
	}

/* Plans the container and creates it.  The caller holds its lock until handle_start(). */
int handle_create(struct container_handle *h, const struct runtime *rt, const char *id,
		  struct error *err);

/* Leaves init to wait for the `start` command.  prep->options.separate_start must have been set. */
int handle_detach(struct container_handle *h, struct error *err);

/* Runs the program, and returns once it has been executed. */
int handle_start(struct container_handle *h, struct error *err);

/* Changes the limits of a running container, as container_update() does. */
int handle_update(struct container_handle *h, const struct oci_resources *asked, struct error *err);

/*
 * Puts other network rules in force, with the same proxy.  Starts the gateway if they are the first
 * to allow anything, which needs plan.late_gateway.  See gateway_change() for a failure.
 */
int handle_set_network(struct container_handle *h, const struct egress *egress, struct error *err);

/*
 * Gives the broker new rules, before handle_set_network() gives them to the gateway.  Fails if they
 * need a broker and the container has none.
 */
int handle_set_broker_rules(struct container_handle *h, const struct egress *egress,
			    const secret_values *values, struct error *err);

/* Returns a descriptor that becomes readable when handle_wait() would no longer block. */
int handle_poll_fd(const struct container_handle *h);

/* Waits for a foreground container's program to end, and relays its terminal meanwhile. */
int handle_wait(struct container_handle *h, struct outcome *outcome, struct error *err);

/*
 * Kills the container if it is still running, and removes it.  Returns when the last of its output
 * has been written.  Does nothing if there is no container, or none any more.
 */
int handle_destroy(struct container_handle *h, struct error *err);

/* Closes the handle's descriptors.  In the foreground, the monitor removes whatever is left. */
void handle_close(struct container_handle *h);

/* For a container that runs and waits for work: stops its clocks, until handle_begin_run(). */
int handle_hold_run(struct container_handle *h, struct error *err);

/*
 * Starts the clocks anew, with these time limits.  The result leaves out earlier time and output.
 */
int handle_begin_run(struct container_handle *h, const struct run_limits *limits,
		     struct error *err);

/* The steps of handle_create(), for a caller that gets init from elsewhere, as `restore` does. */

/* Claims the id, plans the container and records it.  A failure leaves nothing behind. */
int handle_reserve(struct container_handle *h, const struct runtime *rt, const char *id,
		   struct error *err);

/* Creates what must exist before init: sockets, output pipes, the cgroup and its limits. */
int handle_create_host_resources(struct container_handle *h, struct error *err);

/* Takes over an init that is running already, whose pid and pidfd are in h->launch. */
int handle_adopt(struct container_handle *h, struct error *err);

/* Removes the container after the failure in `err`, and returns that failure. */
int handle_abort(struct container_handle *h, struct error *err);
