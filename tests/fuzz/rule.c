/* Network rules, and the URLs of a proxy and of mirrors. */
#include <assert.h>

#include "egress/egress.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = arena_strndup(&arena, (const char *)data, size);
	struct egress_rule rule;
	struct error err;

	if (rule_parse(&arena, text, size % 2, &rule, &err) == 0) {
		assert(rule.ports[0].first && (rule.tcp || rule.udp));
		assert(!rule.name || rule_name_is_valid(rule.name + (rule.kind == RULE_WILDCARD)));
		assert(rule.kind != RULE_PREFIX || prefix_holds(&rule.prefix, &rule.prefix.first));
	}
	egress_check(&(struct egress){ .proxy = text }, &err);
	egress_check(&(struct egress){ .mirrors.apt = text }, &err);
	return 0;
}
