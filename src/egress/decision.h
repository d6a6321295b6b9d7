/* Whether a destination is allowed and, if it is not, why. */
#pragma once

enum decision {
	DECISION_ALLOWED,
	DECISION_UNLISTED,    /* no allow rule matches the destination */
	DECISION_DENIED,      /* a deny rule matches */
	DECISION_PORT,        /* it is listed, but not with this port and protocol */
	DECISION_PRIVATE,     /* the name is listed, but resolves to a private or host address */
	DECISION_MISMATCH,    /* the TLS hello or HTTP request has another name than the lookup */
	DECISION_UNREADABLE,  /* the bytes had to be TLS or HTTP, and were neither */
	DECISION_LIMIT,       /* the gateway has too many connections open */
	DECISION_METHOD,      /* a rule allows only reading there, and the request could write */
	DECISION_CERTIFICATE, /* the broker could not verify the server's certificate */
	DECISION_TOO_LARGE,   /* a request's head or a TLS hello is over the size limit */
	DECISION_TOO_SLOW,    /* it did not arrive whole in time */
	DECISION_PROXY,       /* the proxy refused the connection, or could not be reached */
	DECISION_NO_BROKER,   /* the connection needs the broker, which has ended */
	DECISIONS,
};
