/* A sandbox's network rules: those of its profile, and those that its options add. */
#include "base/cleanup.h"
#include "isolation/isolation.h"
#include "sandbox/internal.h"
#include "sandbox/sandbox.h"

/* Appends copies of `rules` to `list`, whose own items are shared and so are not written. */
static void append_copies(struct arena *arena, string_list *list, const string_list *rules)
{
	list->capacity = 0;
	LIST_EACH(rule, *rules)
		*LIST_PUSH(arena, list) = arena_printf(arena, "%s", *rule);
}

int sandbox_add_rules(struct arena *arena, const struct sandbox_network *rules,
		      struct egress *egress, struct error *err)
{
	append_copies(arena, &egress->allow, &rules->allow);
	append_copies(arena, &egress->deny, &rules->deny);
	append_copies(arena, &egress->allow_read, &rules->allow_read);
	TRY(sandbox_add_secrets(arena, rules, egress, err));
	return egress_check(egress, err);
}

int sandbox_set_network(struct sandbox *sandbox, const struct sandbox_network *rules,
			struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	__attribute__((cleanup(secret_values_close))) secret_values values = { 0 };
	struct container_handle *h = &sandbox->handle;
	struct egress egress = sandbox->prep.profile_rules;

	TRY(sandbox_take_secrets(&arena, rules, &h->secret_values, &values, err));
	TRY(sandbox_add_rules(&arena, rules, &egress, err));
	TRY(isolation_check_rules(&sandbox->prep.profile, &egress, err));
	TRY(handle_set_broker_rules(h, &egress, &values, err));
	TRY(handle_set_network(h, &egress, err));

	secret_values_close(&h->secret_values);
	h->secret_values = values;
	values = (secret_values){ 0 };

	struct arena earlier = sandbox->rules_arena;
	sandbox->rules_arena = arena;
	arena = earlier;
	sandbox->prep.profile.egress = egress;
	return 0;
}

int sandbox_gateway_fd(const struct sandbox *sandbox)
{
	return sandbox->handle.gateway.pidfd;
}
