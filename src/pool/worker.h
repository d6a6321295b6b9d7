/*
 * A worker: the process that owns one of a pool's sandboxes, from its creation through its one
 * request to its removal.
 *
 * It sends the server MESSAGE_READY, receives MESSAGE_REQUEST and sends MESSAGE_ANSWER.  At any
 * point it may send MESSAGE_FAILED instead.  If the server closes its socket, it kills the sandbox.
 */
#pragma once

#include "pool/request.h"
#include "prepare/runtime.h"

/* What all sandboxes of a pool have in common. */
struct pool_config {
	const struct runtime *rt;
	/* Without a command or a memory limit.  The timeout is for starting the interpreter. */
	struct sandbox_options sandbox;
	string_list preloads;
	bool no_fork; /* start a new Python for each request, and no template */
	struct request_bounds bounds;
};

/*
 * Serves one request from start to end, in a process that was forked for this worker.  `keeper_fd`
 * is from keeper_start(), or -1 to start a new interpreter.
 */
void worker_run(const struct pool_config *config, enum language language, int server_fd,
		int keeper_fd);
