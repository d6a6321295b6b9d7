#include "cmd/sbx-egress/firewall.h"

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

/* Writes one nftables rule for each port range of `rule`.  `match` selects the destination. */
static void put_rule(FILE *out, const struct egress_rule *rule, const char *match)
{
	const char *protocols = rule->tcp && rule->udp ? "{ tcp, udp }" : rule->tcp ? "tcp" : "udp";

	ARRAY_EACH(range, rule->ports)
		if (range->first)
			fprintf(out, "%s meta l4proto %s th dport >= %u th dport <= %u goto %s\n",
				match, protocols, range->first, range->last,
				rule->deny ? "refuse" : "pass");
}

/*
 * Writes the rules for fake addresses if `named`, and otherwise those for real addresses.  The
 * kernel cannot tell names apart, so a fake address passes on every port that any name may use.
 */
static void put_rules(FILE *out, struct arena *arena, const struct egress_rules *rules, bool named)
{
	LIST_EACH(rule, rules->list) {
		if (named && !rule->deny && rule->kind != RULE_PREFIX)
			put_rule(out, rule, "");
		else if (!named && rule->kind == RULE_PREFIX)
			put_rule(out, rule, prefix_match(arena, &rule->prefix));
	}
}

/*
 * Refuses the private ranges, and writes the "public" rules for all remaining addresses.  Only the
 * gateway can tell whether an address in NAT64_RANGE is private.
 */
static void put_public_rules(FILE *out, struct arena *arena, const struct egress_rules *rules)
{
	LIST_EACH(rule, rules->list)
		if (rule->kind == RULE_PUBLIC)
			put_rule(out, rule, "ip6 daddr " NAT64_RANGE);
	for (const char *const *range = address_private_ranges; *range; range++) {
		struct prefix prefix;

		if (prefix_parse(*range, &prefix))
			fprintf(out, "%s goto refuse\n", prefix_match(arena, &prefix));
	}
	LIST_EACH(rule, rules->list)
		if (rule->kind == RULE_PUBLIC)
			put_rule(out, rule, "");
}

/*
 * Writes the chain of the rules that allow the host's loopback addresses.  A
 * server inside that has the port comes first.  Only these rules need the kernel's nft_socket.
 */
static void put_loopback_rules(FILE *out, struct arena *arena, const struct egress_rules *rules)
{
	bool any = false;

	fputs("chain loopback {\n", out);
	LIST_EACH(rule, rules->list) {
		if (rule->deny || rule->kind != RULE_PREFIX ||
		    !address_is_loopback(&rule->prefix.first))
			continue;
		if (!any)
			fputs("  socket transparent 0 accept\n", out);
		any = true;
		put_rule(out, rule, prefix_match(arena, &rule->prefix));
	}
	fputs("}\n", out);
}

const char *firewall_text(struct arena *arena, const struct egress_rules *rules)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		abort();
	fprintf(out,
		/* One transaction replaces the earlier rules, if there are any. */
		"add table inet sbx\n"
		"flush table inet sbx\n"
		"table inet sbx {\n"
		"chain refuse {\n"
		"  log group %d\n"
		"  meta l4proto tcp reject with tcp reset\n"
		"  reject\n"
		"}\n"
		/* If the gateway is dead, tproxy finds no socket, and the packet is refused. */
		"chain pass {\n"
		"  meta l4proto tcp tproxy ip to " INSIDE_V4 ":%d accept\n"
		"  meta l4proto tcp tproxy ip6 to [" INSIDE_V6 "]:%d accept\n"
		"  meta l4proto udp tproxy ip to " INSIDE_V4 " accept\n"
		"  meta l4proto udp tproxy ip6 to [" INSIDE_V6 "] accept\n"
		"  goto refuse\n"
		"}\n"
		"chain names {\n",
		REFUSAL_GROUP, LISTEN_PORT, LISTEN_PORT);
	put_rules(out, arena, rules, true /* named */);
	fputs("  goto refuse\n"
	      "}\n"
	      "chain outward {\n"
	      "  ip daddr " INSIDE_V4 " accept\n"
	      "  ip6 daddr " INSIDE_V6 " accept\n"
	      "  icmp type echo-request goto refuse\n"
	      "  icmpv6 type echo-request goto refuse\n"
	      "  meta l4proto != { tcp, udp } drop\n"
	      "  ip daddr " FAKE_ADDRESS_RANGE " goto names\n",
	      out);
	put_rules(out, arena, rules, false /* named */);
	put_public_rules(out, arena, rules);
	fputs("  goto refuse\n"
	      "}\n",
	      out);
	put_loopback_rules(out, arena, rules);
	fprintf(out,
		/* Only a SYN needs redirecting: later packets match the established socket. */
		"chain sort {\n"
		"  type filter hook prerouting priority mangle\n"
		"  tcp flags & (syn | ack) != syn accept\n"
		"  meta l4proto { tcp, udp } th dport %d goto pass\n"
		"  ip saddr " INSIDE_V4 " goto outward\n"
		"  ip6 saddr " INSIDE_V6 " goto outward\n"
		"  goto loopback\n"
		"}\n"
		"}\n",
		PORT_DNS);
	if (fclose(out) != 0)
		abort();

	const char *copy = arena_copy_text(arena, text, size);
	free(text);
	return copy;
}
