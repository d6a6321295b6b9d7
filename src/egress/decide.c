#include "egress/decide.h"

#include "base/text.h"

struct destination {
	const char *name; /* NULL if the destination is `address` */
	const struct address *address;
	bool public;
};

static bool matches_destination(const struct egress_rule *rule,
				const struct destination *destination)
{
	if (rule->kind == RULE_PUBLIC)
		return destination->public;
	if (!destination->name)
		return rule->kind == RULE_PREFIX &&
		       prefix_contains(&rule->prefix, destination->address);
	if (rule->kind != RULE_WILDCARD)
		return text_equal(rule->name, destination->name);

	size_t length = strlen(destination->name), suffix = strlen(rule->name);
	return length > suffix && text_equal(destination->name + length - suffix, rule->name);
}

static bool matches_service(const struct egress_rule *rule, struct service service)
{
	/*
	 * For "any service", every allow rule matches, but only a deny rule that covers them all.
	 */
	if (!service.protocol)
		return !rule->deny || (rule->tcp && rule->udp && rule->ports->first == 1 &&
				       rule->ports->last == UINT16_MAX);
	if (!(service.protocol == IPPROTO_TCP && rule->tcp) &&
	    !(service.protocol == IPPROTO_UDP && rule->udp))
		return false;
	ARRAY_EACH(range, rule->ports)
		if (range->first && range->first <= service.port && service.port <= range->last)
			return true;
	return false;
}

static enum decision decide(const struct egress_rules *rules, const struct destination *destination,
			    struct service service, bool *listed)
{
	bool allowed = false, destination_allowed = false;

	*listed = false;
	LIST_EACH(rule, rules->list) {
		if (!matches_destination(rule, destination))
			continue;
		destination_allowed |= !rule->deny;
		if (!matches_service(rule, service))
			continue;
		if (rule->deny)
			return DECISION_DENIED;
		allowed = true;
		*listed |= rule->kind != RULE_PUBLIC;
	}
	if (allowed)
		return DECISION_ALLOWED;
	return destination_allowed ? DECISION_PORT : DECISION_UNLISTED;
}

enum decision egress_decide_name(const struct egress_rules *rules, const char *name,
				 struct service service, bool *listed)
{
	*listed = false;
	if (!rule_name_is_valid(name))
		return DECISION_UNLISTED;
	return decide(rules, &(struct destination){ .name = name, .public = true }, service,
		      listed);
}

enum decision egress_decide_address(const struct egress_rules *rules, const struct address *address,
				    bool own, struct service service, bool *listed)
{
	struct destination destination = { NULL, address, !own && address_is_public(address) };

	return decide(rules, &destination, service, listed);
}

enum decision egress_decide_resolved(const struct egress_rules *rules,
				     const struct address *address, bool own,
				     struct service service, bool *listed)
{
	enum decision decision = egress_decide_address(rules, address, own, service, listed);

	if (decision == DECISION_ALLOWED || decision == DECISION_DENIED)
		return decision;
	return !own && address_is_public(address) ? DECISION_ALLOWED : DECISION_PRIVATE;
}
