/* Whether a destination is allowed and, if it is not, why. */
#pragma once

enum decision {
	DECISION_ALLOWED,
	DECISION_UNLISTED,
	DECISION_DENIED,
	DECISION_PORT,       /* the host is listed, but not with this port and protocol */
	DECISION_PRIVATE,    /* the name is listed, and resolves inward */
	DECISION_MISMATCH,   /* the TLS hello or HTTP request is for another host than was looked up
			      */
	DECISION_UNREADABLE, /* it is neither of the two, on a port that is for them */
	DECISION_LIMIT,
	DECISIONS,
};
