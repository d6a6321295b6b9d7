#include "cmd/sbx-egress/route.h"

#include <stdio.h>
#include <string.h>

#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/members.h"
#include "cmd/sbx-egress/names.h"
#include "cmd/sbx-egress/rtnetlink.h"

static bool is_host_address(const struct address *address)
{
	struct address reached = address_behind_nat64(address);

	return rtnetlink_is_host_address(address) ||
	       (address_family(&reached) != address_family(address) &&
		rtnetlink_is_host_address(&reached));
}

/*
 * Copies the allowed ones among a name's addresses to `route`.  Returns the decision on the first
 * that is refused, and stores that address in route->detail.
 */
static enum decision keep_allowed_addresses(const struct gateway *g,
					    const struct addresses *resolved, struct route *route)
{
	enum decision first_refusal = resolved->count ? DECISION_ALLOWED : DECISION_PORT;

	for (size_t i = 0; i < resolved->count; i++) {
		const struct address *address = &resolved->items[i];
		enum decision decision = egress_decide_resolved(
			&g->rules, route->host, address, is_host_address(address), route->service);

		if (decision == DECISION_ALLOWED) {
			route->addresses.items[route->addresses.count++] = *address;
		} else if (!first_refusal) {
			first_refusal = decision;
			address_text(address, route->detail);
		}
	}
	return first_refusal;
}

static bool is_brokered(const struct gateway *g, const struct route *route)
{
	struct brokering needs =
		egress_decide_brokering(&g->rules, route->host, route->service.port);

	return route->service.protocol == IPPROTO_TCP && (needs.read_only || needs.has_secret);
}

/*
 * Completes a route that has its service and host.  `addresses` are what the name resolved to, or
 * the one address that the workload used.  Refuses if any of them is refused.
 */
static enum decision decide(const struct gateway *g, const struct addresses *addresses,
			    struct route *route)
{
	const struct address *address = addresses->items;
	bool listed;

	route->brokered = is_brokered(g, route);
	if (route->named) {
		enum decision decision =
			egress_decide_name(&g->rules, route->host, route->service, &listed);

		route->proxied = g->rules.proxy_host;
		if (decision || (route->proxied && listed)) /* the proxy resolves a listed name */
			return decision;
		return keep_allowed_addresses(g, addresses, route);
	}
	if (address_is_fake(address))
		return DECISION_UNLISTED; /* no name has this fake address */

	enum decision decision = egress_decide_address(&g->rules, address, is_host_address(address),
						       route->service, &listed);
	if (decision == DECISION_ALLOWED)
		route->addresses = *addresses;
	route->proxied = g->rules.proxy_host && !listed;
	return decision;
}

enum decision route_find(struct gateway *g, int protocol, struct endpoint destination,
			 struct route *route)
{
	struct addresses addresses = { { destination.address }, 1 };
	const char *name = names_from_fake_address(g, &destination.address, &addresses);

	*route = (struct route){ { protocol, destination.port }, name != NULL };
	if (name)
		snprintf(route->host, sizeof route->host, "%s", name);
	else
		address_text(&destination.address, route->host);

	enum decision decision = decide(g, &addresses, route);
	if (!route->addresses.count)
		return decision;
	*route->detail = '\0'; /* one allowed address is enough */
	return DECISION_ALLOWED;
}

bool route_recheck(struct gateway *g, const struct route *route)
{
	struct route fresh = { route->service, route->named };

	memcpy(fresh.host, route->host, sizeof fresh.host);
	enum decision decision = decide(g, &route->addresses, &fresh);
	if (decision)
		route_send_event(&fresh, decision, 0, 0);
	return decision == DECISION_ALLOWED && fresh.brokered == route->brokered;
}

void route_send_event(const struct route *route, enum decision decision, uint64_t sent,
		      uint64_t received)
{
	struct egress_event event;
	size_t length = strlen(route->host), room = sizeof event.host - 1;

	memset(&event, 0, sizeof event);
	event.decision = (uint8_t)decision;
	event.protocol = (uint8_t)route->service.protocol;
	event.port = route->service.port;
	memcpy(event.detail, route->detail, sizeof event.detail);
	event.sent = sent;
	event.received = received;
	/* Of a name that is too long, keep the end, and start it with "...". */
	if (length <= room) {
		memcpy(event.host, route->host, length);
	} else {
		memcpy(event.host, route->host + length - room, room);
		memset(event.host, '.', 3);
	}

	members_send_event(&event);
}
