#include "protocol/traffic.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

/* An engine's log file may well be in memory. */
enum { MAX_LOGGED = 10000, TIMEOUT_MS = 3 * GATEWAY_GRACE_MS };

static const char *const reasons[DECISIONS] = {
	[DECISION_ALLOWED] = "allowed",
	[DECISION_UNLISTED] = "not_listed",
	[DECISION_DENIED] = "deny_rule",
	[DECISION_PORT] = "port_not_listed",
	[DECISION_PRIVATE] = "private_address",
	[DECISION_MISMATCH] = "host_mismatch",
	[DECISION_UNREADABLE] = "not_http_or_tls",
	[DECISION_LIMIT] = "too_many_connections",
};

static const char *protocol_name(int protocol)
{
	if (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP)
		return protocol == IPPROTO_TCP ? "tcp" : "udp";
	return protocol ? "icmp" : "dns";
}

static void make_safe(char *host)
{
	host[EVENT_HOST_SIZE - 1] = '\0';
	while (*(host += strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")))
		*host++ = '?';
}

static bool is_alike(const struct egress_event *a, const struct egress_event *b)
{
	return a->decision == b->decision && a->protocol == b->protocol && a->port == b->port &&
	       text_equal(a->host, b->host);
}

static void count(struct tally *tallies, const struct egress_event *event)
{
	struct tally *tally = tallies, *rest = tallies + TRAFFIC_DESTINATIONS;

	while (tally < rest && tally->count && !is_alike(&tally->total, event))
		tally++;
	uint64_t sent = tally->total.sent, received = tally->total.received;
	tally->total = tally < rest ? *event : (struct egress_event){ .host = "(other)" };
	tally->total.sent = sent + event->sent;
	tally->total.received = received + event->received;
	tally->count++;
}

static void log_event(const struct egress_event *event)
{
	const char *protocol = protocol_name(event->protocol);

	if (event->decision)
		log_write(LOG_INFO, "egress: refused %s to %s port %u: %s", protocol, event->host,
			  event->port, reasons[event->decision]);
	else
		log_write(LOG_INFO,
			  "egress: allowed %s to %s port %u: sent %" PRIu64 ", received %" PRIu64,
			  protocol, event->host, event->port, event->sent, event->received);
}

bool traffic_hear(struct traffic *traffic, int fd)
{
	struct egress_event event;

	if (TEMP_FAILURE_RETRY(recv(fd, &event, sizeof event, 0)) != sizeof event ||
	    event.decision >= DECISIONS)
		return false;
	make_safe(event.host);
	count(event.decision ? traffic->refused : traffic->allowed, &event);

	/* The monitor has no standard error of its own. */
	if (log_has_file() && ++traffic->events <= MAX_LOGGED)
		log_event(&event);
	if (traffic->events == MAX_LOGGED)
		log_write(LOG_INFO, "egress: the rest is counted in the report, and not logged");
	return true;
}

void traffic_finish(struct traffic *traffic, int fd)
{
	int64_t deadline_ms = clock_now_ms() + TIMEOUT_MS;

	while (poll(&(struct pollfd){ fd, POLLIN }, 1, clock_timeout(deadline_ms)) > 0 &&
	       traffic_hear(traffic, fd))
		;
}

static void put_destination(struct json_writer *out, const struct tally *tally, bool is_rest)
{
	json_put_string(out, "host", tally->total.host);
	json_put_unsigned(out, "port", tally->total.port);
	if (!is_rest)
		json_put_string(out, "protocol", protocol_name(tally->total.protocol));
	json_put_unsigned(out, "count", tally->count);
}

void traffic_put_refused(struct json_writer *out, const struct traffic *traffic)
{
	for (size_t i = 0; i <= TRAFFIC_DESTINATIONS && traffic->refused[i].count; i++) {
		const struct tally *tally = &traffic->refused[i];

		json_open_object(out, NULL);
		json_put_string(out, "kind", "network");
		json_put_string(out, "name", tally->total.host);
		put_destination(out, tally, i == TRAFFIC_DESTINATIONS);
		if (tally->total.decision)
			json_put_string(out, "reason", reasons[tally->total.decision]);
		json_close_object(out);
	}
}

void traffic_put_allowed(struct json_writer *out, const struct traffic *traffic)
{
	if (!traffic->allowed[0].count)
		return;
	json_open_array(out, "connections");
	for (size_t i = 0; i <= TRAFFIC_DESTINATIONS && traffic->allowed[i].count; i++) {
		const struct tally *tally = &traffic->allowed[i];

		json_open_object(out, NULL);
		put_destination(out, tally, i == TRAFFIC_DESTINATIONS);
		json_put_unsigned(out, "sent_bytes", tally->total.sent);
		json_put_unsigned(out, "received_bytes", tally->total.received);
		json_close_object(out);
	}
	json_close_array(out);
}
