#include "sandbox/sandbox.h"

#include <inttypes.h>
#include <linux/mount.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "isolation/isolation.h"
#include "kernel/sidechannel.h"
#include "sandbox/default_config.h"
#include "storage/snapshot.h"

/* For what the profile leaves unset. */
static const struct limits defaults = {
	{ [LIMIT_TIMEOUT] = 300000, [LIMIT_OUTPUT] = 10 << 20, [LIMIT_DISK] = 64 << 20 }
};

/* A file that holds anything takes twice as much, so this stops only floods of empty ones. */
enum { BYTES_FOR_EACH_INODE = 2048, FEWEST_INODES = 1024 };

static const struct plan_file writable[] = {
	{ SANDBOX_HOME, .mode = 0755, .for_user = true },
	{ "/tmp", .mode = 01777 },
};

const char *sandbox_option(enum limit kind)
{
	return kind == LIMIT_OUTPUT ? "max-output" : limit_name(kind);
}

/* One terminal would merge streams that the caller has kept apart, and cannot be limited. */
static bool wants_terminal(const struct sandbox *sandbox, const struct profile *profile)
{
	return !sandbox->capture_fds && !sandbox->deterministic && !sandbox->limits[LIMIT_OUTPUT] &&
	       !profile_limit(profile, LIMIT_OUTPUT, 0) && isatty(STDIN_FILENO) &&
	       isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
}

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

static int set_limits(const struct runtime *rt, const struct sandbox *sandbox, bool terminal,
		      struct profile *profile, struct error *err)
{
	uint64_t *limits = profile->limits.of;

	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++) {
		if (!limits[kind] && !(terminal && kind == LIMIT_OUTPUT))
			limits[kind] = defaults.of[kind];
		if (sandbox->limits[kind] &&
		    set_limit(rt, kind, sandbox->limits[kind], profile, err) < 0)
			return error_wrap(err, "--%s", sandbox_option(kind));
	}

	uint64_t disk = profile_limit(profile, LIMIT_DISK, 0);
	if (disk && !limits[LIMIT_INODES] && !sandbox->limits[LIMIT_INODES])
		limits[LIMIT_INODES] = MAX(disk / BYTES_FOR_EACH_INODE, FEWEST_INODES);
	return 0;
}

/* Those that the host has.  `doctor` tells which it lacks. */
static void set_tenant_controls(const struct runtime *rt, struct profile *profile)
{
	if (!rt->rootless)
		profile->tenant_controls |= TENANT_USERS;
	if (namespace_inode_of(0, CLONE_NEWTIME) || errno != ENOENT)
		profile->tenant_controls |= TENANT_CLOCKS;
	if (sidechannel_has_core_scheduling())
		profile->tenant_controls |= TENANT_CORES;
}

static int add_rules(struct arena *arena, const struct sandbox *sandbox, struct profile *profile,
		     struct error *err)
{
	struct egress *egress = &profile->egress;

	egress->allow.capacity = egress->deny.capacity = 0; /* shared with the policy */
	LIST_EACH(rule, sandbox->allow)
		*LIST_PUSH(arena, &egress->allow) = *rule;
	LIST_EACH(rule, sandbox->deny)
		*LIST_PUSH(arena, &egress->deny) = *rule;
	profile->sealed_network |= sandbox->allow.count || sandbox->deny.count;
	return egress_check(egress, err);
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

static int set_isolation(const struct sandbox *sandbox, struct preparation *prep, struct error *err)
{
	struct profile *profile = &prep->profile;

	if (sandbox->isolation && profile_raise_isolation(profile, sandbox->isolation, err) < 0)
		return error_wrap(err, "--isolation");
	const char *level = named_value_name(profile_isolation_names, profile->isolation);
	if (sandbox->isolation && !text_equal(sandbox->isolation, level))
		return error_set(err, EPERM, "--isolation: the profile \"%s\" asks for at least %s",
				 profile->name, level);
	if (isolation_wants_wasm(&prep->config, false) &&
	    profile_raise_isolation(profile, "wasm", err) < 0)
		return error_wrap(err, "the command is a WebAssembly module");
	return 0;
}

/* `snapshot` is its folder, or NULL. */
static void add_scratch_space(struct arena *arena, const char *snapshot, struct preparation *prep)
{
	ARRAY_EACH(place, writable) {
		struct plan_file *file = LIST_PUSH(arena, &prep->options.files);

		*file = *place;
		file->starts_as =
			snapshot ? arena_printf(arena, "%s%s", snapshot, place->path) : NULL;
	}

	LIST_EACH(mount, prep->config.mounts) {
		/* Init's command line is the caller's, with paths of the host's in it. */
		if (text_equal(mount->type, "proc"))
			*LIST_PUSH(arena, &mount->options) = "hidepid=invisible";
		/* These take the disk limit as their size. */
		if (text_equal(mount->type, "tmpfs") &&
		    profile_limit(&prep->profile, LIMIT_DISK, 0))
			mount->options.count -= text_starts(
				mount->options.items[mount->options.count - 1], "size=");
	}
}

static int configure(const struct runtime *rt, const struct sandbox *sandbox, const char *snapshot,
		     struct preparation *prep, struct error *err)
{
	struct oci_config *config = &prep->config;
	bool terminal = wants_terminal(sandbox, &prep->profile);

	TRY(set_limits(rt, sandbox, terminal, &prep->profile, err));
	TRY(add_rules(rt->arena, sandbox, &prep->profile, err));
	set_tenant_controls(rt, &prep->profile);
	default_config(rt->arena, config);
	config->process->terminal = terminal;
	config->os.rootfs_propagation = MS_PRIVATE | MS_REC;
	prep->bundle = "/";
	prep->options = (struct plan_options){ .scratch_root = true, .reaper = true };
	prep->options.preserved_fds = sandbox->preserved_fds;
	if (sandbox->extra_file)
		*LIST_PUSH(rt->arena, &prep->options.files) = *sandbox->extra_file;

	if (sandbox->deterministic)
		TRY(sandbox_make_deterministic(rt->arena, prep, err));
	TRY(set_process(rt->arena, sandbox, config->process, err));
	if (rt->rootless)
		default_config_make_rootless(rt->arena, config);
	add_scratch_space(rt->arena, snapshot, prep);
	TRY(set_isolation(sandbox, prep, err));
	if (sandbox->rootfs)
		TRY(sandbox_view_rootfs(rt->arena, sandbox->rootfs, prep, err));
	else if (prep->profile.isolation != ISOLATION_WASM)
		TRY(sandbox_view_host(rt->arena, sandbox->host_paths, prep, err));
	return sandbox_bind(rt, sandbox, prep, err);
}

static int run_from(const struct runtime *rt, const struct sandbox *sandbox, const char *snapshot,
		    struct sandbox_run *run, struct error *err)
{
	AUTO_PREPARATION struct preparation prep = { 0 };
	uint64_t name;

	TRY(runtime_profile(rt, &(pair_list){ 0 }, &prep.profile, err));
	TRY(configure(rt, sandbox, snapshot, &prep, err));
	if (getrandom(&name, sizeof name, GRND_INSECURE) < 0)
		return error_sys(err, "name the sandbox");

	run->id = arena_printf(rt->arena, "sandbox-%016" PRIx64, name);
	if (!sandbox->attendant) /* a pool's results have none, and it is 1% of a request */
		run->digest = sandbox_digest(rt->arena, &prep);
	run->profile = prep.profile;
	struct attachment attachment = { .capture_fds = sandbox->capture_fds,
					 .digest = run->digest,
					 .attendant = sandbox->attendant };
	return container_run(rt, run->id, &prep, &attachment, &run->outcome, err);
}

/* The snapshot that it started from is held until the end, since what is saved lies over it. */
int sandbox_run(const struct runtime *rt, const struct sandbox *sandbox, struct sandbox_run *run,
		struct error *err)
{
	const char *dir = snapshot_dir(rt->arena, rt->rootless), *snapshot = NULL;
	AUTO_FD int snapshot_fd = -1;
	int fds[COUNT_OF(writable)] = { -1, -1 };

	if (sandbox->from)
		TRY(snapshot_fd = snapshot_hold(rt->arena, dir, sandbox->from, &snapshot, err));
	if (!sandbox->save)
		return run_from(rt, sandbox, snapshot, run, err);

	TRY(snapshot_check(dir, sandbox->save, err));
	run->outcome.scratch_fds = fds;
	int result = run_from(rt, sandbox, snapshot, run, err);
	run->outcome.scratch_fds = NULL;

	/* A run that was killed may have left its files half written. */
	struct snapshot_part parts[] = { { writable[0].path, fds[0] },
					 { writable[1].path, fds[1] } };
	if (result == 0 && run->outcome.result.verdict == VERDICT_EXITED) {
		result = snapshot_save(rt->arena, dir, sandbox->save, parts, COUNT_OF(parts), err);
		run->saved = result == 0;
	}
	ARRAY_EACH(fd, fds)
		fd_drop(fd);
	return result;
}
