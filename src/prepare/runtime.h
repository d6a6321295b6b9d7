/* The global options, and the locations of the state and the policy that follow from them. */
#pragma once

#include "policy/policy.h"

#define RUNTIME_SYSTEM_ROOT "/run/sbx-runtime"

struct runtime {
	struct arena *arena;
	const char *root;         /* the state directory; NULL for the default */
	const char *policy_path;  /* NULL for the default, which may be missing */
	const char *profile_name; /* NULL for the policy's default */
	bool rootless, systemd_cgroup;
	const char *shared_dir; /* common to every --root: filters, reports and id ranges */
};

/* Sets shared_dir, and sets root to its default if it is NULL. */
void runtime_locate(struct runtime *rt);

/* Returns the path of the policy file that applies, or NULL if there is none. */
const char *runtime_policy_path(const struct runtime *rt);

/* Reads the policy file that applies into `policy`, which stays zeroed if there is none. */
int runtime_policy(const struct runtime *rt, struct policy *policy, struct error *err);

/* Loads the policy, and selects a profile by rt->profile_name and the config's annotations. */
int runtime_profile(const struct runtime *rt, const pair_list *annotations, struct profile *profile,
		    struct error *err);
