/*
 * Resolves allowed names with the host's resolver, and gives each name a fake address.
 *
 * The workload sees only the fake address, from which the gateway finds the name again.  The
 * workload never learns or picks the real address, so it cannot swap that address after the check.
 */
#pragma once

#include "cmd/sbx-egress/gateway.h"

/* Receives the result of names_resolve(): a DNS response code, and NULL unless that is success. */
typedef void names_callback(void *context, int rcode, const struct address *fake_address);

/* Initialises this module.  Only names_lookup_blocking() may be called before. */
int names_start(struct gateway *g, struct error *err);

/*
 * Gets the fake address of a name that the rules allow.  Calls `callback` exactly once, either
 * before returning or later from the event loop.
 */
void names_resolve(struct gateway *g, const char *name, names_callback *callback, void *context);

/*
 * Returns the name that has this fake address, or NULL, and stores what the name last resolved to
 * in `addresses`.  If that result is stale, a new lookup starts in the background.
 */
const char *names_from_fake_address(struct gateway *g, const struct address *fake_address,
				    struct addresses *addresses);

/* Makes the next use of each name look it up again.  The names keep their fake addresses. */
void names_expire_all(void);

/* Resolves a name to its real addresses with getaddrinfo(3).  Returns a DNS response code. */
int names_lookup_blocking(const char *name, struct addresses *addresses);
