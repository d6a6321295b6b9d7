/* What the global options say, and where that puts the state and the policy. */
#pragma once

#include "policy/profile.h"

#define RUNTIME_SYSTEM_ROOT "/run/sbx-runtime"

struct runtime {
	struct arena *arena;
	const char *root;         /* of the state; NULL for the default */
	const char *policy_path;  /* NULL for the default, which may be missing */
	const char *profile_name; /* NULL for the policy's default */
	bool rootless, systemd_cgroup;
	const char *shared_dir; /* for every --root: filters, reports, and ranges of ids */
};

/* Fills in the directories. */
void runtime_locate(struct runtime *rt);

/* The policy file that applies, or NULL if there is none. */
const char *runtime_policy_path(const struct runtime *rt);

int runtime_profile(const struct runtime *rt, const pair_list *annotations, struct profile *profile,
		    struct error *err);
