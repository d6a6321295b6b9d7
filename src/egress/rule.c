#include "egress/rule.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"

enum { MAX_LABEL = 63, MAX_TEXT = 400 };

bool rule_name_is_valid(const char *name)
{
	if (strlen(name) > RULE_MAX_NAME)
		return false;
	for (const char *label = name;; label++) {
		size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

		if (!length || length > MAX_LABEL)
			return false;
		if (!label[length]) /* "127.1" and "0x7f000001" are addresses to getaddrinfo() */
			return label[strspn(label, "0123456789")] && !text_starts(label, "0x");
		label += length;
		if (*label != '.')
			return false;
	}
}

static char *trim_and_lower(struct arena *arena, const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	size_t length = strlen(text);
	while (length && isspace((unsigned char)text[length - 1]))
		length--;

	char *copy = arena_copy_text(arena, text, length);
	for (char *at = copy; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return copy;
}

static bool cut_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text), cut = strlen(suffix);
	bool found = length > cut && text_equal(text + length - cut, suffix);

	if (found)
		text[length - cut] = '\0';
	return found;
}

/* Cuts ":PORTS" off `text` and returns PORTS, or NULL.  Colons in a bare IPv6 address stay. */
static char *cut_ports(char *text)
{
	char *past_address = strpbrk(text, "]/"), *colon = strchr(past_address ?: text, ':');

	if (!colon || (!past_address && strchr(colon + 1, ':')))
		return NULL;
	*colon = '\0';
	return colon + 1;
}

static bool parse_port(const char *text, uint16_t *port)
{
	uint64_t value = 0;

	number_parse(text, UINT16_MAX, &value, &(struct error){ 0 });
	*port = (uint16_t)value;
	return value;
}

/* The functions from here to parse() return an error message, or NULL on success. */

static const char *parse_ports(char *text, struct egress_rule *rule)
{
	if (text_equal(text, "*")) {
		rule->ports[0] = (struct port_range){ 1, UINT16_MAX };
		return NULL;
	}
	ARRAY_EACH(range, rule->ports) {
		char *last = strsep(&text, ","), *first = strsep(&last, "-");

		if (!parse_port(first, &range->first) || !parse_port(last ?: first, &range->last) ||
		    range->last < range->first)
			return "ports are 1 to 65535, as in 443 or 80,8000-8099, or * for all";
		if (!text)
			return NULL;
	}
	return "it has more than 8 ports or ranges; split it in two";
}

static const char *parse_prefix(struct arena *arena, char *text, struct egress_rule *rule)
{
	char *bracket = strchr(text, ']'), first[ADDRESS_TEXT_SIZE];

	if (*text == '[' && bracket && (!bracket[1] || bracket[1] == '/'))
		text = arena_printf(arena, "%.*s%s", (int)(bracket - text - 1), text + 1,
				    bracket + 1);
	rule->kind = RULE_PREFIX;
	if (!prefix_parse(text, &rule->prefix))
		return "expected a name (example.org, *.example.org), an address (192.0.2.1, "
		       "[2001:db8::1]), a range (192.0.2.0/24) or \"public\", and then perhaps "
		       ":PORTS and /tcp or /udp";
	if (prefix_trim(&rule->prefix))
		return arena_printf(arena,
				    "that range begins at %s; write that, or leave the length out",
				    address_text(&rule->prefix.first, first));
	if (!rule->deny && address_is_fake(&rule->prefix.first))
		return "inside, " FAKE_ADDRESS_RANGE
		       " stands for names; allow the server by its name";
	return NULL;
}

static const char *parse_destination(struct arena *arena, char *text, struct egress_rule *rule)
{
	if (text_equal(text, "public")) {
		rule->kind = RULE_PUBLIC;
		return NULL;
	}
	cut_suffix(text, ".");
	rule->kind = text_starts(text, "*.") ? RULE_WILDCARD : RULE_NAME;
	if (rule_name_is_valid(rule->kind == RULE_WILDCARD ? text + 2 : text)) {
		rule->name = rule->kind == RULE_WILDCARD ? text + 1 : text;
		return NULL;
	}
	if (strchr(text, '*'))
		return "a wildcard is *.example.org, and every host is \"public\"";
	for (const char *at = text; *at; at++)
		if (!isascii(*at))
			return "write an international name in its xn-- form";
	return parse_prefix(arena, text, rule);
}

static const char *check_allowed_ports(const struct egress_rule *rule)
{
	ARRAY_EACH(range, rule->ports) {
		if (range->first == PORT_DNS && range->last == PORT_DNS)
			return "port 53 is answered inside the sandbox; list the names instead";
		if (rule->udp && range->first != range->last)
			return "UDP is allowed port by port, as in time.example.org:123/udp";
	}
	return NULL;
}

static const char *parse(struct arena *arena, char *text, struct egress_rule *rule)
{
	if (strlen(text) > MAX_TEXT)
		return "it is too long";
	if (strstr(text, "://"))
		return "a rule is not a URL; give only the host, and perhaps :PORT";

	rule->udp = cut_suffix(text, "/udp");
	rule->tcp = !rule->udp;
	if (rule->tcp && !cut_suffix(text, "/tcp"))
		rule->udp = rule->deny; /* with no protocol, a deny rule covers both */

	char *ports = cut_ports(text), web[] = "80,443", all[] = "*";
	const char *problem = parse_destination(arena, text, rule);
	if (!ports)
		ports = rule->name && !rule->deny && !rule->udp ? web : all;
	if (!problem)
		problem = parse_ports(ports, rule);
	if (!problem && !rule->deny)
		problem = check_allowed_ports(rule);
	return problem;
}

int rule_parse(struct arena *arena, const char *text, bool deny, struct egress_rule *rule,
	       struct error *err)
{
	*rule = (struct egress_rule){ .deny = deny };

	const char *problem = parse(arena, trim_and_lower(arena, text), rule);
	return problem ? error_set(err, EINVAL, "rule \"%.100s\": %s", text, problem) : 0;
}

const char *rule_endpoint_text(struct arena *arena, const char *host, uint16_t port)
{
	return arena_printf(arena, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

bool rule_has_destinations(const struct egress_rule *outer, const struct egress_rule *inner)
{
	/* A range is never within "public", which leaves out the host's own addresses. */
	if (outer->kind == RULE_PUBLIC)
		return inner->kind != RULE_PREFIX;
	if (outer->kind == RULE_PREFIX || inner->kind == RULE_PREFIX || inner->kind == RULE_PUBLIC)
		return outer->kind == inner->kind && outer->prefix.bits <= inner->prefix.bits &&
		       prefix_contains(&outer->prefix, &inner->prefix.first);
	if (outer->kind == RULE_NAME)
		return inner->kind == RULE_NAME && strcmp(outer->name, inner->name) == 0;

	size_t length = strlen(inner->name), suffix = strlen(outer->name);
	return length >= suffix && strcmp(inner->name + length - suffix, outer->name) == 0;
}

bool rule_has_services(const struct egress_rule *outer, const struct egress_rule *inner)
{
	ARRAY_EACH(wanted, inner->ports) {
		bool found = !wanted->first;

		ARRAY_EACH(range, outer->ports)
			found |= range->first && range->first <= wanted->first &&
				 wanted->last <= range->last;
		if (!found)
			return false;
	}
	return outer->tcp >= inner->tcp && outer->udp >= inner->udp;
}
