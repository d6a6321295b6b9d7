/* Finds the host that an HTTP request is for. */
#pragma once

#include "http/head.h"

/*
 * Stores the host that a request names in its Host field or its target, without a port or a
 * trailing dot.  The host is empty if neither names one.  An IPv6 address keeps its brackets.
 *
 * Returns false if servers could differ on the host: if there are two Host fields, if the field and
 * the target disagree, or if either is malformed, as with a user name before the host.
 */
bool http_request_host(const struct http_head *head, struct http_text *host);
