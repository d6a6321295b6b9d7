/* Applies the egress rules to a destination.  A deny rule wins, whatever the order of the rules. */
#pragma once

#include "egress/decision.h"
#include "egress/egress.h"

/* A protocol and port.  All zeros means "any service", which is what a DNS lookup asks about. */
struct service {
	int protocol; /* IPPROTO_TCP or IPPROTO_UDP */
	uint16_t port;
};

/*
 * Decides whether a name may be reached.  Here and below, an allowed result sets *listed to whether
 * a rule other than "public" allows the destination.
 */
enum decision egress_decide_name(const struct egress_rules *rules, const char *name,
				 struct service service, bool *listed);

/*
 * Decides whether an address that the workload used directly may be reached.  `own` means that the
 * address is one of the host's, and so never counts as public.
 */
enum decision egress_decide_address(const struct egress_rules *rules, const struct address *address,
				    bool own, struct service service, bool *listed);

/*
 * Decides whether an address that the allowed `name` resolved to may be reached.  Unless a rule
 * denies it, a public address is allowed, and a mirror may also be on the host or its site.  Any
 * other address needs a rule that allows it.
 */
enum decision egress_decide_resolved(const struct egress_rules *rules, const char *name,
				     const struct address *address, bool own,
				     struct service service);

/* What the broker must do on a TCP connection.  If both are false, the broker is not involved. */
struct brokering {
	bool read_only, has_secret;
};

/* Returns whether a rule matches a TCP port of `host`, which is a name or an address as text. */
bool egress_rule_covers(const struct egress_rule *rule, const char *host, uint16_t port);

/*
 * Decides what the broker must do for an allowed destination.  The most specific rule that covers
 * the destination decides whether it is read-only, and a read-only rule wins a tie.
 */
struct brokering egress_decide_brokering(const struct egress_rules *rules, const char *host,
					 uint16_t port);
