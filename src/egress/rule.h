/* One rule of an allow-list or a deny-list: DESTINATION[:PORTS][/tcp|/udp]. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "egress/address.h"

enum { RULE_MAX_RANGES = 8, RULE_MAX_NAME = 253 };
enum { PORT_DNS = 53, PORT_HTTP = 80, PORT_HTTPS = 443 };

/* The forms of DESTINATION: example.org, *.example.org, 192.0.2.0/24 and "public". */
enum rule_kind { RULE_NAME, RULE_WILDCARD, RULE_PREFIX, RULE_PUBLIC };

struct port_range {
	uint16_t first, last;
};

struct egress_rule {
	enum rule_kind kind;
	bool deny, tcp, udp;
	const char *name; /* in lower case; for a wildcard, the part after the star */
	struct prefix prefix;
	struct port_range ports[RULE_MAX_RANGES]; /* unused entries are zero */
	bool mirror;                              /* the rule is a package mirror's */
	bool read_only;                           /* the rule allows only HTTP's GET and HEAD */
	const struct secret *secret;              /* the secret whose host this rule is, or NULL */
};

/*
 * Parses one rule.  Without ports, a rule that allows a name over TCP gets 80 and 443, and any
 * other gets all ports.  Without a protocol, an allow rule is for TCP and a deny rule for both.  An
 * error quotes the rule and says how to write it.
 */
int rule_parse(struct arena *arena, const char *text, bool deny, struct egress_rule *rule,
	       struct error *err);

/* Returns whether `name` is a lower-case host name that no resolver would take for an address. */
bool rule_name_is_valid(const char *name);

/* Returns "HOST:PORT" as rules and URLs write it, with brackets around an IPv6 address. */
const char *rule_endpoint_text(struct arena *arena, const char *host, uint16_t port);

/* Returns whether each destination of `inner` is certain to be one of `outer`. */
bool rule_has_destinations(const struct egress_rule *outer, const struct egress_rule *inner);

/* Returns whether each protocol and range of ports of `inner` lies within one of `outer`. */
bool rule_has_services(const struct egress_rule *outer, const struct egress_rule *inner);
