#include "protocol/advice.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "egress/rule.h"

/* The way around the checks of a connection's bytes. */
#define BY_ADDRESS \
	"a connection to an allowed address, as with --allow ADDRESS:PORT, is not checked"

/* Returns how to allow `host` on the refusal's port and protocol. */
static const char *allow_text(struct arena *arena, const char *host, const struct tally *refusal)
{
	const char *rule = host;

	if (refusal->protocol)
		rule = arena_printf(arena, "%s%s",
				    rule_endpoint_text(arena, host, (uint16_t)refusal->port),
				    refusal->protocol == IPPROTO_UDP ? "/udp" : "");
	if (rule_parse(arena, rule, false /* deny */, &(struct egress_rule){ 0 },
		       &(struct error){ 0 }) < 0)
		return "no rule can allow that";
	return arena_printf(arena, "pass --allow %s%s, or add that to the profile's network.allow",
			    rule, refusal->protocol ? "" : " (with :PORT, unless 80 or 443)");
}

static const char *proxy_text(struct arena *arena, const char *status)
{
	if (!status)
		return "the proxy did not answer; check the profile's network.proxy";
	if (text_equal(status, "407"))
		return "the proxy wants another user or password (407); set them in the profile's "
		       "network.proxy and network.proxy_password_file";
	return arena_printf(arena, "the proxy answered %s; it must permit CONNECT there", status);
}

static const char *cause_and_fix(struct arena *arena, const struct tally *refusal)
{
	const char *host = refusal->host ?: "", *detail = refusal->detail ?: "?";

	if (text_equal(tally_protocol_name(refusal), "icmp"))
		return "only TCP and UDP are carried, so no rule can allow that";
	switch (refusal->decision) {
	case DECISION_UNLISTED:
		return arena_printf(arena, "no rule lists it; %s",
				    allow_text(arena, host, refusal));
	case DECISION_PORT:
		return arena_printf(arena, "its rules are for other ports or protocols; %s",
				    allow_text(arena, host, refusal));
	case DECISION_DENIED:
		return arena_printf(arena,
				    "a deny rule covers %s; remove that from --deny or the "
				    "profile's network.deny",
				    refusal->detail ?: "it");
	case DECISION_PRIVATE:
		return arena_printf(arena, "it resolves to the private address %s; %s", detail,
				    allow_text(arena, detail, refusal));
	case DECISION_MISMATCH:
		return arena_printf(arena, "a request named it on a connection to %s; " BY_ADDRESS,
				    detail);
	case DECISION_UNREADABLE:
		return "the data was not well-formed HTTP/1, or TLS with a server name; " BY_ADDRESS;
	case DECISION_TOO_LARGE:
		return "a request's head or a TLS hello was over 64 KiB; " BY_ADDRESS;
	case DECISION_TOO_SLOW:
		return arena_printf(arena,
				    "a request's head or a TLS hello took over %d s; " BY_ADDRESS,
				    TRAFFIC_HEAD_TIMEOUT_S);
	case DECISION_LIMIT:
		return "too many connections were open; close some, or raise the hard limit on the "
		       "runtime's open files if it is under 5120";
	case DECISION_PROXY:
		return proxy_text(arena, refusal->detail);
	case DECISION_METHOD:
		return "its rule allows only GET and HEAD without a body; use --allow in place of "
		       "--allow-read, or network.allow in place of network.allow_read";
	case DECISION_NO_BROKER:
		return "sbx-broker, which serves secrets and read-only rules, has ended; start the "
		       "container again";
	case DECISION_CERTIFICATE:
		return "the server's certificate could not be verified; name the file of its "
		       "certificate authority in SSL_CERT_FILE";
	default:
		return tally_reason(refusal) ?: "the reason is unknown";
	}
}

static const char *refusal_text(struct arena *arena, const struct tally *refusal)
{
	const char *host = refusal->host ?: "";

	if (!refusal->decision) /* the element "(other)" */
		return arena_printf(
			arena, "refused %" PRIu64 " more, to other destinations; --log lists them",
			refusal->count);
	if (!refusal->protocol)
		return arena_printf(arena, "refused to look up %s: %s", host,
				    cause_and_fix(arena, refusal));
	return arena_printf(
		arena, "refused %s to %s: %s", tally_protocol_name(refusal),
		refusal->port ? rule_endpoint_text(arena, host, (uint16_t)refusal->port) : host,
		cause_and_fix(arena, refusal));
}

void advice_log(const struct traffic *traffic)
{
	AUTO_ARENA struct arena arena = { 0 };

	LIST_EACH(refusal, traffic->refused)
		log_write(LOG_WARNING, "%s", refusal_text(&arena, refusal));
	if (traffic->gateway_died)
		log_write(LOG_WARNING, ADVICE_GATEWAY_DIED);
}

void advice_put(struct json_writer *out, const struct traffic *traffic)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (!traffic->refused.count)
		return;
	json_open_array(out, "advice");
	LIST_EACH(refusal, traffic->refused)
		json_put_string(out, NULL, refusal_text(&arena, refusal));
	json_close_array(out);
}
