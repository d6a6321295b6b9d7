#include "prepare/runtime.h"

#include <stdlib.h>
#include <unistd.h>

#include "json/document.h"

#define SYSTEM_POLICY "/etc/sbx-runtime/policy.json"

/* Returns an environment variable if it is an absolute path, or NULL.  Podman sets some to "". */
static const char *directory_variable(const char *name)
{
	const char *value = getenv(name);
	return value && value[0] == '/' ? value : NULL;
}

static const char *default_root(const struct runtime *rt)
{
	const char *user_dir = directory_variable("XDG_RUNTIME_DIR");

	if (rt->rootless && user_dir)
		return arena_printf(rt->arena, "%s/sbx-runtime", user_dir);
	if (rt->rootless && access("/run", W_OK) < 0)
		return arena_printf(rt->arena, "/tmp/sbx-runtime-%u", geteuid());
	return RUNTIME_SYSTEM_ROOT;
}

void runtime_locate(struct runtime *rt)
{
	const char *home = default_root(rt);

	rt->root = rt->root ?: home;
	rt->shared_dir = arena_printf(rt->arena, "%s.shared", home);
}

/* A file that is there but cannot be read must fail the command, not count as absent. */
static bool may_exist(const char *path)
{
	return path && (access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR));
}

static const char *user_policy(const struct runtime *rt)
{
	const char *config = directory_variable("XDG_CONFIG_HOME"),
		   *home = directory_variable("HOME");

	if (config)
		return arena_printf(rt->arena, "%s/sbx-runtime/policy.json", config);
	return home ? arena_printf(rt->arena, "%s/.config/sbx-runtime/policy.json", home) : NULL;
}

const char *runtime_policy_path(const struct runtime *rt)
{
	if (rt->policy_path)
		return rt->policy_path;

	/* After sudo or su, HOME may be another user's, and so unreadable. */
	const char *own = rt->rootless ? user_policy(rt) : NULL;
	if (own && access(own, F_OK) == 0)
		return own;
	return may_exist(SYSTEM_POLICY) ? SYSTEM_POLICY : NULL;
}

int runtime_policy(const struct runtime *rt, struct policy *policy, struct error *err)
{
	const char *path = runtime_policy_path(rt);
	struct json_document doc = { 0 };

	if (!path)
		return 0;
	TRY(document_read(rt->arena, path, &doc, err));
	return policy_decode(rt->arena, &doc, policy, err);
}

int runtime_profile(const struct runtime *rt, const pair_list *annotations, struct profile *profile,
		    struct error *err)
{
	struct policy policy = { 0 };

	TRY(runtime_policy(rt, &policy, err));
	return policy_select(&policy, rt->profile_name, annotations, profile, err);
}
