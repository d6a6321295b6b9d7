/*
 * The template's owner: the process that holds the sandbox of a pool's template (template.h).  It
 * starts the template when a worker first asks for it, and again if the template has died.
 *
 * A worker sends MESSAGE_SPAWN, which passes a socket for the answer.  The answer is MESSAGE_FAILED
 * if there is no template.  Otherwise it is MESSAGE_READY, whose value is the interpreter's uid and
 * which passes a pidfd of the template's init, and then MESSAGE_PROCEED, which passes the socket
 * for orders (protocol/fork_order.h).
 */
#pragma once

#include "pool/config.h"

/*
 * Forks the owner, and returns a socket to it.  The owner removes the template and exits when
 * every copy of that socket is closed.
 */
int template_owner_start(const struct pool_config *config, struct error *err);
