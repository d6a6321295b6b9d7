/* Fills in a sandbox's process: its command, user, directory and environment. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "sandbox/internal.h"

const char *sandbox_home_of(const struct sandbox_options *options)
{
	return options->home && !options->rootfs ? options->home : SANDBOX_HOME;
}

static void pass_variable(struct arena *arena, const char *name, struct oci_process *process)
{
	const char *value = getenv(name);

	if (value)
		*LIST_PUSH(arena, &process->env) = arena_printf(arena, "%s=%s", name, value);
}

static int add_variables(struct arena *arena, const string_list *variables,
			 struct oci_process *process, struct error *err)
{
	LIST_EACH(variable, *variables) {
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

static void add_path_prefix(struct arena *arena, struct pair prefix, struct oci_process *process)
{
	const char *start = arena_printf(arena, "%s=", prefix.key), *old = "";

	LIST_EACH(variable, process->env)
		if (text_starts(*variable, start))
			old = *variable + strlen(start);
	*LIST_PUSH(arena, &process->env) =
		arena_printf(arena, "%s%s%s%s", start, prefix.value, *old ? ":" : "", old);
}

/* Reads /etc/passwd or /etc/group as the sandbox will have it. */
static int read_names(struct arena *arena, const struct sandbox_options *options,
		      const struct preparation *prep, const char *path, const char **content,
		      struct error *err)
{
	if (prep->options.image_layers.count)
		return sandbox_read_layered(arena, &prep->options.image_layers, path, content, err);
	return sandbox_view_names(arena, options->rootfs, path, content, err);
}

static int set_user(const struct runtime *rt, const struct sandbox_options *options,
		    const char *text, struct preparation *prep, const char **name,
		    struct error *err)
{
	struct oci_user *user = &prep->config.process->user;
	const char *passwd = NULL, *groups = NULL;

	TRY(read_names(rt->arena, options, prep, "/etc/passwd", &passwd, err));
	TRY(read_names(rt->arena, options, prep, "/etc/group", &groups, err));
	if (sandbox_find_user(rt->arena, text, passwd, groups, user, name, err) < 0)
		return error_wrap(err, options->user ? "--user" : "the image's User");
	if (rt->rootless) /* the user namespace has only one group */
		user->additional_gids.count = 0;
	return 0;
}

/* Gives root the profile's capabilities. */
static void set_capabilities(struct arena *arena, const struct profile *profile,
			     struct oci_process *process)
{
	struct oci_capabilities *caps = process->capabilities =
		ARENA_NEW(arena, struct oci_capabilities);
	string_list *sets[] = { &caps->bounding, &caps->permitted, &caps->effective };

	for (int cap = 0; process->user.uid == 0 && cap < 64; cap++)
		if (profile->capabilities & CAP_BIT(cap))
			ARRAY_EACH(set, sets)
				*LIST_PUSH(arena, *set) = creds_cap_name(arena, cap);
}

/* Sets RLIMIT_STACK, in place of the value that --deterministic gives it. */
static void limit_stack(struct arena *arena, uint64_t bytes, struct oci_process *process)
{
	struct oci_rlimit *stack = NULL;

	LIST_EACH(limit, process->rlimits)
		if (limit->type == RLIMIT_STACK)
			stack = limit;
	*(stack ?: LIST_PUSH(arena, &process->rlimits)) =
		(struct oci_rlimit){ RLIMIT_STACK, bytes, bytes };
}

static int set_from_image(const struct runtime *rt, const struct sandbox_options *options,
			  const struct image_settings *image, struct preparation *prep,
			  struct error *err)
{
	struct oci_process *process = prep->config.process;
	const char *user = options->user ?: image->user, *name = NULL;

	if (!process->args.count) {
		LIST_EACH(word, image->entrypoint)
			*LIST_PUSH(rt->arena, &process->args) = *word;
		LIST_EACH(word, image->cmd)
			*LIST_PUSH(rt->arena, &process->args) = *word;
	}
	if (!process->args.count)
		return error_set(err, EINVAL, "the image has no Entrypoint or Cmd; give a command");

	process->cwd = options->needs_home || options->home ?
			       sandbox_home_of(options) :
			       path_clean(rt->arena, image->workdir ?: "/");
	/* Unlike --env, a name alone here must not fetch the caller's value. */
	LIST_EACH(variable, image->env)
		if (**variable != '=' && strchr(*variable, '='))
			*LIST_PUSH(rt->arena, &process->env) = *variable;
	return user ? set_user(rt, options, user, prep, &name, err) : 0;
}

static int set_defaults(const struct runtime *rt, const struct sandbox_options *options,
			struct preparation *prep, struct error *err)
{
	struct oci_process *process = prep->config.process;
	const char *name = "sandbox";

	if (!process->args.count)
		return error_set(err, EINVAL, "expected a command, as in `sandbox -- COMMAND`");
	process->cwd = sandbox_home_of(options);
	process->user = (struct oci_user){ SANDBOX_USER, SANDBOX_USER };
	if (options->user)
		TRY(set_user(rt, options, options->user, prep, &name, err));
	*LIST_PUSH(rt->arena, &process->env) = arena_printf(rt->arena, "HOME=%s", process->cwd);
	*LIST_PUSH(rt->arena, &process->env) =
		arena_printf(rt->arena, "USER=%s", name ?: SANDBOX_UNLISTED_NAME);
	*LIST_PUSH(rt->arena, &process->env) = "LANG=C.UTF-8";
	return 0;
}

int sandbox_set_process(const struct runtime *rt, const struct sandbox_options *options,
			const struct sandbox_base *base, struct preparation *prep,
			struct error *err)
{
	struct oci_process *process = prep->config.process;

	process->args = options->args;
	if (options->idle) /* a config needs a command, though this one is never run */
		*LIST_PUSH(rt->arena, &process->args) = "sbx-init";
	if (process->terminal)
		pass_variable(rt->arena, "TERM", process);
	TRY(base->image.id ? set_from_image(rt, options, &base->image.settings, prep, err) :
			     set_defaults(rt, options, prep, err));
	set_capabilities(rt->arena, &prep->profile, process);
	if (options->stack)
		limit_stack(rt->arena, options->stack, process);

	if (options->workdir && *options->workdir != '/')
		return error_set(err, EINVAL, "--workdir: expected an absolute path");
	if (options->workdir)
		process->cwd = path_clean(rt->arena, options->workdir);
	TRY(add_variables(rt->arena, &options->env, process, err));
	if (options->path_prefix.key)
		add_path_prefix(rt->arena, options->path_prefix, process);
	return 0;
}

/* Looks the user up in the files that the running sandbox has, which its root may have changed. */
static int switch_user(const struct container *c, const char *text, struct oci_process *process,
		       struct error *err)
{
	struct arena *arena = c->rt->arena;
	const char *passwd = NULL, *groups = NULL, *name = NULL;
	struct oci_user user = { 0 };

	AUTO_FD int init_root_fd = container_open_root(c, err);
	TRY(init_root_fd);
	AUTO_FD int root_fd = inroot_open(
		init_root_fd, c->record.profile.isolation ? JAIL_WORKLOAD_ROOT : "/", O_PATH, err);
	TRY(root_fd);
	TRY(sandbox_read_public(arena, root_fd, "/etc/passwd", &passwd, err));
	TRY(sandbox_read_public(arena, root_fd, "/etc/group", &groups, err));
	TRY(sandbox_find_user(arena, text, passwd, groups, &user, &name, err));
	if (c->rt->rootless && user.uid != process->user.uid)
		return error_set(
			err, EPERM,
			"without root a sandbox has only one user; choose it at its start");
	if (c->rt->rootless)
		return 0;

	if (user.uid != process->user.uid) {
		/* An empty HOME makes the launch look the user's own up. */
		*LIST_PUSH(arena, &process->env) = "HOME=";
		*LIST_PUSH(arena, &process->env) =
			arena_printf(arena, "USER=%s", name ?: SANDBOX_UNLISTED_NAME);
	}
	process->user = user;
	set_capabilities(arena, &c->record.profile, process);
	return 0;
}

int sandbox_set_exec_process(const struct container *c, const struct sandbox_exec *program,
			     struct oci_process *process, struct error *err)
{
	struct arena *arena = c->rt->arena;

	*process = *c->record.config.process;
	process->args = program->args;
	process->terminal = program->terminal;
	if (program->terminal) {
		process->console_size = *program->terminal;
		*LIST_PUSH(arena, &process->env) = "TERM=xterm";
	}
	if (program->workdir)
		process->cwd = path_from(arena, process->cwd, program->workdir);
	if (program->user && switch_user(c, program->user, process, err) < 0)
		return error_wrap(err, "the user \"%.64s\"", program->user);
	LIST_EACH(variable, program->env) {
		if (oci_check_variable(variable))
			return error_set(err, EINVAL, "the variable \"%.64s\": expected NAME=value",
					 *variable);
		*LIST_PUSH(arena, &process->env) = *variable;
	}
	return 0;
}
