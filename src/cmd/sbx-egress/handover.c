#include "cmd/sbx-egress/handover.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/sbx-egress/buffers.h"
#include "protocol/broker.h"

/* Bounds the broker's memory, which is not charged to the container. */
enum { MAX_BROKERED = 512 };

static size_t brokered_count;

static enum step hand_over(struct connection *c, event_callback_fn callback)
{
	struct broker_connection connection = { c->route.host, c->route.service.port, c->inside_fd,
						c->outside_fd };

	if (brokered_count == MAX_BROKERED) {
		route_send_event(&c->route, DECISION_LIMIT, 0, 0);
		return STEP_FAILED;
	}
	int link_fd = broker_send_connection(GATEWAY_BROKER_FD, &connection, &(struct error){ 0 });
	if (link_fd < 0) {
		route_send_event(&c->route,
				 link_fd == -EPIPE || link_fd == -ECONNRESET ? DECISION_NO_BROKER :
									       DECISION_LIMIT,
				 0, 0);
		return STEP_FAILED;
	}

	brokered_count++;
	event_del(c->inside);
	event_del(c->outside);
	event_del(c->timer);
	c->broker = gateway_watch(c->gateway, link_fd, EV_READ, callback, c);
	return STEP_BLOCKED;
}

/* Reads one report.  The link is level-triggered, so the next report has an event of its own. */
static enum step read_report(struct connection *c)
{
	AUTO_ARENA struct arena arena = { 0 };
	int link_fd = event_get_fd(c->broker);
	struct tally report;

	if (poll(&(struct pollfd){ link_fd, POLLIN }, 1, 0) != 1)
		return STEP_BLOCKED;
	if (gateway_receive_event(&arena, link_fd, &report, &(bool){ true }, &(struct error){ 0 }) <
	    0) {
		c->up.ended = c->down.ended = true;
		return STEP_BLOCKED;
	}

	c->up.forwarded = report.sent;
	c->down.forwarded = report.received;
	buffers_promote(c);
	if (report.decision != DECISION_ALLOWED) {
		struct route route = c->route;

		if (report.decision == DECISION_MISMATCH) {
			snprintf(route.detail, sizeof route.detail, "%.*s", TRAFFIC_MAX_HOST,
				 c->route.host);
			snprintf(route.host, sizeof route.host, "%s", report.host);
		}
		route_send_event(&route, report.decision, 0, 0);
	}
	return STEP_BLOCKED;
}

enum step handover_step(struct connection *c, event_callback_fn callback)
{
	return c->broker ? read_report(c) : hand_over(c, callback);
}

void handover_close(struct connection *c)
{
	if (!c->broker)
		return;
	int link_fd = event_get_fd(c->broker);
	event_free(c->broker);
	close(link_fd);
	brokered_count--;
}
