/*
 * The rules as the kernel enforces them.  It lets a connection reach the gateway only if its
 * address and port may be allowed, and refuses the rest at once.  The gateway then judges again,
 * with what only it knows: which name an address stands for, and which addresses are the host's.
 */
#include <stdio.h>
#include <stdlib.h>

#include "cmd/sbx-egress/gateway.h"

static const char *prefix_match(struct arena *arena, const struct prefix *prefix)
{
	char text[ADDRESS_TEXT_SIZE];

	return arena_printf(arena, "%s daddr %s/%u",
			    address_family(&prefix->first) == AF_INET ? "ip" : "ip6",
			    address_text(&prefix->first, text), prefix_length(prefix));
}

static void put_rule(FILE *out, const struct egress_rule *rule, const char *match)
{
	const char *protocols = rule->tcp && rule->udp ? "{ tcp, udp }" : rule->tcp ? "tcp" : "udp";

	ARRAY_EACH(range, rule->ports)
		if (range->first)
			fprintf(out, "%s meta l4proto %s th dport >= %u th dport <= %u goto %s\n",
				match, protocols, range->first, range->last,
				rule->deny ? "refuse" : "pass");
}

static void put_chain(FILE *out, struct arena *arena, const struct egress_rules *rules, bool named)
{
	LIST_EACH(rule, rules->list) {
		if (named && !rule->deny && rule->kind != RULE_PREFIX)
			put_rule(out, rule, "");
		else if (!named && rule->kind == RULE_PREFIX)
			put_rule(out, rule, prefix_match(arena, &rule->prefix));
	}
}

static void put_public(FILE *out, struct arena *arena, const struct egress_rules *rules)
{
	for (const char *const *range = address_private_ranges; *range; range++) {
		struct prefix prefix;

		if (prefix_parse(*range, &prefix))
			fprintf(out, "%s goto refuse\n", prefix_match(arena, &prefix));
	}
	LIST_EACH(rule, rules->list)
		if (rule->kind == RULE_PUBLIC)
			put_rule(out, rule, "");
}

const char *firewall_text(struct arena *arena, const struct egress_rules *rules)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		abort();
	fprintf(out,
		"table inet sbx {\n"
		"chain refuse {\n"
		"  log group %d\n"
		"  meta l4proto tcp reject with tcp reset\n"
		"  reject\n"
		"}\n"
		/* With no gateway there is no socket, and none of these matches. */
		"chain pass {\n"
		"  meta l4proto tcp tproxy ip to " INSIDE_V4 ":%d accept\n"
		"  meta l4proto tcp tproxy ip6 to [" INSIDE_V6 "]:%d accept\n"
		"  meta l4proto udp tproxy ip to " INSIDE_V4 " accept\n"
		"  meta l4proto udp tproxy ip6 to [" INSIDE_V6 "] accept\n"
		"  goto refuse\n"
		"}\n"
		"chain names {\n",
		REFUSAL_GROUP, LISTEN_PORT, LISTEN_PORT);
	put_chain(out, arena, rules, true);
	fputs("  goto refuse\n"
	      "}\n"
	      "chain outward {\n"
	      "  ip daddr " INSIDE_V4 " accept\n"
	      "  ip6 daddr " INSIDE_V6 " accept\n"
	      "  icmp type echo-request goto refuse\n"
	      "  icmpv6 type echo-request goto refuse\n"
	      "  meta l4proto != { tcp, udp } drop\n"
	      "  ip daddr " STAND_IN_RANGE " goto names\n",
	      out);
	put_chain(out, arena, rules, false);
	put_public(out, arena, rules);
	fprintf(out,
		"  goto refuse\n"
		"}\n"
		/* Past its first packet, a connection finds its socket by itself. */
		"chain sort {\n"
		"  type filter hook prerouting priority mangle\n"
		"  tcp flags & (syn | ack) != syn accept\n"
		"  meta l4proto { tcp, udp } th dport %d goto pass\n"
		"  ip saddr " INSIDE_V4 " goto outward\n"
		"  ip6 saddr " INSIDE_V6 " goto outward\n"
		"}\n"
		"}\n",
		PORT_DNS);
	if (fclose(out) != 0)
		abort();

	const char *copy = arena_strndup(arena, text, size);
	free(text);
	return copy;
}
