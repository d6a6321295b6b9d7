/*
 * Translates the network allow-list to nftables rules for the container's network namespace.
 *
 * The kernel lets a connection reach the gateway only if its address and port might be allowed, and
 * refuses the rest at once.  The gateway then checks again with what only it knows: which name a
 * fake address (see names.h) belongs to, and which addresses are the host's.
 */
#pragma once

#include "egress/egress.h"

/* Returns the ruleset in the syntax of nft(8), allocated in `arena`. */
const char *firewall_text(struct arena *arena, const struct egress_rules *rules);
