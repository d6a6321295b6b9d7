/*
 * The container's own certificate authority.  Its private key is made at the start, and exists only
 * in the broker's memory.  Its name constraints permit only the destinations of the first rules.
 */
#pragma once

#include <openssl/ssl.h>

#include "egress/egress.h"

/* Creates the authority for the secrets and the read-only rules in `rules`. */
int authority_create(const struct egress_rules *rules, struct error *err);

/* Returns the authority's certificate, which stays this module's. */
X509 *authority_certificate(void);

/* Fails unless the name constraints permit each secret and read-only rule in `rules`. */
int authority_check(const struct egress_rules *rules, struct error *err);

/* Gives the server side of a connection a certificate for `host`, a name or an address. */
bool authority_certify(SSL *tls, const char *host);
