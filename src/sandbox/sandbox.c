#include "sandbox/sandbox.h"

#include <inttypes.h>
#include <linux/mount.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "container/example.h"

static int set_limit(const struct runtime *rt, enum limit kind, const char *text,
		     struct profile *profile, struct error *err)
{
	uint64_t *value = &profile->limits.of[kind], max = profile->max_limits.of[kind];

	TRY(limit_parse(kind, text, value, err));
	if (max && (!*value || *value > max))
		return error_set(err, EPERM, "the profile \"%s\" allows at most %s", profile->name,
				 limit_text(rt->arena, kind, max));
	if (kind == LIMIT_PIDS && *value == 1)
		return error_set(err, ERANGE, "the sandbox's own init counts, so give 2 or more");
	return 0;
}

static int set_limits(const struct runtime *rt, const struct sandbox *sandbox,
		      struct profile *profile, struct error *err)
{
	if (!profile->limits.of[LIMIT_TIMEOUT])
		profile->limits.of[LIMIT_TIMEOUT] = SANDBOX_TIMEOUT_MS;
	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++)
		if (sandbox->limits[kind] &&
		    set_limit(rt, kind, sandbox->limits[kind], profile, err) < 0)
			return error_wrap(err, "--%s", limit_name(kind));
	return 0;
}

static void pass_variable(struct arena *arena, const char *name, struct oci_process *process)
{
	const char *value = getenv(name);

	if (value)
		*LIST_PUSH(arena, &process->env) = arena_printf(arena, "%s=%s", name, value);
}

static int set_process(struct arena *arena, const struct sandbox *sandbox,
		       struct oci_process *process, struct error *err)
{
	static const char *const env[] = { "HOME=" SANDBOX_HOME, "USER=sandbox", "LANG=C.UTF-8" };

	process->args = sandbox->args;
	process->cwd = SANDBOX_HOME;
	process->user = (struct oci_user){ SANDBOX_USER, SANDBOX_USER };
	/* One terminal would merge streams that the caller has kept apart. */
	process->terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
	if (process->terminal)
		pass_variable(arena, "TERM", process);

	ARRAY_EACH(variable, env)
		*LIST_PUSH(arena, &process->env) = *variable;
	LIST_EACH(variable, sandbox->env) {
		if (!**variable || **variable == '=')
			return error_set(err, EINVAL, "--env \"%.64s\": expected NAME=value",
					 *variable);
		if (strchr(*variable, '='))
			*LIST_PUSH(arena, &process->env) = *variable;
		else
			pass_variable(arena, *variable, process);
	}
	return 0;
}

static void add_scratch_space(struct arena *arena, struct oci_config *config)
{
	*LIST_PUSH(arena, &config->mounts) =
		oci_mount_make(arena, "tmpfs", "tmpfs", "/tmp", "nosuid,nodev,mode=1777");
	*LIST_PUSH(arena, &config->mounts) =
		oci_mount_make(arena, "tmpfs", "tmpfs", SANDBOX_HOME,
			       arena_printf(arena, "nosuid,nodev,mode=755,uid=%d,gid=%d",
					    SANDBOX_USER, SANDBOX_USER));

	/* Init's command line is the caller's, with paths of the host's in it. */
	LIST_EACH(mount, config->mounts)
		if (text_equal(mount->type, "proc"))
			*LIST_PUSH(arena, &mount->options) = "hidepid=invisible";
}

static int configure(const struct runtime *rt, const struct sandbox *sandbox,
		     struct preparation *prep, struct error *err)
{
	struct oci_config *config = &prep->config;

	example_config(rt->arena, config);
	config->os.rootfs_propagation = MS_PRIVATE | MS_REC;
	prep->bundle = "/";
	prep->options = (struct plan_options){ .scratch_root = true, .reaper = true };

	TRY(set_process(rt->arena, sandbox, config->process, err));
	if (rt->rootless)
		example_make_rootless(rt->arena, config);
	add_scratch_space(rt->arena, config);
	TRY(sandbox->rootfs ? sandbox_view_rootfs(rt->arena, sandbox->rootfs, prep, err) :
			      sandbox_view_host(rt->arena, prep, err));
	return sandbox_bind(rt, sandbox, prep, err);
}

int sandbox_run(const struct runtime *rt, const struct sandbox *sandbox, struct profile *profile,
		struct outcome *outcome, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { 0 };
	uint64_t name;

	TRY(runtime_profile(rt, &(oci_pairs){ 0 }, profile, err));
	TRY(set_limits(rt, sandbox, profile, err));
	prep.profile = *profile;
	TRY(configure(rt, sandbox, &prep, err));

	if (getrandom(&name, sizeof name, GRND_INSECURE) < 0)
		return error_sys(err, "name the sandbox");
	return container_run(rt, arena_printf(rt->arena, "sandbox-%016" PRIx64, name), &prep,
			     &(struct attachment){ 0 }, false, outcome, err);
}
