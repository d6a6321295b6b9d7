/*
 * Applies a profile's restrictions to the root and the mounts, which decide how much of the host a
 * container can see.
 */
#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/devices.h"
#include "policy/internal.h"
#include "seccomp/filter.h"

/* Any process that can connect to one of these sockets can start a privileged container. */
static const char engine_sockets[] = "docker.sock dockershim.sock cri-dockerd.sock containerd.sock "
				     "containerd.sock.ttrpc podman.sock crio.sock buildkitd.sock";

static const char *const engine_socket_dirs[] = {
	"/run",
	"/run/buildkit",
	"/run/containerd",
	"/run/containerd/s",
	"/run/crio",
	"/run/docker",
	"/run/docker/containerd",
	"/run/k3s",
	"/run/k3s/containerd",
	"/run/podman",
	"/run/user",
	"/run/user/*",
	"/run/user/*/podman",
};

/*
 * The allowed filesystem types, which start empty or show only the container.  proc and sysfs are
 * allowed at one mount point only, because the masked and read-only paths apply there.
 */
static const struct safe_type {
	const char *type, *mount_point;
	bool read_only;
} safe_types[] = {
	{ "tmpfs" },
	{ "devpts" },
	{ "mqueue" },
	{ "proc", "/proc", true },
	{ "sysfs", "/sys", true },
	{ "cgroup", NULL, true },
	{ "cgroup2", NULL, true },
};

/* Returns why a host path may not be mounted in a container, or NULL if it may. */
static const char *why_forbidden(const struct bundle_facts *facts, const struct host_path *path)
{
	if (path->is_root)
		return "the host's root";
	if (path->magic == PROC_SUPER_MAGIC)
		return "the host's /proc";
	if (path->is_dev || text_equal(path->real, "/dev") || path->magic == DEVPTS_SUPER_MAGIC)
		return "the host's /dev";
	if (S_ISSOCK(path->mode) && text_has_word(engine_sockets, strrchr(path->real, '/') + 1))
		return "a container engine's socket";
	ARRAY_EACH(pattern, engine_socket_dirs)
		if (fnmatch(*pattern, path->real, FNM_PATHNAME) == 0)
			return "where a container engine's socket is kept";
	LIST_EACH(dir, facts->private_dirs)
		if (path_within(path->real, *dir) || path_within(*dir, path->real))
			return "where the runtime's own state is kept";
	return NULL;
}

static int check_path(const struct hardener *h, const struct bundle_facts *facts,
		      const struct host_path *path, const char *written, struct error *err)
{
	const char *reason = why_forbidden(facts, path);

	if (reason)
		return error_set(
			err, EPERM,
			"%s is %s, which the profile \"%s\" refuses to show a container; share "
			"only what the workload needs",
			written, reason, h->profile->name);
	LIST_EACH(below, path->below)
		TRY(check_path(h, facts, below, below->real, err));
	return 0;
}

static bool exposes_sys(const struct host_path *path)
{
	LIST_EACH(below, path->below)
		if (exposes_sys(below))
			return true;
	return path_within(path->real, "/sys") || path->magic == SYSFS_MAGIC ||
	       path->magic == CGROUP_SUPER_MAGIC || path->magic == CGROUP2_SUPER_MAGIC;
}

/*
 * Returns whether the mount has `option`, "ro" or "rro", with nothing after it that could undo it.
 */
static bool is_option_in_force(const struct oci_mount *mount, const char *option)
{
	for (size_t i = mount->options.count; i-- > 0;) {
		if (text_equal(mount->options.items[i], option))
			return true;
		/* Planning removes quotes, so an option that has one could spell "rw". */
		if (strstr(mount->options.items[i], "rw") || strchr(mount->options.items[i], '"'))
			break;
	}
	return false;
}

/* Appends `option`, "ro" or "rro", which overrides any earlier "rw". */
static void make_read_only(struct hardener *h, const char *field, struct oci_mount *mount,
			   const char *option)
{
	if (is_option_in_force(mount, option))
		return;
	*LIST_PUSH(h->arena, &mount->options) = option;
	harden_record_change(h, field, "writable", "read-only", "no writing to /proc or /sys");
}

/*
 * Replaces a bind of the host's /dev/shm, /dev/mqueue, /sys or /proc by a new filesystem, and
 * returns whether it did.  Engines add such binds to share a host namespace, which hardening
 * replaces too.
 */
static bool replace_shared_mount(struct hardener *h, const char *field, const char *source,
				 bool shares_pids, struct oci_mount *mount)
{
	/* Each row is a mount point, and the type and options of the new filesystem. */
	static const char *const host_mounts[][3] = {
		{ "/dev/shm", "tmpfs", "nosuid,nodev,noexec,mode=1777,size=65536k" },
		{ "/dev/mqueue", "mqueue", "nosuid,nodev,noexec" },
		{ "/sys", "sysfs", "nosuid,nodev,noexec,ro" },
		{ "/proc", "proc", "nosuid,nodev,noexec" },
	};

	ARRAY_EACH(row, host_mounts) {
		const char *mount_point = (*row)[0], *type = (*row)[1];

		if (!text_equal(source, mount_point) ||
		    (text_equal(type, "proc") && !shares_pids) ||
		    !text_equal(path_clean(h->arena, mount->destination), mount_point))
			continue;
		*mount = oci_mount_make(h->arena, type, type, mount_point, (*row)[2]);
		harden_record_change(h, field, "the host's", "a new one",
				     "no namespace of the host's");
		return true;
	}
	return false;
}

static int harden_filesystem(struct hardener *h, const char *field, struct oci_mount *mount,
			     struct error *err)
{
	ARRAY_EACH(safe, safe_types) {
		if (!text_equal(mount->type, safe->type))
			continue;
		if (safe->mount_point &&
		    !text_equal(path_clean(h->arena, mount->destination), safe->mount_point))
			return error_set(err, EPERM, "the profile \"%s\" allows %s only on %s",
					 h->profile->name, safe->type, safe->mount_point);

		/* A debugger must write to /proc/PID/mem.  linux.readonlyPaths still apply. */
		bool debugging =
			text_equal(safe->type, "proc") && h->profile->allow & FILTER_PTRACE;
		if (safe->read_only && !debugging)
			make_read_only(h, field, mount, "ro");
		return 0;
	}
	return error_set(err, EPERM,
			 "the profile \"%s\" refuses filesystems of type \"%s\"; mount it on the "
			 "host, and bind it from there",
			 h->profile->name, mount->type);
}

static bool is_overlay(const struct oci_mount *mount)
{
	return text_equal(mount->type, "overlay") && !oci_mount_is_bind(mount);
}

/* Returns the directories that one option of an overlay names. */
static string_list layers_in(struct arena *arena, const char *word)
{
	char *rest = arena_printf(arena, "%s", word);
	string_list paths = { 0 };

	if (text_has_word("lowerdir upperdir workdir", strsep(&rest, "=")))
		for (const char *path; (path = strsep(&rest, ":"));)
			*LIST_PUSH(arena, &paths) = path;
	return paths;
}

string_list harden_overlay_layers(struct arena *arena, const struct oci_mount *mount)
{
	string_list all = { 0 };

	if (!is_overlay(mount))
		return all;
	string_list words = oci_mount_words(arena, &mount->options);
	LIST_EACH(word, words) {
		string_list paths = layers_in(arena, *word);

		LIST_EACH(path, paths)
			*LIST_PUSH(arena, &all) = *path;
	}
	return all;
}

/* Checks a layer as the source of a bind mount is checked, and replaces *path by its real path. */
static int harden_layer(const struct hardener *h, const struct bundle_facts *facts,
			const char **path, struct error *err)
{
	const struct host_path *found = NULL;

	LIST_EACH(layer, facts->layers)
		if (text_equal(layer->written, *path) || text_equal(layer->path.real, *path))
			found = &layer->path;
	/* In the options of an overlay, these characters separate, escape or quote paths. */
	if (!found || **path != '/' || strpbrk(found->real ?: *path, ":\\\""))
		return error_set(err, EINVAL,
				 "the layer \"%s\" must have an absolute path with no colon, "
				 "backslash or quotation mark",
				 *path);
	if (!found->real)
		return 0; /* only `explain` continues with a missing layer */

	TRY(check_path(h, facts, found, *path, err));
	if (exposes_sys(found))
		return error_set(err, EPERM,
				 "the profile \"%s\" refuses %s as a layer; bind it instead",
				 h->profile->name, *path);
	*path = found->real;
	return 0;
}

/*
 * Hardens an overlay, which is how CRI-O and Podman mount an image volume.  Any other option with a
 * value is refused, because it could name more layers, or let a layer's extended attributes give a
 * file of another layer a new owner and mode.
 */
static int harden_overlay(struct hardener *h, const struct bundle_facts *facts,
			  struct oci_mount *mount, struct error *err)
{
	static const char safe_options[] = "index=off metacopy=off redirect_dir=off "
					   "redirect_dir=nofollow xino=off xino=on xino=auto";
	string_list words = oci_mount_words(h->arena, &mount->options);

	LIST_EACH(word, words) {
		string_list paths = layers_in(h->arena, *word);

		LIST_EACH(path, paths)
			TRY(harden_layer(h, facts, path, err));
		if (paths.count)
			*word = arena_printf(h->arena, "%.*s=%s", (int)strcspn(*word, "="), *word,
					     text_join(h->arena, paths.items, paths.count, ":"));
		else if (strchr(*word, '=') && !text_starts(*word, "context=") &&
			 !text_has_word(safe_options, *word))
			return error_set(err, EPERM,
					 "the profile \"%s\" refuses an overlay with \"%s\"; mount "
					 "it on the host, and bind it from there",
					 h->profile->name, *word);
		if (strchr(*word, ','))
			*word = arena_printf(h->arena, "\"%s\"", *word);
	}
	mount->options = words;
	if (!harden_overlay_layers(h->arena, mount).count)
		return error_set(err, EINVAL, "an overlay needs the option \"lowerdir\"");
	return 0;
}

static bool is_extra_device(const struct host_path *path)
{
	return S_ISBLK(path->mode) ||
	       (S_ISCHR(path->mode) &&
		!device_is_standard(major(path->device), minor(path->device)));
}

/* Hardens one mount.  Returns 1 to keep it, 0 to drop it, or a negative errno. */
static int harden_mount(struct hardener *h, const struct bundle_facts *facts,
			const struct host_path *source, bool shares_pids, struct oci_mount *mount,
			struct error *err)
{
	const char *field = arena_printf(h->arena, "mounts[%s]", mount->destination);

	if (oci_mount_has_option(mount, "remount"))
		return error_set(err, EPERM,
				 "the profile \"%s\" refuses \"remount\"; give the options to the "
				 "first mount",
				 h->profile->name);
	if (is_overlay(mount)) {
		TRY(harden_overlay(h, facts, mount, err));
		return 1;
	}
	if (!oci_mount_is_bind(mount) ||
	    replace_shared_mount(h, field, source->real, shares_pids, mount)) {
		TRY(harden_filesystem(h, field, mount, err));
		return 1;
	}
	if (!source->real)
		return 1; /* only `explain` continues with a missing source */

	if (is_extra_device(source)) {
		harden_record_change(h, field, mount->source, "removed", "standard devices only");
		return 0;
	}
	TRY(check_path(h, facts, source, mount->source, err));
	if (exposes_sys(source))
		make_read_only(h, field, mount, "rro");

	/* The launch follows no symbolic link in this path, so it mounts what was checked. */
	mount->source = source->real;
	return 1;
}

/* Returns whether the config mounts something on /dev, other than a device that will be dropped. */
static bool has_dev_mount(struct arena *arena, const struct bundle_facts *facts,
			  const struct oci_config *config)
{
	for (size_t i = 0; i < config->mounts.count; i++)
		if (text_equal(path_clean(arena, config->mounts.items[i].destination), "/dev") &&
		    !is_extra_device(&facts->sources[i]))
			return true;
	return false;
}

int harden_mounts(struct hardener *h, const struct bundle_facts *facts, struct oci_config *config,
		  struct error *err)
{
	const struct oci_namespace *pids = oci_find_namespace(config, CLONE_NEWPID);
	bool shares_pids = !pids || pids->path;
	__typeof__(config->mounts) kept = { 0 };

	if (facts->root.real) {
		if (check_path(h, facts, &facts->root, config->root.path, err) < 0)
			return error_wrap(err, "root.path");
		config->root.path = facts->root.real;
	}

	if (!has_dev_mount(h->arena, facts, config)) {
		*LIST_PUSH(h->arena, &kept) = oci_mount_make(h->arena, "tmpfs", "tmpfs", "/dev",
							     "nosuid,mode=755,size=65536k");
		harden_record_change(h, "mounts[/dev]", "the image's", "a new tmpfs",
				     "standard devices only");
	}

	for (size_t i = 0; i < config->mounts.count; i++) {
		struct oci_mount *mount = &config->mounts.items[i];
		int keep = harden_mount(h, facts, &facts->sources[i], shares_pids, mount, err);
		if (keep < 0)
			return error_wrap(err, "mounts[%zu]", i);
		if (keep)
			*LIST_PUSH(h->arena, &kept) = *mount;
	}
	config->mounts = kept;
	return 0;
}
