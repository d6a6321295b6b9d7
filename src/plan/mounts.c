/* Turns each entry of the config's `mounts` into a struct plan_mount. */
#include <limits.h>
#include <linux/sched.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/internal.h"

/* These types may share a superblock with the host, so "ro" is applied to the mount only. */
static const char kernel_types[] = "proc sysfs mqueue devpts tmpfs";

static bool has_data(const struct plan_mount *mount, const char *prefix)
{
	LIST_EACH(option, mount->data)
		if (text_starts(*option, prefix))
			return true;
	return false;
}

/*
 * Splits a long "lowerdir=" into a "lowerdir+=" for each layer, because fsconfig(2) takes values of
 * at most 255 bytes.
 */
static void split_layers(struct arena *arena, struct plan_mount *mount)
{
	static const char prefix[] = "lowerdir=";
	string_list data = { 0 };

	LIST_EACH(option, mount->data) {
		/* A value with an escape, or with "::" before data-only layers, stays whole. */
		if (!text_starts(*option, prefix) || strlen(*option) - strlen(prefix) <= 255 ||
		    strchr(*option, '\\') || strstr(*option, "::")) {
			*LIST_PUSH(arena, &data) = *option;
			continue;
		}
		char *rest = arena_printf(arena, "%s", *option + strlen(prefix));
		for (const char *layer; (layer = strsep(&rest, ":"));)
			*LIST_PUSH(arena, &data) = arena_printf(arena, "lowerdir+=%s", layer);
	}
	mount->data = data;
}

static void adjust_filesystem(const struct planner *p, struct plan_mount *mount)
{
	const char *label = p->config->os.mount_label;
	bool tmpfs = text_equal(mount->type, "tmpfs");
	bool read_only = mount->attrs.set & MOUNT_ATTR_RDONLY;

	if (text_equal(mount->type, "overlay"))
		split_layers(p->arena, mount);
	mount->inherit_mode = tmpfs && !has_data(mount, "mode=");
	mount->has_quota = tmpfs && !read_only &&
			   (profile_limit(p->profile, LIMIT_DISK, 0 /* asked */) ||
			    profile_limit(p->profile, LIMIT_INODES, 0 /* asked */) ||
			    (p->profile->hardened && has_data(mount, "size=") &&
			     !text_equal(mount->destination, "/dev")));
	if (read_only && tmpfs) {
		mount->readonly_after_setup = true;
		mount->attrs.set &= ~(uint64_t)MOUNT_ATTR_RDONLY;
		mount->tree_attrs.set &= ~(uint64_t)MOUNT_ATTR_RDONLY;
	}
	if (read_only && !text_has_word(kernel_types, mount->type))
		*LIST_PUSH(p->arena, &mount->data) = "ro";
	if (label && !text_has_word("proc sysfs mqueue", mount->type) &&
	    !has_data(mount, "context="))
		*LIST_PUSH(p->arena, &mount->data) = arena_printf(p->arena, "context=%s", label);
}

static int adjust_bind(const struct planner *p, struct plan_mount *mount, struct error *err)
{
	if (mount->data.count)
		return error_set(err, EINVAL, "a bind mount cannot take the option \"%.200s\"",
				 mount->data.items[0]);

	bool names_own_flags = mount->attrs.set != mount->tree_attrs.set ||
			       mount->attrs.clear != mount->tree_attrs.clear;

	/* "ro" alone would leave submounts, such as /sys/fs/cgroup, writable. */
	bool read_only = mount->attrs.set & MOUNT_ATTR_RDONLY;
	bool in_sys = path_within(path_clean(p->arena, mount->source), "/sys");
	if (read_only && (p->profile->hardened || in_sys)) {
		mount->tree_attrs.set |= MOUNT_ATTR_RDONLY;
		mount->tree_attrs.clear &= ~(uint64_t)MOUNT_ATTR_RDONLY;
	}

	/* Stop propagation: a later mount by the host would arrive with its own flags, writable. */
	if (read_only && p->profile->hardened && (in_sys || !mount->propagation))
		mount->propagation = MS_PRIVATE | MS_REC;

	/* Never clear ro, nosuid, nodev, noexec or nosymfollow if the host's mount has them. */
	if (p->profile->hardened) {
		mount->attrs.clear &= MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME;
		mount->tree_attrs.clear &= MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME;
	}

	/* Otherwise, as with runc, flags for the mount itself replace all those of the source. */
	if (!p->profile->hardened && names_own_flags)
		mount->attrs.clear_unlocked =
			(MOUNT_ATTR_RDONLY | MOUNT_INERT | MOUNT_ATTR_NOSYMFOLLOW) &
			~mount->attrs.set;

	/*
	 * The container's mount namespace does not propagate to the host's, so a mount that is to
	 * be a peer of the host's must be cloned in the host's namespace.
	 */
	mount->from_host = mount->idmap || (mount->propagation & MS_SHARED &&
					    p->config->os.rootfs_propagation & MS_SHARED);
	return 0;
}

static int plan_idmap(const struct planner *p, const struct oci_mount *asked,
		      struct plan_mount *mount, struct error *err)
{
	if (asked->uid_mappings.count && !mount->idmap)
		mount->idmap = PLAN_IDMAP_TOP;
	mount->idmap_optional = p->options->idmap_optional;

	/*
	 * If the filesystem has no idmapped mounts, its files belong to nobody, which grants less.
	 */
	if (!mount->idmap && mount->kind == PLAN_BIND && p->options->owns_id_range &&
	    !p->options->scratch_root) {
		mount->idmap = PLAN_IDMAP_TOP;
		mount->idmap_optional = true;
	}
	if (!mount->idmap)
		return 0;
	if (mount->kind != PLAN_BIND)
		return error_set(err, ENOTSUP, "only a bind mount can be idmapped");
	if (asked->uid_mappings.count)
		return plan_id_mappings(p->arena, &asked->uid_mappings, &asked->gid_mappings,
					&mount->map, err);
	if (!((p->plan->created | p->plan->joined) & CLONE_NEWUSER))
		return error_set(err, EINVAL,
				 "an idmapped mount needs uidMappings and gidMappings, or a user "
				 "namespace");
	return 0;
}

static enum plan_mount_kind kind_of(const struct oci_mount *mount)
{
	if (oci_mount_has_option(mount, "remount"))
		return PLAN_REMOUNT;
	if (oci_mount_is_bind(mount))
		return PLAN_BIND;
	return text_has_word("cgroup cgroup2", mount->type) ? PLAN_CGROUPS : PLAN_FILESYSTEM;
}

static void plan_seed(const struct planner *p, struct plan_mount *mount)
{
	LIST_EACH(seed, p->options->seeds)
		if (mount->overlay && text_equal(seed->destination, mount->destination))
			mount->seed = seed;
	if (mount->seed && mount->seed->first_id)
		mount->seed_shift =
			mount->seed->first_id - p->config->os.uid_mappings.items[0].host_id;
}

static int plan_mount(const struct planner *p, const struct oci_mount *asked,
		      struct plan_mount *mount, struct error *err)
{
	*mount = (struct plan_mount){
		.kind = kind_of(asked),
		.destination = path_clean(p->arena, asked->destination),
		.type = asked->type,
		.source = asked->source,
	};
	if (strlen(mount->destination) >= PATH_MAX || strlen(mount->source ?: "") >= PATH_MAX)
		return error_set(err, ENAMETOOLONG, "a path is longer than %d bytes", PATH_MAX - 1);

	plan_mount_options(p->arena, &asked->options, mount);
	if (p->options->sandbox) {
		mount->overlay = oci_mount_has_option(asked, PLAN_OPTION_OVERLAY);
		mount->no_follow = oci_mount_has_option(asked, PLAN_OPTION_TYPED);
		mount->made_by_user = oci_mount_has_option(asked, PLAN_OPTION_BY_USER);
		plan_seed(p, mount);
	}
	TRY(plan_idmap(p, asked, mount, err));
	if (mount->copy_up && (mount->kind != PLAN_FILESYSTEM || !text_equal(mount->type, "tmpfs")))
		return error_set(err, EINVAL, "only a tmpfs can take \"tmpcopyup\"");
	if (mount->kind == PLAN_FILESYSTEM)
		adjust_filesystem(p, mount);
	return mount->kind == PLAN_BIND ? adjust_bind(p, mount, err) : 0;
}

/*
 * Plans the mount for NOTIFY_SOCKET.  It is not in the config, where hardening would refuse a path
 * in the runtime's state.
 */
static int plan_notify_mount(const struct planner *p, struct error *err)
{
	if (p->profile->isolation != ISOLATION_PROCESS) {
		*LIST_PUSH(p->arena, &p->plan->warnings) =
			"NOTIFY_SOCKET is ignored: only the isolation level process can reach it";
		return 0;
	}

	struct oci_mount mount = oci_mount_make(p->arena, "bind", p->options->notify_dir,
						PLAN_NOTIFY_DIR, "bind,ro,nosuid,nodev,noexec");
	return plan_mount(p, &mount, LIST_PUSH(p->arena, &p->plan->rootfs.mounts), err);
}

int plan_mounts(const struct planner *p, struct error *err)
{
	LIST_EACH(asked, p->config->mounts)
		if (plan_mount(p, asked, LIST_PUSH(p->arena, &p->plan->rootfs.mounts), err) < 0)
			return error_wrap(err, "mounts[%.200s]", asked->destination);
	return p->options->notify_dir ? plan_notify_mount(p, err) : 0;
}
