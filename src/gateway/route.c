/* From the address that the workload asked for to the ones that we may connect to. */
#include <stdio.h>
#include <string.h>

#include "gateway/gateway.h"

static enum ruling vet(const struct gateway *g, const struct addresses *resolved,
		       struct route *route)
{
	enum ruling refusal = RULING_PORT;

	for (size_t i = 0; i < resolved->count; i++) {
		const struct address *address = &resolved->items[i];
		bool listed;
		enum ruling ruling = judge_resolved(&g->rules, address, rtnetlink_is_own(address),
						    route->service, &listed);

		if (ruling == RULING_ALLOWED)
			route->addresses.items[route->addresses.count++] = *address;
		else
			refusal = ruling;
	}
	return route->addresses.count ? RULING_ALLOWED : refusal;
}

enum ruling route_find(struct gateway *g, int protocol, struct endpoint wanted, struct route *route)
{
	struct addresses resolved;
	const char *name = names_recall(g, &wanted.address, &resolved);
	enum ruling ruling;
	bool listed;

	*route = (struct route){ { protocol, wanted.port }, name != NULL };
	if (name) {
		snprintf(route->host, sizeof route->host, "%s", name);
		route->proxied = g->rules.proxy_host;
		ruling = judge_name(&g->rules, name, route->service, &listed);
		return ruling || (route->proxied && listed) ? ruling : vet(g, &resolved, route);
	}

	address_text(&wanted.address, route->host);
	if (names_is_stand_in(&wanted.address))
		return RULING_UNLISTED;
	ruling = judge_address(&g->rules, &wanted.address, rtnetlink_is_own(&wanted.address),
			       route->service, &listed);
	route->addresses = (struct addresses){ { wanted.address }, 1 };
	route->proxied = g->rules.proxy_host && !listed;
	return ruling;
}

void route_report(const struct route *route, enum ruling ruling, uint64_t sent, uint64_t received)
{
	struct egress_event event;
	size_t length = strlen(route->host), room = sizeof event.host - 1;

	memset(&event, 0, sizeof event);
	event.ruling = (uint8_t)ruling;
	event.protocol = (uint8_t)route->service.protocol;
	event.port = route->service.port;
	event.sent = sent;
	event.received = received;
	if (length <= room)
		memcpy(event.host, route->host, length);
	else
		memset(memcpy(event.host, route->host + length - room, room), '.', 3);

	/* If the monitor is gone, the loop ends next. */
	send(GATEWAY_MONITOR_FD, &event, sizeof event, 0);
}
