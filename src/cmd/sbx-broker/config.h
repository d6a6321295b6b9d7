/* The broker's rules, and the values of their secrets. */
#pragma once

#include "cmd/sbx-broker/exchange.h"
#include "egress/egress.h"

struct config {
	struct arena arena;
	struct egress egress;
	struct egress_rules rules;
	string_list values; /* one for each of egress.secrets */
};

/*
 * Receives the runtime's rules and values into `config`, which starts zeroed and must be freed with
 * its arena.  Fails with EPIPE if the socket has been closed.
 */
int config_receive(int fd, struct config *config, struct error *err);

/* Returns copies of the keys for a destination. */
key_list config_keys(struct arena *arena, const struct config *config, const char *host,
		     uint16_t port);
