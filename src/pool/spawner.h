/*
 * The spawner: the process that forks workers for a pool's server.  A worker runs one sandbox.
 *
 * A sandbox's pid 1 is forked from its worker, and so starts with a copy of the worker's memory.
 * The spawner is forked before the server reads any request, so that copy never holds another
 * client's request.  With a spawner, the server also does not have to wait for each fork().
 */
#pragma once

#include "pool/worker.h"

struct spawner {
	int fd; /* the server's socket to the spawner */
	int pidfd;
};

/* Forks the spawner.  Later changes to `config` do not reach it. */
int spawner_start(struct spawner *spawner, const struct pool_config *config, struct error *err);

/*
 * Asks for a new worker whose sandbox runs the interpreter of `language`, and returns a socket to
 * the worker without waiting for it.  Closing that socket ends the worker and its sandbox.
 */
int spawner_request_worker(const struct spawner *spawner, enum language language,
			   struct error *err);

/* Ends the spawner and waits for all workers.  Blocks while any worker's socket is still open. */
void spawner_stop(struct spawner *spawner);
