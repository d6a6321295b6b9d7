/* From a sandbox's options to the profile and the config of its container. */
#include <inttypes.h>
#include <linux/mount.h>
#include <unistd.h>

#include "base/text.h"
#include "isolation/isolation.h"
#include "kernel/sidechannel.h"
#include "sandbox/default_config.h"
#include "sandbox/internal.h"
#include "sandbox/sandbox.h"
#include "state/idrange.h"

/* The limits that apply where the profile sets none: 300 s and 10 MiB.  disk.c has more. */
static const struct limits defaults = { { [LIMIT_TIMEOUT] = 300000, [LIMIT_OUTPUT] = 10 << 20 } };

const struct plan_file sandbox_writable[] = {
	{ SANDBOX_HOME, .mode = 0755, .for_user = true },
	{ "/tmp", .mode = 01777 },
};

struct sandbox_network sandbox_network_of(const struct sandbox_options *options)
{
	return (struct sandbox_network){ options->allow, options->deny, options->allow_read,
					 options->secrets, options->supplied_secrets };
}

const char *sandbox_option_name(enum limit kind)
{
	return kind == LIMIT_OUTPUT ? "max-output" : limit_name(kind);
}

/* Returns whether to use a terminal.  A terminal merges the streams, and has no output limit. */
static bool wants_terminal(const struct sandbox_options *options, const struct profile *profile)
{
	return !options->idle && !options->capture_fds && !options->input_fd &&
	       !options->deterministic && !options->limits[LIMIT_OUTPUT] &&
	       !profile_limit(profile, LIMIT_OUTPUT, 0 /* asked */) && isatty(STDIN_FILENO) &&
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

static int set_limits(const struct runtime *rt, const struct sandbox_options *options,
		      bool terminal, struct profile *profile, struct error *err)
{
	uint64_t *limits = profile->limits.of;

	for (enum limit kind = 0; kind < LIMIT_KINDS; kind++) {
		if (!limits[kind] && !profile_names_limit(profile, kind) && kind != LIMIT_DISK &&
		    !(terminal && kind == LIMIT_OUTPUT))
			limits[kind] =
				options->idle ? sandbox_idle_default(kind) : defaults.of[kind];
		if (options->limits[kind] &&
		    set_limit(rt, kind, options->limits[kind], profile, err) < 0)
			return error_wrap(err, "--%s", sandbox_option_name(kind));
	}
	return 0;
}

/* Refuses the keys of a profile that no sandbox can apply. */
static int check_profile(const struct runtime *rt, const struct profile *profile, struct error *err)
{
	if (profile->hardened && !profile->sealed_network)
		return error_set(
			err, ENOTSUP,
			"the profile \"%s\" has \"network\": \"engine\", and no engine connects "
			"a sandbox; choose a profile with \"none\" or an allow-list",
			profile->name);
	if (rt->rootless && profile->tenant_controls & TENANT_USERS)
		return error_set(
			err, EPERM,
			"the profile \"%s\" has the tenant control \"user-namespace\", which "
			"needs root; run as root, or choose another profile",
			profile->name);
	return 0;
}

/* Applies the profile's "root".  sandbox_view_rootfs() makes its directories overlays. */
static int set_root(const struct sandbox_base *base, struct preparation *prep, struct error *err)
{
	if (base->image.id && prep->profile.isolation == ISOLATION_WASM)
		return isolation_require_process(&prep->profile, "--image", err);
	if (base->image.id && prep->profile.root != ROOT_READ_ONLY)
		prep->profile.root = ROOT_OVERLAY;
	prep->config.root.readonly = prep->profile.root != ROOT_OVERLAY;
	if (prep->config.root.readonly)
		return 0;
	return prep->profile.isolation != ISOLATION_WASM ?
		       0 :
		       isolation_require_process(&prep->profile,
						 "the profile's \"root\": \"overlay\"", err);
}

/*
 * Turns on each tenant control (see TENANT_* in policy/profile.h) that the host supports, except
 * the limit on speculation.  `doctor` reports the missing ones.
 */
static void set_tenant_controls(const struct runtime *rt, struct profile *profile)
{
	if (!rt->rootless)
		profile->tenant_controls |= TENANT_USERS;
	if (namespace_inode_of(0 /* self */, CLONE_NEWTIME) || errno != ENOENT)
		profile->tenant_controls |= TENANT_CLOCKS;
	if (sidechannel_has_core_scheduling())
		profile->tenant_controls |= TENANT_CORES;
}

static int add_rules(struct arena *arena, const struct sandbox_options *options,
		     struct preparation *prep, struct error *err)
{
	struct sandbox_network rules = sandbox_network_of(options);

	prep->profile_rules = prep->profile.egress;
	TRY(sandbox_add_rules(arena, &rules, &prep->profile.egress, err));
	prep->profile.sealed_network |=
		egress_allows_any(&prep->profile.egress) || rules.deny.count;
	return 0;
}

int sandbox_choose_level(const struct sandbox_options *options, struct profile *profile,
			 struct error *err)
{
	if (options->isolation && profile_raise_isolation(profile, options->isolation, err) < 0)
		return error_wrap(err, "--isolation");
	const char *level = named_value_name(profile_isolation_names, profile->isolation);
	if (options->isolation && !text_equal(options->isolation, level))
		return error_set(err, EPERM, "--isolation: the profile \"%s\" asks for at least %s",
				 profile->name, level);
	return 0;
}

static int set_isolation(const struct sandbox_options *options, struct preparation *prep,
			 struct error *err)
{
	struct profile *profile = &prep->profile;

	TRY(sandbox_choose_level(options, profile, err));
	if (isolation_wants_wasm(&prep->config, false /* has_root */) &&
	    profile_raise_isolation(profile, "wasm", err) < 0)
		return error_wrap(err, "the command is a WebAssembly module");
	return 0;
}

/* Adds the writable directories.  An image that is writable needs none, unless for a pool. */
static int add_directories(const struct runtime *rt, const struct sandbox_options *options,
			   const struct sandbox_base *base, struct preparation *prep,
			   struct error *err)
{
	const char *home = sandbox_home_of(options);

	if (base->image.id && !prep->config.root.readonly && !options->needs_home && !options->home)
		return 0;
	ARRAY_EACH(place, sandbox_writable) {
		struct plan_file *file = LIST_PUSH(rt->arena, &prep->options.files);

		*file = *place;
		if (options->from && !base->image.id)
			TRY(sandbox_overlay_snapshot(rt, &base->snapshot, options->copy,
						     &prep->profile, file, err));
		file->path = place->for_user ? home : file->path;
	}
	if (!base->image.id && !text_equal(home, SANDBOX_HOME))
		*LIST_PUSH(rt->arena, &prep->options.files) =
			(struct plan_file){ SANDBOX_HOME, .link = home };
	return 0;
}

static void adjust_mounts(struct arena *arena, struct preparation *prep)
{
	uint64_t memory = profile_limit(&prep->profile, LIMIT_MEMORY, 0 /* asked */);
	uint64_t disk = profile_limit(&prep->profile, LIMIT_DISK, 0 /* asked */);

	LIST_EACH(mount, prep->config.mounts) {
		/* Hide init: its command line is the caller's, and contains host paths. */
		if (text_equal(mount->type, "proc"))
			*LIST_PUSH(arena, &mount->options) = "hidepid=invisible";
		/*
		 * Drop a tmpfs's size= option, which default_config() puts last, so that the disk
		 * limit becomes its size.
		 */
		if (text_equal(mount->type, "tmpfs") && disk &&
		    text_starts(mount->options.items[mount->options.count - 1], "size="))
			mount->options.count--;
		/* Files in memory outlast their writer, and must leave room to run `rm`. */
		if (text_equal(mount->type, "tmpfs") && prep->options.idle && memory)
			*LIST_PUSH(arena, &mount->options) = arena_printf(
				arena, "size=%" PRIu64,
				limit_lower(disk,
					    memory / (text_equal(mount->destination, "/dev") ? 16 :
											       4)));
	}
}

int sandbox_configure(const struct runtime *rt, const struct sandbox_options *options,
		      const struct sandbox_base *base, struct preparation *prep,
		      enum disk_place *place, struct error *err)
{
	struct oci_config *config = &prep->config;

	if (options->profile)
		prep->profile = *options->profile;
	else
		TRY(runtime_profile(rt, &(pair_list){ 0 }, &prep->profile, err));
	bool terminal = wants_terminal(options, &prep->profile);
	TRY(set_limits(rt, options, terminal, &prep->profile, err));
	sandbox_default_disk(options, base->image.id, &prep->profile, place);
	TRY(add_rules(rt->arena, options, prep, err));
	TRY(check_profile(rt, &prep->profile, err));
	set_tenant_controls(rt, &prep->profile);
	default_config(rt->arena, config);
	config->process->terminal = terminal;
	config->os.rootfs_propagation = MS_PRIVATE | MS_REC;
	prep->bundle = "/";
	prep->options =
		(struct plan_options){ .sandbox = true, .scratch_root = true, .reaper = true };
	prep->options.idle = options->idle;
	/* Nothing outside can connect to the sandbox, so a low port implies no trust. */
	*LIST_PUSH(rt->arena, &config->os.sysctl) =
		(struct pair){ "net.ipv4.ip_unprivileged_port_start", "0" };
	LIST_EACH(file, options->own_files)
		*LIST_PUSH(rt->arena, &prep->options.files) = *file;
	prep->options.nest = options->nest;
	if (options->has_nested)
		prep->options.nested_ids =
			(struct id_span){ IDRANGE_FIRST,
					  IDRANGE_FIRST + IDRANGE_COUNT * IDRANGE_SIZE };

	if (options->deterministic)
		TRY(sandbox_make_deterministic(rt->arena, prep, err));
	if (base->image.id)
		TRY(sandbox_stack_image(rt, base, prep, err));
	TRY(sandbox_set_process(rt, options, base, prep, err));
	if (rt->rootless)
		default_config_make_rootless(rt->arena, config);
	adjust_mounts(rt->arena, prep);
	TRY(set_isolation(options, prep, err));
	prep->options.changes_network =
		options->changes_network && (!prep->profile.isolation || options->expects_network);
	if (options->idle || (options->extra_fd && !options->repeats))
		TRY(isolation_require_extra_fd(
			&prep->profile, options->idle ? "a workspace" : "an interpreter", err));
	TRY(set_root(base, prep, err));
	TRY(add_directories(rt, options, base, prep, err));
	if (base->image.id)
		sandbox_view_image(rt->arena, prep);
	else if (options->rootfs)
		TRY(sandbox_view_rootfs(rt, options->rootfs, prep, err));
	else if (prep->profile.isolation != ISOLATION_WASM)
		TRY(sandbox_view_host(rt, options, prep, err));
	LIST_EACH(program, options->own_programs)
		*LIST_PUSH(rt->arena, &config->mounts) = oci_mount_make(
			rt->arena, "bind", program->key, program->value, "bind,ro,nosuid,nodev");
	return sandbox_bind(rt, options, prep, err);
}
