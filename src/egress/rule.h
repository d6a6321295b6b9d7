/* One rule of an allow-list or a deny-list: DESTINATION[:PORTS][/tcp|/udp]. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "egress/address.h"

enum { RULE_MAX_RANGES = 8, RULE_MAX_NAME = 253 };
enum { PORT_DNS = 53, PORT_HTTP = 80, PORT_HTTPS = 443 };

enum rule_kind { RULE_NAME, RULE_WILDCARD, RULE_PREFIX, RULE_PUBLIC };

struct port_range {
	uint16_t first, last;
};

struct egress_rule {
	enum rule_kind kind;
	bool deny, tcp, udp;
	const char *name; /* in lower case; of a wildcard, what follows the star */
	struct prefix prefix;
	struct port_range ports[RULE_MAX_RANGES]; /* up to the first that is zero */
};

/* What is left out is filled in.  A failure quotes the rule and says how to write it. */
int rule_parse(struct arena *arena, const char *text, bool deny, struct egress_rule *rule,
	       struct error *err);

/* Whether it is a host name in lower case, which no resolver would take for an address. */
bool rule_name_is_valid(const char *name);
