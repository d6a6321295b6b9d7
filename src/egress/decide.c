#include "egress/decide.h"

#include "base/text.h"

struct destination {
	const char *name; /* NULL if the destination is `address` */
	const struct address *address;
	bool public;
};

/* A deny rule for an IPv4 address also covers the way to it through NAT64. */
static bool matches_address(const struct egress_rule *rule, const struct address *address)
{
	struct address reached = rule->deny ? address_behind_nat64(address) : *address;

	return prefix_contains(&rule->prefix, address) || prefix_contains(&rule->prefix, &reached);
}

static bool matches_destination(const struct egress_rule *rule,
				const struct destination *destination)
{
	if (rule->kind == RULE_PUBLIC)
		return destination->public;
	if (!destination->name)
		return rule->kind == RULE_PREFIX && destination->address &&
		       matches_address(rule, destination->address);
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

static bool is_mirror(const struct egress_rules *rules, const char *name, struct service service)
{
	LIST_EACH(rule, rules->list)
		if (rule->mirror && text_equal(rule->name, name) && matches_service(rule, service))
			return true;
	return false;
}

enum decision egress_decide_resolved(const struct egress_rules *rules, const char *name,
				     const struct address *address, bool own,
				     struct service service)
{
	bool listed;
	enum decision decision = egress_decide_address(rules, address, own, service, &listed);

	if (decision == DECISION_ALLOWED || decision == DECISION_DENIED)
		return decision;
	if (is_mirror(rules, name, service) &&
	    (address_is_of_site(address) || address_is_public(address)))
		return DECISION_ALLOWED;
	return !own && address_is_public(address) ? DECISION_ALLOWED : DECISION_PRIVATE;
}

static struct destination destination_of(const char *host, struct prefix *storage)
{
	if (!prefix_parse(host, storage))
		return (struct destination){ .name = host, .public = true };
	return (struct destination){ NULL, &storage->first, address_is_public(&storage->first) };
}

static bool covers(const struct egress_rule *rule, const struct destination *destination,
		   uint16_t port)
{
	return matches_destination(rule, destination) &&
	       matches_service(rule, (struct service){ IPPROTO_TCP, port });
}

bool egress_rule_covers(const struct egress_rule *rule, const char *host, uint16_t port)
{
	struct prefix storage;
	struct destination destination = destination_of(host, &storage);

	return covers(rule, &destination, port);
}

/* Ranks the rules that match one destination.  A wildcard's suffix is shorter than the name. */
static size_t specificity(const struct egress_rule *rule)
{
	if (rule->kind == RULE_PUBLIC)
		return 0;
	return rule->kind == RULE_PREFIX ? 1 + rule->prefix.bits : strlen(rule->name);
}

struct brokering egress_decide_brokering(const struct egress_rules *rules, const char *host,
					 uint16_t port)
{
	struct prefix storage;
	struct destination destination = destination_of(host, &storage);
	struct brokering result = { 0 };
	size_t best = 0;

	LIST_EACH(rule, rules->list) {
		if (rule->deny || !covers(rule, &destination, port))
			continue;
		result.has_secret |= rule->secret != NULL;
		if (specificity(rule) > best || (specificity(rule) == best && rule->read_only)) {
			best = specificity(rule);
			result.read_only = rule->read_only;
		}
	}
	return result;
}
