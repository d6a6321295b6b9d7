#include "cmd/sbx-egress/route.h"

#include <stdio.h>
#include <string.h>

#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/members.h"
#include "cmd/sbx-egress/names.h"
#include "cmd/sbx-egress/rtnetlink.h"

/* Copies the allowed ones among a name's addresses to `route`.  Refuses only if there are none. */
static enum decision keep_allowed_addresses(const struct gateway *g,
					    const struct addresses *resolved, struct route *route)
{
	enum decision refusal = DECISION_PORT;

	for (size_t i = 0; i < resolved->count; i++) {
		const struct address *address = &resolved->items[i];
		bool listed;
		enum decision decision = egress_decide_resolved(&g->rules, address,
								rtnetlink_is_host_address(address),
								route->service, &listed);

		if (decision == DECISION_ALLOWED)
			route->addresses.items[route->addresses.count++] = *address;
		else
			refusal = decision;
	}
	return route->addresses.count ? DECISION_ALLOWED : refusal;
}

enum decision route_find(struct gateway *g, int protocol, struct endpoint destination,
			 struct route *route)
{
	struct addresses resolved;
	const char *name = names_from_fake_address(g, &destination.address, &resolved);
	enum decision decision;
	bool listed;

	*route = (struct route){ { protocol, destination.port }, name != NULL };
	if (name) {
		snprintf(route->host, sizeof route->host, "%s", name);
		route->proxied = g->rules.proxy_host;
		decision = egress_decide_name(&g->rules, name, route->service, &listed);
		if (decision != DECISION_ALLOWED)
			return decision;
		if (route->proxied && listed)
			return DECISION_ALLOWED; /* the proxy resolves the name */
		return keep_allowed_addresses(g, &resolved, route);
	}

	address_text(&destination.address, route->host);
	if (names_is_fake_address(&destination.address))
		return DECISION_UNLISTED; /* no name has this fake address */
	decision = egress_decide_address(&g->rules, &destination.address,
					 rtnetlink_is_host_address(&destination.address),
					 route->service, &listed);
	route->addresses = (struct addresses){ { destination.address }, 1 };
	route->proxied = g->rules.proxy_host && !listed;
	return decision;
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
