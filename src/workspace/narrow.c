#include "workspace/narrow.h"

#include "base/text.h"

/* The rules that the operator has given, in the options and in the profile together. */
struct bounds {
	struct arena *arena;
	struct egress_rules rules;
};

static int parse_host(struct arena *arena, const char *text, struct egress_rule *rule,
		      struct error *err)
{
	return rule_parse(arena, text, false /* deny */, rule, err);
}

/*
 * Returns 0 if the operator allows all of a rule, and 1 if only for reading.  A destination that is
 * read-only stays so, although a wider rule allows it: the narrower rule takes precedence.
 */
static int check_rule(const struct bounds *b, const char *text, struct error *err)
{
	bool allowed = false, readable = false, restricted = false;
	struct egress_rule asked;

	TRY(parse_host(b->arena, text, &asked, err));
	LIST_EACH(rule, b->rules.list) {
		/* A proxy resolves a listed name itself, and so perhaps to a private address. */
		if (rule->deny ||
		    (rule->kind == RULE_PUBLIC && asked.kind != RULE_PUBLIC && b->rules.proxy_host))
			continue;
		restricted |= rule->read_only && rule_has_destinations(rule, &asked);
		*(rule->read_only ? &readable : &allowed) |=
			rule_has_destinations(rule, &asked) && rule_has_services(rule, &asked);
	}
	if (allowed && !restricted)
		return 0;
	return readable ? 1 : error_set(err, EPERM, "the server does not allow \"%.200s\"", text);
}

/* Returns whether one of the rules in `list` has the destination of the rule `text`. */
static bool reaches(const struct bounds *b, const string_list *list, const char *text)
{
	struct egress_rule outer, inner;
	struct error ignored;

	LIST_EACH(rule, *list)
		if (parse_host(b->arena, *rule, &outer, &ignored) == 0 &&
		    parse_host(b->arena, text, &inner, &ignored) == 0 &&
		    rule_has_destinations(&outer, &inner))
			return true;
	return false;
}

static const char *host_of_secret(const char *text)
{
	return strchr(text, '@') ? strchr(text, '@') + 1 : text;
}

static int find_bounds(const struct sandbox_options *operators, const struct egress *profiles,
		       struct bounds *b, struct error *err)
{
	struct egress all = *profiles;

	all.allow.capacity = all.allow_read.capacity = 0;
	LIST_EACH(rule, operators->allow)
		*LIST_PUSH(b->arena, &all.allow) = *rule;
	LIST_EACH(rule, operators->allow_read)
		*LIST_PUSH(b->arena, &all.allow_read) = *rule;
	all.secrets.capacity = 0;
	LIST_EACH(secret, operators->secrets)
		*LIST_PUSH(b->arena, &all.secrets) = (struct secret){
			.name = arena_copy_text(b->arena, *secret, strcspn(*secret, "@")),
			.host = host_of_secret(*secret),
		};
	return egress_compile(b->arena, &all, &b->rules, err);
}

/* Keeps of the operator's options only what the client's lists name. */
static int select_rules(const struct bounds *b, const struct sandbox_options *operators,
			struct call_args *args, struct error *err)
{
	string_list asked = args->allow, asked_to_read = args->allow_read;

	args->allow = args->allow_read = args->secrets = (string_list){ 0 };
	LIST_EACH(rule, asked) {
		int read_only = check_rule(b, *rule, err);

		TRY(read_only);
		*LIST_PUSH(b->arena, read_only ? &args->allow_read : &args->allow) = *rule;
	}
	LIST_EACH(rule, asked_to_read) {
		TRY(check_rule(b, *rule, err));
		*LIST_PUSH(b->arena, &args->allow_read) = *rule;
	}
	LIST_EACH(rule, operators->allow_read)
		if (reaches(b, &args->allow, *rule))
			*LIST_PUSH(b->arena, &args->allow_read) = *rule;
	LIST_EACH(secret, operators->secrets)
		if (reaches(b, &asked, host_of_secret(*secret)))
			*LIST_PUSH(b->arena, &args->secrets) = *secret;
	return 0;
}

int narrow_network(const struct sandbox_options *operators, const struct egress *profiles,
		   struct call *call, struct error *err)
{
	struct bounds b = { &call->arena };
	struct call_args *args = &call->args;

	TRY(find_bounds(operators, profiles, &b, err));
	/* A header's host is allowed by that, for any method. */
	LIST_EACH(header, args->headers) {
		int read_only =
			check_rule(&b,
				   strchr(header->host, ':') ?
					   header->host :
					   arena_printf(b.arena, "%s:%d", header->host, PORT_HTTPS),
				   err);

		TRY(read_only);
		if (read_only)
			return error_set(err, EPERM,
					 "the server allows \"%.200s\" only for reading",
					 header->host);
	}
	LIST_EACH(rule, operators->deny)
		*LIST_PUSH(b.arena, &args->deny) = *rule;
	if (call_has_key(call, "allow") || call_has_key(call, "allow_read"))
		return select_rules(&b, operators, args, err);
	args->allow = operators->allow;
	args->allow_read = operators->allow_read;
	args->secrets = operators->secrets;
	return 0;
}
