/* The command `explain`, which shows what a profile would change in a bundle. */
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"

struct options {
	const char *bundle;
	bool json;
};

static const char *list_or(struct arena *arena, const string_list *words, const char *otherwise)
{
	return words->count ? text_join(arena, words->items, words->count, " ") : otherwise;
}

static const char *namespaces_text(struct arena *arena, uint32_t types)
{
	string_list words = { 0 };

	for (const struct named_value *known = oci_namespace_names; known->name; known++)
		if (types & known->value)
			*LIST_PUSH(arena, &words) = known->name;
	return list_or(arena, &words, "none");
}

static const char *seccomp_text(const struct preparation *prep)
{
	if (prep->profile.hardened)
		return prep->config.os.seccomp ? "the allow-list and the bundle's filter" :
						 "the allow-list";
	return prep->config.os.seccomp ? "the bundle's filter" : "none";
}

static const char *label_text(const char *label, bool enabled)
{
	return !enabled ? "not enabled on this host" : label ?: "no label";
}

static const char *settings_text(struct arena *arena, const cgroup_settings *settings)
{
	string_list words = { 0 };

	LIST_EACH(setting, *settings)
		*LIST_PUSH(arena, &words) =
			arena_printf(arena, "%s=%s", setting->file, setting->value);
	return words.count ? text_join(arena, words.items, words.count, ", ") : "no limits";
}

/* Returns a summary of the plan, with a line for each protection. */
static pair_list summarise(struct arena *arena, const struct preparation *prep)
{
	const struct plan *plan = &prep->plan;
	const struct plan_process *process = &plan->process;
	const struct lsm_labels *labels = &(plan->jail ?: plan)->process.labels;
	const struct pair lines[] = {
		{ "isolation", named_value_name(profile_isolation_names, prep->profile.isolation) },
		{ "user", arena_printf(arena, "%u:%u", process->creds.uid, process->creds.gid) },
		{ "capabilities",
		  creds_cap_names(arena, process->creds.bounding | process->creds.permitted) },
		{ "no_new_privs", process->no_new_privs ? "yes" : "no" },
		{ "new_namespaces", namespaces_text(arena, plan->created) },
		{ "joined_namespaces", namespaces_text(arena, plan->joined) },
		{ "network", plan->sealed_network ? egress_text(arena, &prep->profile.egress) :
						    "as the engine wires it" },
		{ "seccomp", seccomp_text(prep) },
		{ "apparmor", label_text(labels->apparmor, lsm_apparmor_enabled()) },
		{ "selinux", label_text(labels->selinux, lsm_selinux_enabled()) },
		{ "root", plan->rootfs.readonly ? "read-only" : "writable" },
		{ "cgroup", settings_text(arena, &plan->settings) },
		{ "timeout",
		  limit_text(arena, LIMIT_TIMEOUT,
			     profile_limit(&prep->profile, LIMIT_TIMEOUT, 0 /* asked */)) },
	};

	return (pair_list){ arena_copy(arena, lines, sizeof lines), COUNT_OF(lines) };
}

static void print_json(struct arena *arena, const struct preparation *prep,
		       const pair_list *summary)
{
	struct json_writer *out = json_begin(JSON_PRETTY);

	json_open_object(out, NULL);
	json_put_string(out, "profile", prep->profile.name);
	json_open_array(out, "changes");
	LIST_EACH(change, prep->hardener.changes) {
		json_open_object(out, NULL);
		output_put_text(arena, out, "field", change->field);
		output_put_text(arena, out, "asked", change->asked);
		output_put_text(arena, out, "applied", change->applied);
		output_put_text(arena, out, "rule", change->rule);
		json_close_object(out);
	}
	json_close_array(out);
	json_open_object(out, "applied");
	LIST_EACH(line, *summary)
		output_put_text(arena, out, line->key, line->value);
	json_close_object(out);
	json_open_array(out, "notes");
	LIST_EACH(note, prep->notes)
		output_put_text(arena, out, NULL, *note);
	json_close_array(out);
	schema_encode(out, "config", &oci_config_schema, &prep->config);
	json_close_object(out);
	output_json(arena, out);
}

static void print_text(struct arena *arena, const struct preparation *prep,
		       const pair_list *summary)
{
	printf("Profile: %s\n\n%s\n", prep->profile.name,
	       prep->hardener.changes.count ? "Changes:" : "No changes.");
	LIST_EACH(change, prep->hardener.changes)
		printf("  %s\n      asked:    %s\n      applied:  %s\n      rule:     %s\n",
		       text_printable(arena, change->field), text_printable(arena, change->asked),
		       text_printable(arena, change->applied), change->rule);

	printf("\nWhat will be applied:\n");
	LIST_EACH(line, *summary)
		printf("  %-19s %s\n", line->key, text_printable(arena, line->value));

	if (prep->notes.count)
		printf("\nNotes:\n");
	LIST_EACH(note, prep->notes)
		printf("  %s\n", text_printable(arena, *note));
}

static int explain(struct invocation *call, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { .dry = true };
	const struct options *options = call->options;
	struct arena *arena = call->rt->arena;

	TRY(prepare_read(call->rt, options->bundle, &prep, err));
	TRY(prepare_plan(call->rt, &prep, err));
	LIST_EACH(warning, prep.plan.warnings)
		*LIST_PUSH(arena, &prep.notes) = *warning;

	pair_list summary = summarise(arena, &prep);
	(options->json ? print_json : print_text)(arena, &prep, &summary);
	return 0;
}

static const struct flag flags[] = {
	FLAG(options, bundle, "bundle", 'b', "DIR", "where config.json is (default: here)"),
	FLAG(options, json, "json", 0, NULL, "print JSON, with the whole config as applied"),
	{ 0 },
};

const struct command command_explain = {
	"explain",
	"",
	"Show what a bundle asks for, what it would get, and why",
	.details = "It changes nothing and needs no root.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.run = explain,
};
