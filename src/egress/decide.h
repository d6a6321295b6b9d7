/* Every decision about a destination.  A deny rule wins, wherever it stands. */
#pragma once

#include "egress/decision.h"
#include "egress/egress.h"

/* Zeros ask whether anything at all is allowed, as for a lookup. */
struct service {
	int protocol; /* IPPROTO_TCP or IPPROTO_UDP */
	uint16_t port;
};

/* `listed` tells whether a rule other than `public` allows it. */
enum decision egress_decide_name(const struct egress_rules *rules, const char *name,
				 struct service service, bool *listed);

/* An address that the workload gave.  It is `own` if the host has it. */
enum decision egress_decide_address(const struct egress_rules *rules, const struct address *address,
				    bool own, struct service service, bool *listed);

/* An address that an allowed name resolved to. */
enum decision egress_decide_resolved(const struct egress_rules *rules,
				     const struct address *address, bool own,
				     struct service service, bool *listed);
