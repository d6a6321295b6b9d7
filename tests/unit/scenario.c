#include "scenario.h"

#include <stdlib.h>

#include "ceiling.h"

struct scenario {
	const struct json_node *policy;
	bool hybrid;
	struct oci_config config;
	struct oci_process *exec;
	LIST(struct oci_resources) updates;

	const char *text; /* for messages */
	struct profile profile;
	cgroup_settings written;
	bool running;
};

/* clang-format off */
static const struct schema scenario_schema = SCHEMA(scenario, NULL,
	FIELD_VALUE(scenario, policy, "policy"),
	FIELD_VALUE(scenario, hybrid, "hybrid"),
	FIELD_NESTED(scenario, config, "config", FIELD_INLINE, oci_config_schema, .required = true),
	FIELD_NESTED(scenario, exec, "exec", FIELD_POINTER, oci_process_schema),
	FIELD_NESTED(scenario, updates, "updates", FIELD_LIST, oci_resources_schema));
/* clang-format on */

#define BELOW(s, step, above)                                                            \
	do {                                                                             \
		const char *what = (above);                                              \
		CHECK(!what, "%s exceeds the ceiling in %s: %s", step, what, (s)->text); \
	} while (0)

void *check_round_trip(const struct schema *type, const void *object)
{
	const char *text = encode(type, object);
	void *copy = arena_alloc(arena, 1, type->size);

	CHECK(decode(text, type, copy) == 0, "%s: %s", err->text, text);
	CHECK(text_equal(encode(type, copy), text), "%s became %s", text, encode(type, copy));
	return copy;
}

int check_selection(const struct policy *policy, const pair_list *annotations,
		    const string_list *env, struct profile *profile)
{
	struct profile base;

	TRY(policy_select(policy, NULL, annotations, profile, err));
	TRY(policy_read_environment(env, profile, err));

	bool offered = text_equal(profile->name, policy->default_profile ?: "strict");
	LIST_EACH(name, policy->selectable)
		offered |= text_equal(*name, profile->name);
	CHECK(offered, "the profile %s is not selectable", profile->name);

	MUST(policy_select(policy, profile->name, &(pair_list){ 0 }, &base, err));
	const char *above = ceiling_of_profile(&base, profile);
	CHECK(!above, "an annotation or a variable loosened %s", above);
	return 0;
}

static void check_settled(const struct scenario *s, const struct hardener *h, const char *once,
			  const char *twice)
{
	CHECK(!h->changes.count && text_equal(once, twice), "%s changes again, from %s to %s: %s",
	      h->changes.count ? h->changes.items[0].field : "something", once, twice, s->text);
}

/* Returns whether the kernel takes them all.  It is imagined to have no CPU 999. */
static bool write_settings(struct scenario *s, const cgroup_settings *settings)
{
	LIST_EACH(setting, *settings) {
		bool is_time =
			text_has_word("cpu.max cpu.cfs_quota_us cpu.cfs_period_us", setting->file);
		long time = strtol(setting->value, NULL, 10);

		if (text_equal(setting->value, "999") || (is_time && time > 0 && time < 1000))
			return false;
		*LIST_PUSH(arena, &s->written) = *setting;
		if (s->running && text_starts(setting->file, "cpu."))
			BELOW(s, "a step of update", ceiling_of_cpus(&s->profile, &s->written));
	}
	return true;
}

static int create(struct scenario *s)
{
	const char *before =
		encode(&oci_config_schema, check_round_trip(&oci_config_schema, &s->config));
	struct hardener h;
	struct plan plan;

	TRY(harden(&s->profile, &s->config, &h));
	const char *once = encode(&oci_config_schema, &s->config);
	CHECK(!h.changes.count || !text_equal(before, once), "%s is only noted: %s",
	      h.changes.items[0].field, s->text);
	TRY(plan_of(&s->profile, &s->config, s->hybrid, &plan));

	/* Through text, as the container's record goes. */
	struct oci_config *saved = check_round_trip(&oci_config_schema, &s->config);
	CHECK(harden(&s->profile, saved, &h) == 0, "refused again: %s: %s", err->text, s->text);
	check_settled(s, &h, once, encode(&oci_config_schema, saved));

	BELOW(s, "create", ceiling_of_container(&s->profile, &s->config, &plan));
	if (!write_settings(s, &plan.settings))
		return -EINVAL;
	BELOW(s, "create", ceiling_of_cgroup(&s->profile, &s->written));
	return 0;
}

static void exec(const struct scenario *s, struct oci_process *process)
{
	struct hardener first = { arena, &s->profile, &imagined_host }, second = first;
	struct plan_options options = { .monitored = s->hybrid };
	struct plan plan = { 0 };

	harden_process(&first, process);
	struct oci_process *again = check_round_trip(&oci_process_schema, process);
	harden_process(&second, again);
	check_settled(s, &second, encode(&oci_process_schema, process),
		      encode(&oci_process_schema, again));

	struct planner planner = { arena, &s->config, &s->profile, &imagined_host,
				   NULL,  &options,   &plan };
	if (plan_exec(&planner, process, 0, err) == 0)
		BELOW(s, "exec", ceiling_of_process(&s->profile, &plan.process));
}

/* One that the kernel stops halfway is not recorded, and must still keep below the ceiling. */
static void update(struct scenario *s, struct oci_resources *merged)
{
	struct hardener first = { arena, &s->profile, &imagined_host }, second = first;
	cgroup_settings settings = { 0 };

	oci_resources_merge(merged,
			    check_round_trip(&oci_resources_schema, &s->config.os.resources));
	if (harden_resources(&first, merged, err) < 0 ||
	    plan_resources(arena, merged, layout_of(s->hybrid), true, &settings, err) < 0)
		return;

	struct oci_resources *again = check_round_trip(&oci_resources_schema, merged);
	MUST(harden_resources(&second, again, err));
	check_settled(s, &second, encode(&oci_resources_schema, merged),
		      encode(&oci_resources_schema, again));

	if (write_settings(s, &settings))
		s->config.os.resources = *merged;
	BELOW(s, "update", ceiling_of_cgroup(&s->profile, &s->written));
}

enum scenario_end scenario_play(const char *text, size_t size)
{
	struct scenario s = { .text = arena_copy_text(arena, text, size) };
	struct policy policy = { 0 };
	struct json_document doc;
	struct json_error fault;

	if (document_of(text, size, &doc) < 0)
		return SCENARIO_UNREAD;
	if (schema_decode(&(struct schema_decoder){ arena, &doc }, doc.root, &scenario_schema, &s,
			  &fault)) {
		error_set(err, EINVAL, "%s", fault.text);
		return SCENARIO_UNREAD;
	}
	doc.root = s.policy;
	if (s.policy && policy_decode(arena, &doc, &policy, err) < 0)
		return SCENARIO_UNREAD;

	string_list env = s.config.process ? s.config.process->env : (string_list){ 0 };
	if (check_selection(&policy, &s.config.annotations, &env, &s.profile) < 0)
		return SCENARIO_REFUSED;
	s.profile = *(struct profile *)check_round_trip(&profile_schema, &s.profile);
	if (create(&s) < 0)
		return SCENARIO_REFUSED;
	s.running = true;
	if (s.exec)
		exec(&s, s.exec);
	LIST_EACH(resources, s.updates)
		update(&s, resources);
	return SCENARIO_PLANNED;
}
