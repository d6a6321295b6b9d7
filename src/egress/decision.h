/* Whether a destination is allowed and, if it is not, why. */
#pragma once

enum decision {
	DECISION_ALLOWED,
	DECISION_UNLISTED,   /* no allow rule matches the host */
	DECISION_DENIED,     /* a deny rule matches */
	DECISION_PORT,       /* the host is listed, but not with this port and protocol */
	DECISION_PRIVATE,    /* the name is listed, but resolves to a private or host address */
	DECISION_MISMATCH,   /* the TLS hello or HTTP request names another host than the lookup */
	DECISION_UNREADABLE, /* the bytes had to be TLS or HTTP, and were malformed or too slow */
	DECISION_LIMIT,      /* the gateway has too many connections open */
	DECISIONS,
};
