/*
 * The DNS server that the workload sees.  It answers on port 53 of every address, so any
 * resolv.conf works, and it forwards no query.
 *
 * An allowed name has one A record, its fake address (see names.h), and no other record, so no
 * HTTPS record can offer Encrypted Client Hello or QUIC.  Any other name gets NXDOMAIN.
 */
#pragma once

#include "cmd/sbx-egress/gateway.h"

/* Fills in g->search_domains from a resolv.conf.  Does nothing if `path` is NULL or unreadable. */
void dns_read_search_domains(struct gateway *g, const char *path);

/* Answers one query that came over UDP, now or after a lookup.  A malformed query gets FORMERR. */
void dns_serve_datagram(struct gateway *g, const struct datagram_peer *peer, const void *bytes,
			size_t size);

/* Answers the queries on a TCP connection until it closes or is idle.  Takes ownership of `fd`. */
void dns_serve_connection(struct gateway *g, int fd);
