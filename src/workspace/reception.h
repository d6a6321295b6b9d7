/*
 * The reception: the process that answers calls about workspaces for `serve`.  It is forked before
 * the server holds any client's data, and forks again for each connection.  That child checks the
 * call against the operator's options, and starts a supervisor or hands the call over to one.
 */
#pragma once

#include "workspace/ceiling.h"

/*
 * Forks the reception, and returns a socket on which to pass it connections, each with
 * MESSAGE_PROCEED.  It ends when that socket is closed.
 */
int reception_start(const struct ceiling *ceiling, const char *socket_path, struct error *err);
