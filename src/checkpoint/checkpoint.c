#include "checkpoint/checkpoint.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/inroot.h"

struct dump {
	struct arena *arena;
	const struct container *c;
	int root_fd;
	string_list argv;
	struct criu_manifest manifest;
};

int checkpoint_check(const struct oci_config *config, const struct profile *profile,
		     struct error *err)
{
	const char *obstacle = NULL;

	LIST_EACH(ns, config->os.namespaces)
		if (ns->type == CLONE_NEWUSER || (ns->path && ns->type != CLONE_NEWNET))
			obstacle = "a user namespace, or one that it shares";
	if (!oci_find_namespace(config, CLONE_NEWNS) || !oci_find_namespace(config, CLONE_NEWPID))
		obstacle = "the host's mounts or pids";
	if (profile->tenant_controls & TENANT_USERS)
		obstacle = "a user namespace";
	if (profile->root == ROOT_OVERLAY)
		obstacle = "an overlay that is thrown away";
	if (egress_allows_any(&profile->egress))
		obstacle = "a network allow-list";
	if (config->process && config->process->terminal)
		obstacle = "a terminal";
	if (profile->isolation)
		obstacle = "an isolation level above process";
	if (obstacle)
		return error_set(err, ENOTSUP,
				 "a container with %s cannot be checkpointed or restored",
				 obstacle);
	return 0;
}

/*
 * Declares the mount at `path` external to CRIU.  A `type` other than 0 must match its file type.
 */
static void add_mount(struct dump *d, const char *path, mode_t type, struct criu_mount mount)
{
	char real[PATH_MAX + 1] = "";
	struct stat st;

	AUTO_FD int fd = inroot_open(d->root_fd, path, O_PATH, &(struct error){ 0 });
	if (fd < 0 || fstat(fd, &st) < 0 || (type && (st.st_mode & S_IFMT) != type) ||
	    readlink(arena_printf(d->arena, "/proc/self/fd/%d", fd), real, PATH_MAX) < 0)
		return;
	criu_add(d->arena, &d->argv, "--external=mnt[%s]:m%zu", real, d->manifest.mounts.count);
	*LIST_PUSH(d->arena, &d->manifest.mounts) = mount;
}

static void add_cgroup_mounts(struct dump *d, const struct oci_mount *mount)
{
	cgroup_views views =
		cgroup_views_at(d->arena, &d->c->record.cgroup, mount->type, mount->destination);

	LIST_EACH(view, views)
		add_mount(d, view->destination, 0 /* any type */,
			  (struct criu_mount){ CRIU_CGROUP, view->dir->controllers });
}

static void add_mounts(struct dump *d)
{
	const struct oci_config *config = &d->c->record.config;

	LIST_EACH(mount, config->mounts) {
		if (oci_mount_is_bind(mount))
			add_mount(d, mount->destination, 0 /* any type */,
				  (struct criu_mount){ CRIU_BIND,
						       path_clean(d->arena, mount->destination) });
		else if (mount->type && text_has_word("cgroup cgroup2", mount->type))
			add_cgroup_mounts(d, mount);
	}
	LIST_EACH(path, config->os.masked_paths)
		add_mount(d, *path, S_IFCHR, (struct criu_mount){ CRIU_MASK });
}

/*
 * Returns CRIU's name for a stream that a restore must replace: a pipe, or a file on a host mount.
 * Returns "" for any other stream.
 */
static const char *stream_name(struct dump *d, int number, const char *mounts)
{
	const char *path = arena_printf(d->arena, "/proc/%d/fd/%d", d->c->init.pid, number);
	struct statx st;

	if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_INO | STATX_MNT_ID, &st) < 0 ||
	    S_ISSOCK(st.stx_mode))
		return "";
	if (S_ISFIFO(st.stx_mode) && st.stx_dev_major == 0) {
		char link[64] = "";
		if (readlink(path, link, sizeof link - 1) > 0 && text_starts(link, "pipe:"))
			return arena_printf(d->arena, "%s", link);
	}
	/* `mounts` is the container's mountinfo, in which each line starts with a mount's id. */
	if (strstr(mounts, arena_printf(d->arena, "\n%" PRIu64 " ", (uint64_t)st.stx_mnt_id)))
		return "";

	const char *name = arena_printf(d->arena, "file[%" PRIx64 ":%" PRIx64 "]",
					(uint64_t)st.stx_mnt_id, (uint64_t)st.stx_ino);
	criu_add(d->arena, &d->argv, "--external=%s", name);
	return name;
}

static int add_streams(struct dump *d, struct error *err)
{
	struct file_text mounts = { 0 };

	TRY(file_read(d->arena, AT_FDCWD,
		      arena_printf(d->arena, "/proc/%d/mountinfo", d->c->init.pid), JSON_MAX_BYTES,
		      &mounts, err));
	const char *lines = arena_printf(d->arena, "\n%s", mounts.data);
	for (int number = 0; number < 3; number++) {
		const char *name = stream_name(d, number, lines);
		*LIST_PUSH(d->arena, &d->manifest.streams) = name;
	}
	return 0;
}

/*
 * Moves CRIU into the container's network namespace.  CRIU does not save a namespace that it is in,
 * so a restored container gets the network of its profile.
 */
static int join_network(const void *context, struct error *err)
{
	const struct container *c = context;
	return setns(c->pidfd, CLONE_NEWNET) < 0 ? error_sys(err, "join the container's network") :
						   0;
}

int checkpoint_save(struct container *c, const char *action, const struct criu_options *options,
		    bool leave_running, struct error *err)
{
	struct arena *arena = c->rt->arena;
	const struct record *record = &c->record;
	enum oci_status status = container_status(c);

	if (status != OCI_RUNNING)
		return error_set(err, EINVAL, "cannot checkpoint a container that is %s",
				 named_value_name(oci_status_names, status));
	TRY(checkpoint_check(&record->config, &record->profile, err));
	AUTO_FD int root_fd =
		open(arena_printf(arena, "/proc/%d/root", c->init.pid), O_PATH | O_CLOEXEC);
	if (root_fd < 0)
		return error_sys(err, "open the container's root");

	struct dump d = { arena,
			  c,
			  root_fd,
			  criu_begin(arena, action, options),
			  { .profile = record->profile, .foreground = record->foreground } };
	criu_add(arena, &d.argv, "--tree=%d", c->init.pid);
	add_mounts(&d);
	TRY(add_streams(&d, err));

	/* Save the manifest first, since the processes are gone once CRIU has succeeded. */
	TRY(criu_save_manifest(arena, options->image_path, &d.manifest, err));
	TRY(criu_run(arena, &d.argv, options, (struct spawn){ .enter = join_network, .context = c },
		     err));
	return leave_running ? 0 : container_destroy(c, err);
}
