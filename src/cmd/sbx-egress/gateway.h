/*
 * sbx-egress, the gateway: the only way out of a container's sealed network.  This header has the
 * state and the helpers that all its modules share.
 *
 * "Inside" is the sealed network namespace, and "outside" is the namespace that the gateway runs
 * in.  Loopback is the only interface inside.  Every address is made local there, and nftables
 * redirects what the rules allow to sockets that were opened inside but are held by the gateway.
 * The gateway connects outside on the workload's behalf, so nothing gets out if it dies.
 *
 * The gateway decides and copies, but never parses the workload's bytes.  A confined child process
 * does that: see parser.h.
 */
#pragma once

#include <event2/event.h>

#include "cmd/sbx-egress/endpoint.h"
#include "egress/decide.h"
#include "protocol/gateway.h"

/*
 * The source address of every packet inside that is bound for another machine.  The gateway's
 * inside sockets are bound to these addresses too.
 */
#define INSIDE_V4 "198.18.0.1"
#define INSIDE_V6 "fd73:6278::1"
/*
 * TCP congestion control inside.  The host's default may pace packets, which only slows loopback.
 */
#define INSIDE_CONGESTION "reno"

enum {
	LISTEN_PORT = 1,   /* nftables redirects allowed TCP connections to this port */
	REFUSAL_GROUP = 1, /* the nfnetlink_log group that gets refused packets */
	MAX_CONNECTIONS = 2048,
};

struct gateway {
	struct arena arena;
	struct arena rules_arena; /* holds `rules`, and is replaced with them */
	struct egress_rules rules;
	string_list search_domains; /* from the workload's resolv.conf, each with a leading dot */
	struct addresses proxy;     /* what rules.proxy_host resolved to at the start */
	const char *proxy_authorization; /* a header field with its CRLF, or empty */
	struct event_base *events;
	int parser_fd, parser_pidfd; /* the socket to the parser process, and its pidfd */
	int refusals_fd;             /* from refusals_open() */
};

/* Ends the parser, waits for every child process, and exits with `status`. */
_Noreturn void gateway_exit(struct gateway *g, int status);

/*
 * Calls `callback` whenever `fd` has one of the EV_* events in `what`, until the caller passes the
 * result to event_free().  Aborts on failure.
 */
struct event *gateway_watch(struct gateway *g, int fd, short what, event_callback_fn callback,
			    void *context);

/* Allocates zeroed memory, which the caller frees.  Aborts on failure. */
__attribute__((returns_nonnull)) void *gateway_allocate(size_t size);
