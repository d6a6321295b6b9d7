/* Checks the workload's requests, and writes each anew for the server, with its keys. */
#pragma once

#include "cmd/sbx-broker/exchange.h"

/* Moves what it can of x->client.in to the server.  Returns whether the exchange has advanced. */
bool request_advance(struct exchange *x);
