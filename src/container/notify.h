/*
 * Passes a workload's sd_notify(3) readiness on to the service manager that started the runtime.
 *
 * The container gets a socket of the runtime's, never the manager's.  What the workload sends is
 * untrusted, so it is only searched for the line "READY=1": the runtime writes the messages to the
 * manager itself.  Nothing else, such as MAINPID=, FDSTORE= or a descriptor, gets through.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* The directory in a container's state that is mounted at PLAN_NOTIFY_DIR. */
#define NOTIFY_DIR "notify"

struct notify_relay {
	int container_fd, manager_fd; /* both -1 if the relay is not in use */
	bool ready;                   /* the manager has been notified */
};

#define AUTO_NOTIFY __attribute__((cleanup(notify_close)))
#define NOTIFY_INIT                                  \
	{                                            \
		.container_fd = -1, .manager_fd = -1 \
	}

/* Creates NOTIFY_DIR in the state directory `dir_fd`. */
int notify_make_dir(int dir_fd, struct error *err);

/*
 * Connects to the manager at `address`, the value of NOTIFY_SOCKET, and creates the container's
 * socket.  Does nothing if `address` is NULL or the container has no NOTIFY_DIR.
 */
int notify_open(struct notify_relay *relay, int dir_fd, const char *address, struct error *err);

/*
 * Reads one datagram, for a caller that stays as the service's main process.  `relay` is a struct
 * notify_relay, so this can be the callback of a struct relay_watch.
 */
void notify_on_readable(void *relay);

/*
 * Waits until the workload is ready or init, the container's first process, ends, for a caller that
 * exits next.  Init becomes the service's main process.  Returns at once if the relay is not in
 * use.
 */
void notify_wait(struct notify_relay *relay, pid_t init_pid, int init_pidfd);

/* Closes the relay's descriptors. */
void notify_close(struct notify_relay *relay);
