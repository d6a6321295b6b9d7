/*
 * The commands on a container that exists already.  handle.h creates one, and exec.h enters one.
 * Engines match the wording of some errors here, which docs/engines.md lists.  Init is a
 * container's first process, and its monitor is the process outside it that enforces its limits.
 */
#pragma once

#include "libocispec/state.h"
#include "prepare/prepare.h"
#include "state/record.h"

#define AUTO_CONTAINER __attribute__((cleanup(container_close)))
#define CONTAINER_INIT                                   \
	{                                                \
		.root_fd = -1, .dir_fd = -1, .pidfd = -1 \
	}

/* A container's stored state, as one command has loaded it. */
struct container {
	const struct runtime *rt;
	const char *id;
	int root_fd;   /* the directory of all containers' state */
	int dir_fd;    /* this container's directory in it, which is also its lock */
	int pidfd;     /* of init; negative unless init is alive */
	bool creating; /* another command is still creating it */
	bool reported; /* its monitor has finished reading the cgroup */
	struct record record;
	struct record_init init;
};

enum container_access {
	CONTAINER_READ,   /* takes no lock, so a hook may run the command */
	CONTAINER_CHANGE, /* waits for the container's lock */
};

/* Loads a container.  If it has a deadline and its monitor is dead, this kills it. */
int container_open(const struct runtime *rt, const char *id, enum container_access access,
		   struct container *c, struct error *err);

/* Opens a container's directory and loads nothing, for callers that expect damaged state. */
int container_find(const struct runtime *rt, const char *id, struct container *c,
		   struct error *err);

/* Loads c->init, and opens c->pidfd if init is alive.  A container with no init yet is no error. */
int container_load_init(struct container *c, struct error *err);

/* Closes a container's descriptors, which gives up its lock. */
void container_close(struct container *c);

/* Returns whether the container is creating, created, running, paused or stopped. */
enum oci_status container_status(const struct container *c);

/* Returns the state that the OCI specification defines. */
struct oci_state container_state(const struct container *c);

/* Returns one of the container's limits as it was applied, or 0 if it has none of that kind. */
uint64_t container_limit(const struct container *c, enum limit kind);

/* Fails unless init is alive, with the wording that engines take for "it has ended already". */
int container_require_alive(const struct container *c, struct error *err);

/*
 * Runs the program of a created container.  If that or a hook fails, it is destroyed.
 * With a `notify_socket`, this waits until the workload is ready: see notify.h.
 */
int container_start(struct container *c, const char *notify_socket, struct error *err);

/* Sends a signal to init or, with `all`, to every process.  SIGKILL always reaches them all. */
int container_kill(const struct container *c, int signal, bool all, struct error *err);

/* Returns an O_PATH descriptor of a running container's root directory. */
int container_open_root(const struct container *c, struct error *err);

/* Pauses or resumes a container. */
int container_freeze(const struct container *c, bool frozen, struct error *err);

/* Changes limits, within the container's profile.  What `asked` omits or gives as 0 is kept. */
int container_update(struct container *c, const struct oci_resources *asked, struct error *err);

/* Removes a container.  With `force` it may be running, have damaged state, or not exist at all. */
int container_delete(const struct runtime *rt, const char *id, bool force, struct error *err);

/* Takes the lock, kills the container, removes all that was made for it and runs poststop hooks. */
int container_destroy(struct container *c, struct error *err);
