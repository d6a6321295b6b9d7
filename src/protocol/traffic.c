#include "protocol/traffic.h"

#include <netinet/in.h>

#include "base/text.h"

static const struct named_value reasons[] = {
	{ "allowed", DECISION_ALLOWED },
	{ "not_listed", DECISION_UNLISTED },
	{ "deny_rule", DECISION_DENIED },
	{ "port_not_listed", DECISION_PORT },
	{ "private_address", DECISION_PRIVATE },
	{ "host_mismatch", DECISION_MISMATCH },
	{ "not_http_or_tls", DECISION_UNREADABLE },
	{ "too_many_connections", DECISION_LIMIT },
	{ "method_not_allowed", DECISION_METHOD },
	{ "bad_certificate", DECISION_CERTIFICATE },
	{ "head_too_large", DECISION_TOO_LARGE },
	{ "head_too_slow", DECISION_TOO_SLOW },
	{ "proxy_refused", DECISION_PROXY },
	{ "broker_ended", DECISION_NO_BROKER },
	{ 0 },
};

/* clang-format off */
const struct schema tally_schema = SCHEMA(tally, NULL,
	FIELD_NAMED(tally, decision, "decision", FIELD_ENUM, reasons),
	FIELD_VALUE(tally, protocol, "protocol", .max = UINT8_MAX),
	FIELD_VALUE(tally, port, "port", .max = UINT16_MAX),
	FIELD_VALUE(tally, host, "host"),
	FIELD_VALUE(tally, detail, "detail"),
	FIELD_VALUE(tally, count, "count"),
	FIELD_VALUE(tally, sent, "sent"),
	FIELD_VALUE(tally, received, "received"));

const struct schema traffic_schema = SCHEMA(traffic, NULL,
	FIELD_NESTED(traffic, refused, "refused", FIELD_LIST, tally_schema),
	FIELD_NESTED(traffic, allowed, "allowed", FIELD_LIST, tally_schema),
	FIELD_VALUE(traffic, gateway_died, "gateway_died"));
/* clang-format on */

const char *tally_protocol_name(const struct tally *tally)
{
	if (tally->protocol == IPPROTO_TCP || tally->protocol == IPPROTO_UDP)
		return tally->protocol == IPPROTO_TCP ? "tcp" : "udp";
	return tally->protocol ? "icmp" : "dns";
}

const char *tally_reason(const struct tally *tally)
{
	return named_value_name(reasons, tally->decision);
}

static struct tally *find_tally(struct arena *arena, tallies *list, const struct tally *event)
{
	/* The element after the named destinations is "(other)", which matches every event. */
	LIST_EACH(tally, *list)
		if (tally == list->items + TRAFFIC_DESTINATIONS ||
		    (tally->decision == event->decision && tally->protocol == event->protocol &&
		     tally->port == event->port && text_equal(tally->host, event->host)))
			return tally;

	struct tally *added = LIST_PUSH(arena, list);
	if (list->count > TRAFFIC_DESTINATIONS)
		*added = (struct tally){ .host = "(other)" };
	else
		*added = (struct tally){ event->decision, event->protocol, event->port,
					 arena_printf(arena, "%s", event->host),
					 .detail = arena_strdup(arena, event->detail) };
	return added;
}

void traffic_add(struct arena *arena, struct traffic *traffic, const struct tally *event)
{
	struct tally *tally =
		find_tally(arena, event->decision ? &traffic->refused : &traffic->allowed, event);

	tally->count++;
	tally->sent += event->sent;
	tally->received += event->received;
}

static void put_destination(struct json_writer *out, const tallies *list, const struct tally *tally)
{
	json_put_string(out, "host", tally->host ?: "");
	json_put_unsigned(out, "port", tally->port);
	if (tally != list->items + TRAFFIC_DESTINATIONS)
		json_put_string(out, "protocol", tally_protocol_name(tally));
	json_put_unsigned(out, "count", tally->count);
}

void traffic_put_refused(struct json_writer *out, const struct traffic *traffic)
{
	LIST_EACH(tally, traffic->refused) {
		json_open_object(out, NULL);
		json_put_string(out, "kind", "network");
		json_put_string(out, "name", tally->host ?: "");
		put_destination(out, &traffic->refused, tally);
		if (tally->decision)
			json_put_string(out, "reason", tally_reason(tally));
		json_close_object(out);
	}
}

void traffic_put_allowed(struct json_writer *out, const struct traffic *traffic)
{
	if (!traffic->allowed.count)
		return;
	json_open_array(out, "connections");
	LIST_EACH(tally, traffic->allowed) {
		json_open_object(out, NULL);
		put_destination(out, &traffic->allowed, tally);
		json_put_unsigned(out, "sent_bytes", tally->sent);
		json_put_unsigned(out, "received_bytes", tally->received);
		json_close_object(out);
	}
	json_close_array(out);
}
