/* The operator's policy file: more profiles, and which of them applies. */
#pragma once

#include "policy/profile.h"

/* Zeroed, it is the policy of a host without a file. */
struct policy {
	const char *default_profile;
	string_list selectable; /* by the annotation sbx.profile */
	LIST(struct profile) profiles;
};

/* Checks the whole file, the profiles that nothing uses included. */
int policy_decode(struct arena *arena, const struct json_document *doc, struct policy *policy,
		  struct error *err);

/*
 * The effective profile: `name`, or the default if that is NULL, as the annotations leave it.
 * An image can set annotations, so they only tighten limits or pick a selectable profile.
 */
int policy_select(const struct policy *policy, const char *name, const pair_list *annotations,
		  struct profile *profile, struct error *err);

/* For engines that pass no annotations, and for one exec.  These too only tighten. */
int policy_read_environment(const string_list *env, struct profile *profile, struct error *err);
