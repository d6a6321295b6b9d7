/* Writes the server's responses anew for the workload, with a placeholder for each key in them. */
#pragma once

#include "cmd/sbx-broker/exchange.h"

/*
 * Moves what it can of x->server.in to the client, and closes the exchange when the server has
 * ended.  Returns whether the exchange has advanced.
 */
bool response_advance(struct exchange *x);
