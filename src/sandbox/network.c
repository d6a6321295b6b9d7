/* A sandbox's network rules: those of its profile, and those that its options add. */
#include "base/cleanup.h"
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

static int change_rules(struct sandbox *sandbox, const struct sandbox_network *rules,
			struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct egress egress = sandbox->prep.profile_rules;

	TRY(sandbox_add_rules(&arena, rules, &egress, err));
	TRY(handle_set_network(&sandbox->handle, &egress, err));

	struct arena earlier = sandbox->rules_arena;
	sandbox->rules_arena = arena;
	arena = earlier;
	sandbox->prep.profile.egress = egress;
	return 0;
}

int sandbox_set_network(struct sandbox *sandbox, const struct sandbox_network *rules,
			struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	secret_values *values = &sandbox->handle.secret_values;
	int result = sandbox_take_secrets(&arena, rules, values, err);

	if (result == 0)
		result = change_rules(sandbox, rules, err);
	if (result == 0 && sandbox->prep.plan.idle)
		sandbox_keep_secrets(sandbox);
	sandbox_drop_secrets(values);
	return result;
}

int sandbox_gateway_fd(const struct sandbox *sandbox)
{
	return sandbox->handle.gateway.pidfd;
}
