/* Binds the caller's files into a sandbox, with their owner mapped to the sandbox's user. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/internal.h"

/* The system calls that set a file's mode, with the index of the mode argument. */
static const struct {
	const char *name;
	uint32_t argument;
} mode_calls[] = {
	{ "chmod", 1 },  { "fchmod", 1 }, { "fchmodat", 2 }, { "creat", 1 },     { "open", 2 },
	{ "openat", 3 }, { "mknod", 1 },  { "mknodat", 2 },  { "fchmodat2", 2 },
};

static struct oci_syscall *refuse(struct arena *arena, struct oci_seccomp *seccomp,
				  const char *name, uint32_t code)
{
	struct oci_syscall *rule = LIST_PUSH(arena, &seccomp->syscalls);

	*rule = (struct oci_syscall){ .action = SECCOMP_RET_ERRNO, .errno_ret = { true, code } };
	*LIST_PUSH(arena, &rule->names) = name;
	return rule;
}

/*
 * Returns a seccomp filter that refuses set-user-ID and set-group-ID modes.  Such a program, left
 * in a writable bind, would give its owner's rights to any user of the host.
 */
static struct oci_seccomp *forbid_set_id(struct arena *arena)
{
	static const uint64_t bits[] = { S_ISUID, S_ISGID };
	struct oci_seccomp *seccomp = ARENA_NEW(arena, struct oci_seccomp);

	seccomp->default_action = SECCOMP_RET_ALLOW;
	*LIST_PUSH(arena, &seccomp->architectures) = "SCMP_ARCH_X86";
	ARRAY_EACH(call, mode_calls) {
		ARRAY_EACH(bit, bits) {
			struct oci_syscall *rule = refuse(arena, seccomp, call->name, EPERM);
			*LIST_PUSH(arena, &rule->args) =
				(struct oci_syscall_arg){ call->argument, OCI_CMP_MASKED_EQ, *bit,
							  *bit };
		}
	}
	refuse(arena, seccomp, "openat2", ENOSYS); /* its mode is behind a pointer */
	return seccomp;
}

static int add_bind(const struct runtime *rt, const char *text, const char *mount_options,
		    struct oci_config *config, struct error *err)
{
	struct arena *arena = rt->arena;
	const char *colon = strrchr(text, ':');
	const char *typed = colon ? arena_strndup(arena, text, (size_t)(colon - text)) : text;
	struct stat st;

	if (colon && colon[1] != '/')
		return error_set(err, EINVAL,
				 "expected SOURCE:DESTINATION, with an absolute DESTINATION");
	AUTO_FREE char *real = realpath(typed, NULL);
	if (!real || stat(real, &st) < 0)
		return error_sys(err, "open %s", typed);

	const char *source = arena_printf(arena, "%s", real);
	struct oci_mount *mount = LIST_PUSH(arena, &config->mounts);
	*mount = oci_mount_make(arena, "bind", source,
				path_clean(arena, colon ? colon + 1 : source), mount_options);
	if (colon && text_equal(mount->destination, "/"))
		return error_set(err, EINVAL, "it would cover the root; use --rootfs for that");

	/* Without root, the user namespace already makes the sandbox's user the caller. */
	if (!rt->rootless) {
		*LIST_PUSH(arena, &mount->uid_mappings) =
			(struct oci_id_mapping){ st.st_uid, SANDBOX_USER, 1 };
		*LIST_PUSH(arena, &mount->gid_mappings) =
			(struct oci_id_mapping){ st.st_gid, SANDBOX_USER, 1 };
	}
	return 0;
}

/* Binds the WebAssembly module from the host into /module, unless a bind contains it already. */
static int add_module(const struct runtime *rt, struct oci_config *config, struct error *err)
{
	string_list *args = &config->process->args;
	const char *typed = args->items[0];
	const char *inside = path_clean(rt->arena, path_from(rt->arena, SANDBOX_HOME, typed));

	LIST_EACH(mount, config->mounts)
		if (oci_mount_is_bind(mount) && path_within(inside, mount->destination))
			return 0;
	if (access(typed, F_OK) < 0)
		return 0;

	args->items = arena_copy(rt->arena, args->items, (args->count + 1) * sizeof *args->items);
	args->items[0] = arena_printf(rt->arena, "/module%s", strrchr(inside, '/'));
	return add_bind(rt, arena_printf(rt->arena, "%s:%s", typed, args->items[0]),
			"bind,ro,nosuid", config, err);
}

/* Adds a mapping for root, because gVisor creates a file as root and then changes its owner. */
static void map_root(struct arena *arena, oci_id_mappings *mappings)
{
	enum { NOBODY = 65534 };

	if (!mappings->count)
		return;

	/*
	 * On disk, root's files belong to nobody, or to the id below that one if the bind's owner
	 * is nobody.
	 */
	uint32_t on_disk = mappings->items[0].container_id == NOBODY ? NOBODY - 1 : NOBODY;
	*LIST_PUSH(arena, mappings) = (struct oci_id_mapping){ on_disk, 0, 1 };
}

static int by_destination(const void *left, const void *right)
{
	return strcmp(((const struct oci_mount *)left)->destination,
		      ((const struct oci_mount *)right)->destination);
}

int sandbox_bind(const struct runtime *rt, const struct sandbox_options *options,
		 struct preparation *prep, struct error *err)
{
	struct oci_config *config = &prep->config;
	size_t first = config->mounts.count;

	LIST_EACH(text, options->binds)
		if (add_bind(rt, *text, "rbind,rnosuid", config, err) < 0)
			return error_wrap(err, "--bind %.200s", *text);
	for (size_t i = first;
	     prep->profile.isolation == ISOLATION_GVISOR && i < config->mounts.count; i++) {
		map_root(rt->arena, &config->mounts.items[i].uid_mappings);
		map_root(rt->arena, &config->mounts.items[i].gid_mappings);
	}
	LIST_EACH(text, options->ro_binds)
		if (add_bind(rt, *text, "rbind,rro,rnosuid", config, err) < 0)
			return error_wrap(err, "--ro-bind %.200s", *text);

	if (prep->profile.isolation == ISOLATION_WASM && !options->rootfs)
		TRY(add_module(rt, config, err));

	/* A directory sorts before what is in it, so no bind hides another. */
	struct oci_mount *added = config->mounts.items + first;
	size_t count = config->mounts.count - first;
	qsort(added, count, sizeof *added, by_destination);
	for (size_t i = 1; i < count; i++)
		if (by_destination(&added[i - 1], &added[i]) == 0)
			return error_set(err, EINVAL, "two binds go to %s", added[i].destination);

	/*
	 * If a filesystem cannot map ids, its files appear as nobody's, which grants less access.
	 */
	prep->options.idmap_optional = true;
	if (options->binds.count)
		config->os.seccomp = forbid_set_id(rt->arena);
	return 0;
}
