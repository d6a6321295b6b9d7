#include "egress/decide.h"

#include "base/text.h"

struct subject {
	const char *name; /* or else: */
	const struct address *address;
	bool public;
};

static bool covers(const struct egress_rule *rule, const struct subject *subject)
{
	if (rule->kind == RULE_PUBLIC)
		return subject->public;
	if (!subject->name)
		return rule->kind == RULE_PREFIX && prefix_holds(&rule->prefix, subject->address);
	if (rule->kind != RULE_WILDCARD)
		return text_equal(rule->name, subject->name);

	size_t length = strlen(subject->name), suffix = strlen(rule->name);
	return length > suffix && text_equal(subject->name + length - suffix, rule->name);
}

static bool serves(const struct egress_rule *rule, struct service service)
{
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

static enum decision judge(const struct egress_rules *rules, const struct subject *subject,
			   struct service service, bool *listed)
{
	bool allowed = false, known = false;

	*listed = false;
	LIST_EACH(rule, rules->list) {
		if (!covers(rule, subject))
			continue;
		known |= !rule->deny;
		if (!serves(rule, service))
			continue;
		if (rule->deny)
			return DECISION_DENIED;
		allowed = true;
		*listed |= rule->kind != RULE_PUBLIC;
	}
	return allowed ? DECISION_ALLOWED : known ? DECISION_PORT : DECISION_UNLISTED;
}

enum decision egress_decide_name(const struct egress_rules *rules, const char *name,
				 struct service service, bool *listed)
{
	*listed = false;
	if (!rule_name_is_valid(name))
		return DECISION_UNLISTED;
	return judge(rules, &(struct subject){ .name = name, .public = true }, service, listed);
}

enum decision egress_decide_address(const struct egress_rules *rules, const struct address *address,
				    bool own, struct service service, bool *listed)
{
	struct subject subject = { NULL, address, !own && address_is_public(address) };

	return judge(rules, &subject, service, listed);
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
