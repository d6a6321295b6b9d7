/*
 * The process that forks the workers.  It is made before any request is read, so no sandbox's init
 * starts with a copy of another's request, and the server never waits for a fork.
 */
#pragma once

#include "pool/worker.h"

struct nursery {
	int fd, pidfd;
};

int nursery_open(struct nursery *nursery, const struct recipe *recipe, struct error *err);

/* Returns the socket of a new worker. */
int nursery_order(const struct nursery *nursery, enum language language, struct error *err);

/* Returns once every worker has ended, so close their sockets first. */
void nursery_close(struct nursery *nursery);
