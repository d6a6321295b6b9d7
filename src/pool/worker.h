/*
 * A worker: the process that serves one of a pool's requests, and owns the sandboxes for it from
 * their creation to their removal.
 *
 * It sends the server MESSAGE_READY, receives MESSAGE_REQUEST, perhaps after MESSAGE_EXPECTED, and
 * sends MESSAGE_ANSWER or MESSAGE_LONG_ANSWER.  At any point it may send MESSAGE_FAILED instead. If
 * the server closes its socket, the worker kills its sandbox.
 */
#pragma once

#include "pool/config.h"

/*
 * Serves one request from start to end, in a process that was forked for this worker.  `owner_fd`
 * is from template_owner_start(), or -1 to start a new interpreter.
 */
void worker_run(const struct pool_config *config, enum language language, int server_fd,
		int owner_fd);
