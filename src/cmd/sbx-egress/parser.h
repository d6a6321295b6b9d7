/*
 * The parser process: a confined child of the gateway that runs parse() on the workload's bytes.
 *
 * It holds one socket and keeps no state between requests.  A compromised parser could return a
 * false destination, which the gateway then checks like any other.
 */
#pragma once

#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/parse.h"

/* Forks the parser, and sets g->parser_fd and g->parser_pidfd. */
int parser_start(struct gateway *g, struct error *err);

/* Waits until the parser has confined itself, and returns its error if it could not. */
int parser_wait_ready(const struct gateway *g, struct error *err);

/*
 * Sends the parser a request with `size` bytes of data, and waits for the reply.  A reply with a
 * size out of bounds becomes PARSED_BAD.  The gateway exits if the parser does not answer.
 */
void parser_call(struct gateway *g, const struct parse_request *request, size_t size,
		 struct parse_reply *reply);
