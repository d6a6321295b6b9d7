#include "workspace/ceiling.h"

#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "storage/image.h"
#include "storage/snapshot.h"
#include "workspace/narrow.h"

int ceiling_check(const struct ceiling *ceiling, struct error *err)
{
	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++)
		if (ceiling->sandbox.limits[kind] &&
		    limit_parse(kind, ceiling->sandbox.limits[kind], &(uint64_t){ 0 }, err) < 0)
			return error_wrap(err, "the workspaces' %s", limit_name(kind));
	return 0;
}

/* Returns what a workspace gets of a limit if its client does not ask, or 0 for no limit. */
static uint64_t most_of(const struct ceiling *ceiling, const struct profile *profile,
			enum limit kind)
{
	uint64_t value = 0;

	if (ceiling->sandbox.limits[kind])
		limit_parse(kind, ceiling->sandbox.limits[kind], &value, &(struct error){ 0 });
	else if (!profile_names_limit(profile, kind))
		value = profile->limits.of[kind] ?: sandbox_idle_default(kind);
	else
		value = profile->limits.of[kind];
	return limit_lower(value, profile->max_limits.of[kind]);
}

static int lower_limits(const struct ceiling *ceiling, const struct profile *profile,
			struct call *call, struct sandbox_options *options, struct error *err)
{
	const struct call_args *args = &call->args;
	const struct {
		enum limit kind;
		uint64_t asked;
	} rows[] = {
		{ LIMIT_MEMORY, args->memory_bytes },
		{ LIMIT_DISK, args->disk_bytes },
		{ LIMIT_CPUS, args->millicpus },
		{ LIMIT_TIMEOUT, args->timeout_ms },
		{ LIMIT_IDLE_TIMEOUT, args->idle_timeout_ms },
	};

	ARRAY_EACH(row, rows) {
		uint64_t most = most_of(ceiling, profile, row->kind);

		if (most && row->asked > most)
			return error_set(err, EPERM, "%s: the server allows at most %s",
					 limit_name(row->kind),
					 limit_text(&call->arena, row->kind, most));
		if (row->asked)
			options->limits[row->kind] =
				limit_text(&call->arena, row->kind, row->asked);
	}
	return 0;
}

static bool is_template(const struct ceiling *ceiling, const char *name)
{
	/* The snapshots of other servers' clients are nobody's templates. */
	if (text_starts(name, WORKSPACE_OWNER_PREFIX))
		return false;
	LIST_EACH(pattern, ceiling->templates)
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	return false;
}

/*
 * Starts from a stored snapshot or image.  Nothing is pulled, since a source can be a host's path.
 */
static int use_template(const struct ceiling *ceiling, const char *owner, const char *name,
			struct sandbox_options *options, struct error *err)
{
	struct arena *arena = ceiling->rt->arena;
	const char *store = snapshot_dir(arena, ceiling->rt->rootless);
	struct snapshot snapshot = { 0 };
	struct image image = { 0 };

	options->from = workspace_snapshot_name(arena, owner, name);
	AUTO_FD int fd = snapshot_lock(arena, store, options->from, &snapshot, err);
	if (fd < 0 && is_template(ceiling, name))
		fd = snapshot_lock(arena, store, options->from = name, &snapshot, err);
	if (fd >= 0) {
		options->image = NULL;
		options->rootfs = snapshot.image ? NULL : options->rootfs;
		return 0;
	}

	if (is_template(ceiling, name))
		fd = image_lock(arena, image_dir(arena, ceiling->rt->rootless), name, &image, err);
	if (fd < 0)
		return error_set(
			err, ENOENT,
			"there is no template \"%.200s\"; it must be a snapshot of yours, or "
			"a stored image or snapshot that the server's --template names",
			name);
	options->from = options->rootfs = NULL;
	options->image = name;
	options->image_id = image.id;
	return 0;
}

static int check_user(const struct ceiling *ceiling, const char *user, struct error *err)
{
	if (user && ceiling->sandbox.user && !text_equal(user, ceiling->sandbox.user))
		return error_set(err, EPERM, "the server runs everything as the user %s",
				 ceiling->sandbox.user);
	return 0;
}

int ceiling_for_start(const struct ceiling *ceiling, const char *owner, struct call *call,
		      struct sandbox_options *options, struct error *err)
{
	struct call_args *args = &call->args;
	struct profile profile;

	*options = ceiling->sandbox;
	TRY(runtime_profile(ceiling->rt, &(pair_list){ 0 }, &profile, err));
	TRY(lower_limits(ceiling, &profile, call, options, err));
	TRY(check_user(ceiling, args->user, err));
	options->user = args->user ?: options->user;
	options->workdir = args->workdir ?: options->workdir;
	options->home = args->home;

	options->env.capacity = 0;
	LIST_EACH(variable, args->env) {
		/* A name alone would fetch the server's value. */
		if (oci_check_variable(variable))
			return error_set(err, EINVAL, "the variable \"%.64s\": expected NAME=value",
					 *variable);
		*LIST_PUSH(&call->arena, &options->env) = *variable;
	}

	options->expects_network =
		options->allow.count || options->allow_read.count || options->secrets.count;
	TRY(narrow_network(&ceiling->sandbox, &profile.egress, call, err));
	call_put_network(call, options);
	return args->template ? use_template(ceiling, owner, args->template, options, err) : 0;
}

int ceiling_for_call(const struct ceiling *ceiling, struct call *call, struct error *err)
{
	const char *cpu_time = ceiling->sandbox.limits[LIMIT_EXEC_CPU_TIME];
	struct call_args *args = &call->args;
	struct profile profile;
	uint64_t most_ms = 0;

	if (text_equal(args->op, "apply"))
		return error_set(
			err, EPERM,
			"a client cannot write to the server's host; take the patch from `diff`");
	TRY(check_user(ceiling, args->user, err));
	if (cpu_time)
		TRY(limit_parse(LIMIT_EXEC_CPU_TIME, cpu_time, &most_ms, err));
	args->cpu_time_ms = limit_lower(args->cpu_time_ms, most_ms);
	if (!text_equal(args->op, "network"))
		return 0;
	TRY(runtime_profile(ceiling->rt, &(pair_list){ 0 }, &profile, err));
	return narrow_network(&ceiling->sandbox, &profile.egress, call, err);
}
