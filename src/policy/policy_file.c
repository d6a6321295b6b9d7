/* Parses the policy file, and resolves each profile against the profile that it extends. */
#include "base/text.h"
#include "policy/policy.h"

enum { POLICY_VERSION = 1, MAX_PROFILES = 256 };

/*
 * The written_* structs hold the file as it is written.  A value stays a JSON node if it has
 * several forms, or if a later error must give its position.
 */

struct written_limits {
	const struct json_node *of[LIMIT_KINDS];
};

struct written_profile {
	const char *key;
	const struct json_node *extends, *network, *root, *isolation, *publish;
	struct written_limits limits, max_limits;
	uint32_t allow, tenant_controls;
};

struct written_policy {
	uint32_t version;
	const struct json_node *default_profile;
	LIST(const struct json_node *) selectable;
	LIST(struct written_profile) profiles;
	language_specs languages;
};

/*
 * Checks a profile's name, which must also work in the name of a symbolic link, sbx-runtime-NAME.
 */
static const char *check_name(const void *object)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
	const char *name = ((const struct written_profile *)object)->key;

	if (profile_builtin(name))
		return "a built-in profile cannot be changed; extend it under another name";
	if (!*name || strlen(name) > 64 || name[strspn(name, allowed)])
		return "a name is 1 to 64 letters, digits, dots, dashes and underscores";
	return NULL;
}

static const char *check_version(const void *value)
{
	bool known = *(const uint32_t *)value == POLICY_VERSION;
	return known ? NULL : "this sbx-runtime reads version 1 only; upgrade it";
}

/* clang-format off */
static const struct schema limits_schema = SCHEMA(written_limits, NULL,
	FIELD_VALUE(written_limits, of[LIMIT_MEMORY], "memory"),
	FIELD_VALUE(written_limits, of[LIMIT_CPUS], "cpus"),
	FIELD_VALUE(written_limits, of[LIMIT_PIDS], "pids"),
	FIELD_VALUE(written_limits, of[LIMIT_FILES], "files"),
	FIELD_VALUE(written_limits, of[LIMIT_TIMEOUT], "timeout"),
	FIELD_VALUE(written_limits, of[LIMIT_CPU_TIME], "cpu_time"),
	FIELD_VALUE(written_limits, of[LIMIT_OUTPUT], "output"),
	FIELD_VALUE(written_limits, of[LIMIT_DISK], "disk"),
	FIELD_VALUE(written_limits, of[LIMIT_INODES], "inodes"),
	FIELD_VALUE(written_limits, of[LIMIT_DISK_BANDWIDTH], "disk_bandwidth"),
	FIELD_VALUE(written_limits, of[LIMIT_DISK_IOPS], "disk_iops"),
	FIELD_VALUE(written_limits, of[LIMIT_EXEC_TIMEOUT], "exec_timeout"),
	FIELD_VALUE(written_limits, of[LIMIT_EXEC_MEMORY], "exec_memory"),
	FIELD_VALUE(written_limits, of[LIMIT_EXEC_CPU_TIME], "exec_cpu_time"),
	FIELD_VALUE(written_limits, of[LIMIT_EXEC_OUTPUT], "exec_output"),
	FIELD_VALUE(written_limits, of[LIMIT_IDLE_TIMEOUT], "idle_timeout"));

static const struct schema written_profile_schema = SCHEMA(written_profile, check_name,
	FIELD_VALUE(written_profile, extends, "extends"),
	FIELD_NESTED(written_profile, limits, "limits", FIELD_INLINE, limits_schema),
	FIELD_NESTED(written_profile, max_limits, "max_limits", FIELD_INLINE, limits_schema),
	FIELD_VALUE(written_profile, network, "network"),
	FIELD_VALUE(written_profile, root, "root"),
	FIELD_VALUE(written_profile, publish, "publish"),
	FIELD_NAMED(written_profile, tenant_controls, "tenant_controls", FIELD_FLAGS,
		  profile_tenant_names),
	FIELD_NAMED(written_profile, allow, "allow", FIELD_FLAGS, profile_allow_names),
	FIELD_VALUE(written_profile, isolation, "isolation"));

static const struct schema policy_schema = SCHEMA(written_policy, NULL,
	FIELD_VALUE(written_policy, version, "version", .check = check_version),
	FIELD_VALUE(written_policy, default_profile, "default_profile"),
	FIELD_VALUES(written_policy, selectable, "selectable_profiles"),
	FIELD_NESTED(written_policy, profiles, "profiles", FIELD_MAP, written_profile_schema),
	FIELD_NESTED(written_policy, languages, "languages", FIELD_MAP, language_spec_schema));
/* clang-format on */

struct policy_parser {
	struct schema_decoder decoder;
	struct written_policy file;
	struct json_error error;
};

#define FAIL(p, node, ...) json_fail((p)->decoder.doc, node, &(p)->error, __VA_ARGS__)

static const struct written_profile *find_written(const struct policy_parser *p, const char *name)
{
	LIST_EACH(written, p->file.profiles)
		if (text_equal(written->key, name))
			return written;
	return NULL;
}

static int check_reference(struct policy_parser *p, const struct json_node *node)
{
	if (node->type != JSON_STRING)
		return FAIL(p, node, "expected a profile's name, found %s",
			    json_type_name(node->type));
	if (!profile_builtin(node->text) && !find_written(p, node->text))
		return FAIL(
			p, node,
			"there is no profile \"%.64s\"; expected strict, build, oci or one of \"profiles\"",
			node->text);
	return 0;
}

static int apply_limits(struct policy_parser *p, const struct written_limits *written,
			struct limits *out)
{
	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++) {
		const struct json_node *node = written->of[kind];
		struct error err;

		if (node && node->type != JSON_STRING && node->type != JSON_NUMBER)
			return FAIL(p, node, "expected a number or a string, found %s",
				    json_type_name(node->type));
		if (node && limit_parse(kind, node->text, &out->of[kind], &err) < 0)
			return FAIL(p, node, "%s", err.text);
	}
	return 0;
}

static int apply_network(struct policy_parser *p, const struct json_node *node,
			 struct profile *profile)
{
	struct error err;

	profile->egress = (struct egress){ 0 };
	if (node->type == JSON_OBJECT)
		TRY(schema_decode(&p->decoder, node, &egress_schema, &profile->egress, &p->error));
	else if (!text_equal(node->text, "none") && !text_equal(node->text, "engine"))
		return FAIL(p, node, "expected \"none\", \"engine\" or an object with \"allow\"");

	egress_hide_password(p->decoder.arena, &profile->egress);
	LIST_EACH(secret, profile->egress.secrets)
		if (!secret->file)
			return FAIL(p, node,
				    "each of \"secrets\" needs the \"file\" with its value");

	profile->sealed_network = !text_equal(node->text, "engine");
	return egress_check(&profile->egress, &err) < 0 ? FAIL(p, node, "%s", err.text) : 0;
}

/*
 * Parses one of `names`.  The schema cannot do this, since a missing key must mean "inherit" and
 * not the first value.
 */
static int apply_enum(struct policy_parser *p, const struct json_node *node,
		      const struct named_value *names, const char *expected, uint32_t *value)
{
	const struct named_value *found = named_value_find(names, node->text ?: "");

	if (!found)
		return FAIL(p, node, "expected %s", expected);
	*value = found->value;
	return 0;
}

/*
 * Builds `profile` from its ancestors and then its own keys.  `depth` detects a cycle of "extends".
 */
static int resolve(struct policy_parser *p, const struct written_profile *written, size_t depth,
		   struct profile *profile)
{
	if (written->extends)
		TRY(check_reference(p, written->extends));
	if (depth > p->file.profiles.count && written->extends)
		return FAIL(p, written->extends, "profiles extend each other in a circle");

	const char *parent = written->extends ? written->extends->text : "strict";
	const struct written_profile *written_parent = find_written(p, parent);
	if (written_parent)
		TRY(resolve(p, written_parent, depth + 1, profile));
	else
		*profile = *profile_builtin(parent);

	profile->name = written->key;
	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++)
		profile->named_limits |= written->limits.of[kind] ? 1U << kind : 0;
	profile->allow |= written->allow;
	profile->tenant_controls |= written->tenant_controls;
	if (written->root)
		TRY(apply_enum(p, written->root, profile_root_names,
			       "\"as-asked\", \"read-only\" or \"overlay\"", &profile->root));
	if (written->publish)
		TRY(apply_enum(p, written->publish, profile_publish_names,
			       "\"any\", \"loopback\" or \"none\"", &profile->publish));
	if (written->isolation)
		TRY(apply_enum(p, written->isolation, profile_isolation_names,
			       "\"process\", \"gvisor\", \"microvm\" or \"wasm\"",
			       &profile->isolation));
	TRY(apply_limits(p, &written->limits, &profile->limits));
	TRY(apply_limits(p, &written->max_limits, &profile->max_limits));
	return written->network ? apply_network(p, written->network, profile) : 0;
}

static int decode(struct policy_parser *p, struct policy *policy)
{
	const struct json_node *root = p->decoder.doc->root;
	struct arena *arena = p->decoder.arena;

	TRY(schema_decode(&p->decoder, root, &policy_schema, &p->file, &p->error));
	if (p->file.profiles.count > MAX_PROFILES)
		return FAIL(p, root, "more than %d profiles", MAX_PROFILES);

	policy->languages = p->file.languages;
	LIST_EACH(written, p->file.profiles)
		TRY(resolve(p, written, 1, LIST_PUSH(arena, &policy->profiles)));
	LIST_EACH(node, p->file.selectable) {
		TRY(check_reference(p, *node));
		*LIST_PUSH(arena, &policy->selectable) = (*node)->text;
	}
	if (p->file.default_profile) {
		TRY(check_reference(p, p->file.default_profile));
		policy->default_profile = p->file.default_profile->text;
	}
	return 0;
}

int policy_decode(struct arena *arena, const struct json_document *doc, struct policy *policy,
		  struct error *err)
{
	struct policy_parser p = { .decoder = { .arena = arena, .doc = doc, .strict = true } };

	*policy = (struct policy){ 0 };
	return decode(&p, policy) < 0 ? error_set(err, EINVAL, "%s", p.error.text) : 0;
}
