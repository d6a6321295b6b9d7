/* Adapts the container's mounts to the guest, which sees the host's through virtiofs. */
#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-microvm-init/internal.h"
#include "kernel/inroot.h"

/*
 * Makes a bind mount for the guest.  The host has mounted the source already, so the new source is
 * the destination's path below GUEST_ROOT.
 */
static int make_bind(struct arena *arena, int root_fd, const struct oci_mount *requested,
		     struct oci_mount *bind, struct error *err)
{
	static const char kept[] = "ro rro nosuid rnosuid noexec rnoexec";
	char source[PATH_MAX + 1] = "";

	AUTO_FD int fd = inroot_open(root_fd, requested->destination, O_PATH, err);
	TRY(fd);
	if (readlink(arena_printf(arena, "/proc/self/fd/%d", fd), source, PATH_MAX) < 0)
		return error_sys(err, "find %s", requested->destination);
	*bind = oci_mount_make(arena, "bind", arena_printf(arena, "%s", source),
			       requested->destination, "rbind");
	LIST_EACH(option, requested->options)
		if (text_has_word(kept, *option))
			*LIST_PUSH(arena, &bind->options) = *option;
	return 0;
}

/* Returns whether `path` is at or below one of the mounts that `config` has so far. */
static bool is_covered(struct arena *arena, const struct oci_config *config, const char *path)
{
	LIST_EACH(earlier, config->mounts)
		if (path_within(path_clean(arena, path), path_clean(arena, earlier->destination)))
			return true;
	return false;
}

/*
 * Returns whether a bind mount has noexec or nosuid, which only the guest can enforce.  The host
 * enforces "ro", but sees the execution of a file as a mere read.
 */
static bool restricts_programs(const struct oci_config *config, const struct oci_mount *bind)
{
	return oci_mount_has_option(bind, "noexec") || oci_mount_has_option(bind, "rnoexec") ||
	       (!config->process->no_new_privileges &&
		(oci_mount_has_option(bind, "nosuid") || oci_mount_has_option(bind, "rnosuid")));
}

/*
 * Opens a directory, so that virtiofs turns a mount of the host there into a mount in the guest.
 * Until then, the directory can be mistaken for the root.
 */
static void trigger_submount(int root_fd, const char *path)
{
	int fd = inroot_open(root_fd, path, O_PATH | O_DIRECTORY, &(struct error){ 0 });
	fd_drop(&fd);
}

static struct oci_mount without_label(struct arena *arena, const struct oci_mount *requested)
{
	struct oci_mount mount = { requested->destination, requested->type, requested->source };

	LIST_EACH(option, requested->options)
		if (!text_starts(*option, "context="))
			*LIST_PUSH(arena, &mount.options) = *option;
	return mount;
}

int guest_adapt_mounts(struct arena *arena, struct oci_config *config, struct error *err)
{
	static const char own_types[] = "proc sysfs devpts mqueue cgroup cgroup2 tmpfs";
	__auto_type requested = config->mounts;

	AUTO_FD int root_fd = open(GUEST_ROOT, O_PATH | O_CLOEXEC);
	config->mounts = (__typeof__(requested)){ 0 };
	LIST_EACH(mount, requested) {
		bool covered = is_covered(arena, config, mount->destination);
		bool bind = oci_mount_is_bind(mount) || !text_has_word(own_types, mount->type);

		if (bind && !covered && !restricts_programs(config, mount))
			continue;
		if (!covered)
			trigger_submount(root_fd, mount->destination);

		struct oci_mount *local = LIST_PUSH(arena, &config->mounts);
		if (bind)
			TRY(make_bind(arena, root_fd, mount, local, err));
		else
			*local = without_label(arena, mount);
	}
	if (access(GUEST_ROOT EGRESS_DIR, F_OK) == 0)
		TRY(make_bind(arena, root_fd, &(struct oci_mount){ EGRESS_DIR },
			      LIST_PUSH(arena, &config->mounts), err));
	/* The guest's loopback is its own, so a resolver there would not be the gateway. */
	if (access(GUEST_RESOLVER_CONFIG, F_OK) == 0)
		*LIST_PUSH(arena, &config->mounts) = oci_mount_make(
			arena, "bind", GUEST_RESOLVER_CONFIG, "/etc/resolv.conf", "bind,ro");
	return 0;
}
