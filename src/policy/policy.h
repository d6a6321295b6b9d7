/* The operator's policy file, which defines more profiles and says which profile applies. */
#pragma once

#include "policy/languages.h"
#include "policy/profile.h"

/* A parsed policy file.  All zeros is the policy of a host that has no such file. */
struct policy {
	const char *default_profile;
	string_list selectable; /* profiles that the annotation sbx.profile may pick */
	LIST(struct profile) profiles;
	language_specs languages; /* for pools, beside the built-in ones */
};

/* Parses a policy file into `policy`.  Checks all of it, even profiles that nothing uses. */
int policy_decode(struct arena *arena, const struct json_document *doc, struct policy *policy,
		  struct error *err);

/*
 * Computes a container's profile: takes the profile `name`, or the default if that is NULL, and
 * applies the "sbx.*" annotations.  An image can set annotations, so they can only tighten limits,
 * raise the isolation level or pick a selectable profile.
 */
int policy_select(const struct policy *policy, const char *name, const pair_list *annotations,
		  struct profile *profile, struct error *err);

/*
 * Tightens `profile` by the variables in `env` such as SBX_TIMEOUT, which never loosen a limit.
 * They serve engines that pass no annotations, and set the limits of a single exec.
 */
int policy_read_environment(const string_list *env, struct profile *profile, struct error *err);
