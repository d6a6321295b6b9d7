#include "policy/policy.h"

#include "base/text.h"

#define PREFIX "sbx."

static int find(const struct policy *policy, const char *name, struct profile *profile,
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

static int pick(const struct policy *policy, const char *name, struct profile *profile,
		struct error *err)
{
	if (text_equal(name, profile->name))
		return 0;
	LIST_EACH(selectable, policy->selectable)
		if (text_equal(*selectable, name))
			return find(policy, name, profile, err);
	return error_set(err, EPERM,
			 "annotation " PREFIX "profile: \"%.64s\" is not among the policy file's "
			 "selectable_profiles",
			 name);
}

static int tighten(struct profile *profile, const struct oci_pair *annotation, struct error *err)
{
	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++) {
		uint64_t value = 0, *max = &profile->max_limits.of[kind];

		if (!text_equal(annotation->key + strlen(PREFIX), limit_name(kind)))
			continue;
		TRY(limit_parse(kind, annotation->value, &value, err));
		*max = limit_lower(*max, value);
		return 0;
	}
	return error_set(err, EINVAL,
			 "unknown key; expected " PREFIX "profile, " PREFIX "memory, " PREFIX
			 "cpus, " PREFIX "pids, " PREFIX "files or " PREFIX "timeout");
}

static int check_supported(const struct profile *profile, struct error *err)
{
	if (profile->has_egress_rules)
		return error_set(err, ENOTSUP,
				 "profile \"%s\": this version cannot enforce network.allow; set "
				 "\"network\" to \"none\" or \"engine\"",
				 profile->name);
	if (profile->isolation)
		return error_set(
			err, ENOTSUP,
			"profile \"%s\": this version lacks the isolation level \"%s\"; only "
			"\"process\" is available",
			profile->name, profile->isolation);
	return 0;
}

int policy_select(const struct policy *policy, const char *name, const oci_pairs *annotations,
		  struct profile *profile, struct error *err)
{
	TRY(find(policy, name ?: policy->default_profile ?: "strict", profile, err));

	LIST_EACH(annotation, *annotations)
		if (text_equal(annotation->key, PREFIX "profile"))
			TRY(pick(policy, annotation->value, profile, err));
	LIST_EACH(annotation, *annotations)
		if (text_starts(annotation->key, PREFIX) &&
		    !text_equal(annotation->key, PREFIX "profile") &&
		    tighten(profile, annotation, err) < 0)
			return error_wrap(err, "annotation %.64s", annotation->key);
	return check_supported(profile, err);
}
