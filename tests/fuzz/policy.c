/* The policy file, and the annotations and variables that choose from it or tighten it. */
#include "fuzz.h"
#include "tests/unit/scenario.h"

static void check_profile(const struct profile *profile)
{
	const struct profile *strict = profile_builtin("strict"), *build = profile_builtin("build");

	CHECK(!profile_builtin(profile->name), "%s was redefined", profile->name);
	CHECK(profile->capabilities == strict->capabilities ||
		      profile->capabilities == build->capabilities,
	      "%s has capabilities of its own", profile->name);
	CHECK(profile->sealed_network || !egress_allows_any(&profile->egress),
	      "%s has rules that nothing enforces", profile->name);

	const struct profile *saved = check_round_trip(&profile_schema, profile);
	MUST(egress_check(&saved->egress, err));
	CHECK(text_equal(egress_text(arena, &saved->egress),
			 egress_text(arena, &profile->egress)) &&
		      memcmp(&saved->limits, &profile->limits, sizeof saved->limits) == 0 &&
		      memcmp(&saved->max_limits, &profile->max_limits, sizeof saved->limits) == 0,
	      "%s changed when it was saved", profile->name);
	egress_files(arena, &profile->egress);
	string_list variables = egress_variables(arena, &profile->egress);
	LIST_EACH(variable, variables)
		CHECK(!oci_check_variable(variable), "%s is no variable", *variable);
}

struct input {
	const struct json_node *policy;
	pair_list annotations;
	string_list env;
};

/* clang-format off */
static const struct schema input_schema = SCHEMA(input, NULL,
	FIELD_VALUE(input, policy, "policy", .required = true),
	FIELD_PAIRS(input, annotations, "annotations"),
	FIELD_VALUES(input, env, "env"));
/* clang-format on */

void fuzz_one(const char *data, size_t size)
{
	struct input input = { 0 };
	struct json_document doc;
	struct json_error fault;
	struct policy policy;
	struct profile selected;

	if (document_of(data, size, &doc) < 0 ||
	    schema_decode(&(struct schema_decoder){ arena, &doc }, doc.root, &input_schema, &input,
			  &fault))
		return;
	doc.root = input.policy;
	if (policy_decode(arena, &doc, &policy, err) < 0) {
		CHECK(text_starts(err->text, "t.json:"), "no place is named: %s", err->text);
		return;
	}
	LIST_EACH(profile, policy.profiles)
		check_profile(profile);
	check_selection(&policy, &input.annotations, &input.env, &selected);
}
