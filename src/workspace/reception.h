/*
 * The reception: the process that answers calls about workspaces for `serve`.  It is forked before
 * the server holds any client's data, and forks again for each connection.  That child checks the
 * call against the operator's options, and starts a supervisor or hands the call over to one.
 */
#pragma once

#include "workspace/ceiling.h"

struct reception {
	int fd; /* the socket on which to pass it connections, each with MESSAGE_PROCEED */
	int pidfd;
};

/* Forks the reception, which ends when reception->fd is closed. */
int reception_start(const struct ceiling *ceiling, const char *socket_path,
		    struct reception *reception, struct error *err);

/*
 * Ends the reception once it has passed on its connections, and reaps it.  One that does not end,
 * as after SIGSTOP, is killed.  Open calls go on.
 */
void reception_stop(struct reception *reception);
