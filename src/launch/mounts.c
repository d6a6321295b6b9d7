/* The bundle's mounts.  Each is attached to the inode that its destination was resolved to. */
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/copytree.h"
#include "kernel/inroot.h"
#include "kernel/selinux.h"
#include "launch/internal.h"
#include "launch/overlay.h"

/* The only paths in /proc that may be mounted over.  Tools such as LXCFS replace these files. */
static const char coverable_in_proc[] =
	"/proc/cpuinfo /proc/diskstats /proc/loadavg /proc/meminfo /proc/net/dev /proc/slabinfo "
	"/proc/stat /proc/swaps /proc/sys/crypto/fips_enabled /proc/sys/kernel/ns_last_pid "
	"/proc/uptime";

/*
 * A tmpfs inherits the mode of an existing mount point, and otherwise has 1777.  A mount point that
 * is made for it stays in the image or on the host, so it must not be writable for all.  This mode
 * marks such a directory, so that the next container's tmpfs has 1777 again.
 */
enum { TMPFS_MOUNT_POINT = 01755 };

static mode_t inherited_mode(mode_t covered)
{
	return (covered & 01777) == TMPFS_MOUNT_POINT ? 01777 : covered & ALLPERMS;
}

static int attach(const struct child *c, const struct plan_mount *mount, int tree_fd, int target_fd,
		  struct error *err)
{
	bool at_proc = text_equal(mount->destination, "/proc");

	bool allowed;

	/* Programs trust what they read in /proc, so a mount must not put other files there. */
	if (at_proc)
		allowed = mount_magic(tree_fd) == PROC_SUPER_MAGIC;
	else
		allowed = mount_magic(target_fd) != PROC_SUPER_MAGIC ||
			  text_has_word(coverable_in_proc, mount->destination);
	if (!allowed)
		return error_set(err, EPERM, "only a proc filesystem may be mounted in /proc");
	if (rootfs_is_root(c, target_fd))
		return error_set(err, EINVAL, "it would cover the root; use root.path for that");

	/*
	 * Attaching below a shared mount changes the propagation, so that is set afterwards.  But a
	 * detached root has no shared mount, and the kernel lets nothing below its top be changed.
	 */
	bool first = rootfs_is_detached(c);
	TRY(mount_set_propagation(tree_fd, first ? mount->propagation : 0, err));
	TRY(mount_attach(tree_fd, target_fd, err));
	return mount_set_propagation(tree_fd, first ? 0 : mount->propagation, err);
}

static int set_attrs(const struct plan_mount *mount, int fd, struct error *err)
{
	TRY(mount_set_attrs(fd, mount->tree_attrs, true /* recursive */, err));
	if (mount->attrs.set == mount->tree_attrs.set &&
	    mount->attrs.clear == mount->tree_attrs.clear && !mount->attrs.clear_unlocked)
		return 0;
	return mount_set_attrs(fd, mount->attrs, false /* recursive */, err);
}

/*
 * Opens a mount point without following symbolic links, which could move proc or sysfs away from
 * the masked paths (CVE-2019-19921).
 */
static int open_real_directory(const struct child *c, const struct plan_mount *mount,
			       struct error *err)
{
	int fd = open_resolved(c->root_fd, mount->destination, O_PATH | O_DIRECTORY,
			       RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);

	if (fd < 0 && errno == ELOOP)
		return error_set(err, ELOOP,
				 "%s needs a real directory, and the image has a link there",
				 mount->type);
	return fd < 0 ? error_sys(err, "open the mount point") : fd;
}

static int open_mount_point(const struct child *c, const struct plan_mount *mount,
			    struct error *err)
{
	bool no_symlinks = text_has_word("proc sysfs", mount->type);
	int fd = no_symlinks ? open_real_directory(c, mount, err) : -ENOENT;
	if (fd != -ENOENT)
		return fd;

	mode_t mode = mount->inherit_mode ? TMPFS_MOUNT_POINT : 0755;
	AUTO_FD int made_fd = inroot_make(c->root_fd, mount->destination, S_IFDIR | mode, err);
	return made_fd >= 0 && no_symlinks ? open_real_directory(c, mount, err) : fd_take(&made_fd);
}

static int mount_filesystem(struct child *c, const struct plan_mount *mount, struct error *err)
{
	string_list data = { mount->data.items, mount->data.count };
	const char *label = c->plan->process.labels.selinux_mount;
	struct stat covered;

	AUTO_FD int target_fd = open_mount_point(c, mount, err);
	if (target_fd < 0)
		return target_fd;
	if (mount->inherit_mode && fstat(target_fd, &covered) == 0)
		*LIST_PUSH(c->arena, &data) =
			arena_printf(c->arena, "mode=%o", inherited_mode(covered.st_mode));

	AUTO_FD int tree_fd =
		c->plan->rootfs.checked_paths && text_equal(mount->type, "overlay") ?
			overlay_new_checked(c->arena, data.items, mount->attrs.set, err) :
			mount_new(mount->type, mount->source, data.items, mount->attrs.set, err);
	if (tree_fd < 0)
		return tree_fd;
	if (label && text_equal(mount->type, "mqueue")) /* mqueue has no context= option */
		TRY(selinux_label_directory(tree_fd, label, err));
	if (mount->copy_up)
		TRY(copytree(target_fd, tree_fd, err));
	TRY(attach(c, mount, tree_fd, target_fd, err));
	if (mount->has_quota)
		TRY(child_send_to_monitor(c, MESSAGE_DISK, 0, tree_fd, err));
	if (mount->readonly_after_setup)
		*LIST_PUSH(c->arena, &c->late_readonly) = fd_take(&tree_fd);
	return 0;
}

/* On an idmapped bind, root has no id with which to create a file. */
static int make_as_user(const struct child *c, const char *path, mode_t mode, struct error *err)
{
	const struct creds *user = &c->plan->process.creds;
	gid_t gid = (gid_t)setfsgid((gid_t)-1);
	uid_t uid = (uid_t)setfsuid((uid_t)-1);

	TRY(creds_set_fs_ids(user->uid, user->gid, err));
	AUTO_FD int fd = inroot_make(c->root_fd, path, mode, err);
	TRY(fd);
	TRY(creds_set_fs_ids(uid, gid, err));
	return fd_take(&fd);
}

static int open_bind_point(const struct child *c, const struct plan_mount *mount, mode_t mode,
			   struct error *err)
{
	if (mount->no_follow && !S_ISDIR(mode)) {
		int fd = inroot_open(c->root_fd, mount->destination, O_PATH | O_NOFOLLOW, err);
		if (fd != -ENOENT)
			return fd;
	}

	int fd = mount->made_by_user ? make_as_user(c, mount->destination, mode, err) :
				       inroot_make(c->root_fd, mount->destination, mode, err);
	if (fd == -EROFS && mount->no_follow)
		return error_add(err,
				 "create the mount point in the read-only bind's source first");
	return fd;
}

static int mount_bind(struct child *c, const struct plan_mount *mount, struct error *err)
{
	const struct plan_rootfs *rootfs = &c->plan->rootfs;
	struct stat st;

	AUTO_FD int tree_fd =
		source_get(c, rootfs->first_number + (int)(mount - rootfs->mounts.items), err);
	if (tree_fd < 0)
		return tree_fd;
	if (fstat(tree_fd, &st) < 0)
		return error_sys(err, "stat %s", mount->source);
	TRY(set_attrs(mount, tree_fd, err));

	mode_t mode = S_ISDIR(st.st_mode) ? S_IFDIR | 0755 : S_IFREG | 0644;
	AUTO_FD int target_fd = open_bind_point(c, mount, mode, err);
	if (target_fd < 0)
		return target_fd;
	if (fstat(target_fd, &st) == 0 && S_ISDIR(st.st_mode) != S_ISDIR(mode))
		return error_set(err, ENOTDIR, "one of it and %s is not a directory",
				 mount->source);
	if (!mount->overlay)
		return attach(c, mount, tree_fd, target_fd, err);

	AUTO_FD int overlay_fd = writable_bind(c, mount, tree_fd, err);
	return overlay_fd < 0 ? overlay_fd : attach(c, mount, overlay_fd, target_fd, err);
}

static int remount(struct child *c, const struct plan_mount *mount, struct error *err)
{
	AUTO_FD int fd = inroot_open(c->root_fd, mount->destination, O_PATH, err);
	if (fd < 0)
		return fd;
	if (mount->data.count)
		TRY(mount_reconfigure(fd, mount->data.items, err));
	TRY(set_attrs(mount, fd, err));
	return mount_set_propagation(fd, mount->propagation, err);
}

static int bind_cgroup(struct child *c, const struct plan_mount *mount, const char *source,
		       const char *destination, struct error *err)
{
	struct plan_mount bind = { PLAN_BIND, destination, .source = source, .attrs = mount->attrs,
				   .propagation = mount->propagation };

	AUTO_FD int tree_fd = source_isolate(c, launch_copy_source(c->plan, &bind, err), err);
	if (tree_fd < 0)
		return tree_fd;
	TRY(set_attrs(&bind, tree_fd, err));
	AUTO_FD int target_fd = inroot_make(c->root_fd, destination, S_IFDIR | 0755, err);
	return target_fd < 0 ? target_fd : attach(c, &bind, tree_fd, target_fd, err);
}

/*
 * Binds the cpuset and cpuacct cgroups that the container has inherited, for the caller to cover.
 * The JVM ignores every cgroup v1 limit unless /proc/self/mountinfo lists those two hierarchies,
 * but does without their files.  Joining them instead would add about a tenth to the start.
 */
static int bind_inherited_cgroups(struct child *c, const struct plan_mount *mount,
				  struct error *err)
{
	LIST_EACH(dir, c->launch->cgroup->dirs) {
		if (dir->joined || !(text_has_word(dir->controllers, "cpuset") ||
				     text_has_word(dir->controllers, "cpuacct")))
			continue;
		int result = bind_cgroup(c, mount,
					 path_clean(c->arena, path_from(c->arena, dir->path, "..")),
					 mount->destination, err);
		if (result != -ENOENT) /* the host has not mounted that hierarchy */
			TRY(result);
	}
	return 0;
}

static int mount_cgroups(struct child *c, const struct plan_mount *mount, struct error *err)
{
	cgroup_views views =
		cgroup_views_at(c->arena, c->launch->cgroup, mount->type, mount->destination);
	struct plan_mount tmpfs = {
		PLAN_FILESYSTEM, mount->destination,       "tmpfs",
		"tmpfs",         .attrs = { MOUNT_INERT }, .readonly_after_setup = true
	};

	*LIST_PUSH(c->arena, &tmpfs.data) = "mode=755";
	/* Only a sandbox is sure to have no capability with which to unmount the tmpfs. */
	if (c->plan->rootfs.scratch && views.count > 1)
		TRY(bind_inherited_cgroups(c, mount, err));
	/* A tmpfs holds the mount points, unless one cgroup is bound on the destination itself. */
	if (!views.count || views.items[0].destination != mount->destination)
		TRY(mount_filesystem(c, &tmpfs, err));
	LIST_EACH(view, views)
		TRY(bind_cgroup(c, mount, view->dir->path, view->destination, err));
	return 0;
}

int mounts_apply(struct child *c, struct error *err)
{
	static int (*const kinds[])(struct child *, const struct plan_mount *, struct error *) = {
		[PLAN_FILESYSTEM] = mount_filesystem,
		[PLAN_BIND] = mount_bind,
		[PLAN_REMOUNT] = remount,
		[PLAN_CGROUPS] = mount_cgroups,
	};

	LIST_EACH(mount, c->plan->rootfs.mounts)
		if (kinds[mount->kind](c, mount, err) < 0)
			return error_wrap(err, "mount %.200s", mount->destination);
	return 0;
}
