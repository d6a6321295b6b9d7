#include "policy/policy.h"

#include "base/text.h"

#define PREFIX "sbx."

static int find_profile(const struct policy *policy, const char *name, struct profile *profile,
			struct error *err)
{
	const struct profile *found = profile_builtin(name);

	LIST_EACH(defined, policy->profiles)
		if (text_equal(defined->name, name))
			found = defined;
	if (!found)
		return error_set(
			err, EINVAL,
			"there is no profile \"%.64s\"; use strict, build or oci, or define it "
			"in the policy file",
			name);
	*profile = *found;
	return 0;
}

static int select_by_annotation(const struct policy *policy, const char *name,
				struct profile *profile, struct error *err)
{
	if (text_equal(name, profile->name))
		return 0;
	LIST_EACH(selectable, policy->selectable)
		if (text_equal(*selectable, name))
			return find_profile(policy, name, profile, err);
	return error_set(err, EPERM,
			 "annotation " PREFIX "profile: \"%.64s\" is not among the policy file's "
			 "selectable_profiles",
			 name);
}

/* Lowers the profile's maximum for one limit to `text`, unless it is lower already. */
static int tighten(struct profile *profile, enum limit kind, const char *text, struct error *err)
{
	uint64_t value = 0, *max = &profile->max_limits.of[kind];

	TRY(limit_parse(kind, text, &value, err));
	*max = limit_lower(*max, value);
	return 0;
}

static int apply_annotation(struct profile *profile, const struct pair *annotation,
			    struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *keys = PREFIX "profile, " PREFIX "isolation";

	if (text_equal(annotation->key, PREFIX "isolation"))
		return profile_raise_isolation(profile, annotation->value, err);
	/* The last kind is only for workspaces, which have no annotations. */
	for (enum limit kind = 0; kind < LIMIT_IDLE_TIMEOUT; kind++) {
		if (text_equal(annotation->key + strlen(PREFIX), limit_name(kind)))
			return tighten(profile, kind, annotation->value, err);
		keys = arena_printf(&arena, "%s, " PREFIX "%s", keys, limit_name(kind));
	}
	return error_set(err, EINVAL, "unknown key; expected one of %s", keys);
}

int policy_read_environment(const string_list *env, struct profile *profile, struct error *err)
{
	static const struct named_value variables[] = {
		{ "SBX_TIMEOUT=", LIMIT_TIMEOUT },
		{ "SBX_EXEC_TIMEOUT=", LIMIT_EXEC_TIMEOUT },
		{ "SBX_EXEC_MEMORY=", LIMIT_EXEC_MEMORY },
		{ "SBX_EXEC_CPU_TIME=", LIMIT_EXEC_CPU_TIME },
		{ "SBX_EXEC_OUTPUT=", LIMIT_EXEC_OUTPUT },
	};

	ARRAY_EACH(known, variables) {
		const char *text = NULL;

		LIST_EACH(entry, *env)
			if (text_starts(*entry, known->name))
				text = *entry + strlen(known->name);
		if (text && *text && tighten(profile, known->value, text, err) < 0)
			return error_wrap(err, "the variable %.*s", (int)strlen(known->name) - 1,
					  known->name);
	}
	return 0;
}

int policy_select(const struct policy *policy, const char *name, const pair_list *annotations,
		  struct profile *profile, struct error *err)
{
	TRY(find_profile(policy, name ?: policy->default_profile ?: "strict", profile, err));

	LIST_EACH(annotation, *annotations)
		if (text_equal(annotation->key, PREFIX "profile"))
			TRY(select_by_annotation(policy, annotation->value, profile, err));
	LIST_EACH(annotation, *annotations)
		if (text_starts(annotation->key, PREFIX) &&
		    !text_equal(annotation->key, PREFIX "profile") &&
		    apply_annotation(profile, annotation, err) < 0)
			return error_wrap(err, "annotation %.64s", annotation->key);
	return 0;
}
