/*
 * The spawner: the process that forks a pool's workers.
 *
 * It is itself forked before any request is read, so no sandbox's pid 1 starts with a copy of
 * another client's request in its memory.  It also saves the server from waiting for a fork.
 */
#pragma once

#include "pool/worker.h"

struct spawner {
	int fd; /* the server's socket to it */
	int pidfd;
};

/* Forks the spawner, which keeps a copy of `config`. */
int spawner_open(struct spawner *spawner, const struct pool_config *config, struct error *err);

/* Asks for a new worker, and returns the socket to it.  Closing that socket cancels the worker. */
int spawner_request_worker(const struct spawner *spawner, enum language language,
			   struct error *err);

/* Ends the spawner and waits for all workers to end, so close their sockets first. */
void spawner_close(struct spawner *spawner);
