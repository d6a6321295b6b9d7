/* What a sandbox sees of the host or of an image, and the files that are generated for it. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "isolation/view.h"
#include "kernel/inroot.h"
#include "sandbox/internal.h"

#define OWN_USER "sandbox:x:65532:65532:sandbox:" SANDBOX_HOME ":/bin/sh\n"
#define OWN_GROUP "sandbox:x:65532:\n"
#define OWN_HOSTS "127.0.0.1 localhost sandbox\n::1 localhost sandbox\n"

enum { MAX_IMAGE_FILE_BYTES = 1 << 20 };

static const struct plan_file own_files[] = {
	{ "/etc/passwd", "root:x:0:0:root:/root:/usr/sbin/nologin\n" OWN_USER
			 "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n" },
	{ "/etc/group", "root:x:0:\n" OWN_GROUP "nogroup:x:65534:\n" },
	{ "/etc/hostname", "sandbox\n" },
	{ "/etc/hosts", OWN_HOSTS },
	{ "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n" },
	{ "/etc/resolv.conf", "" },
	{ "/etc/mtab", .link = "/proc/self/mounts" },
	{ "/var/tmp", .link = "/tmp" },
};

/* An image's top-level directories that are left out, because the sandbox has its own. */
static const char replaced_in_image[] = "dev proc sandbox sys tmp";

/* The lines that go before those of an image's file.  A look-up takes the first that matches. */
static const struct pair added_to_image[] = {
	{ "/etc/passwd", OWN_USER },
	{ "/etc/group", OWN_GROUP },
	{ "/etc/hosts", OWN_HOSTS },
};

/* Adds a last line to /etc/passwd for the user of --user, in case no other line has its id. */
static const char *with_user(struct arena *arena, const char *path, const char *content,
			     const struct preparation *prep)
{
	const struct oci_user *user = &prep->config.process->user;

	if (user->uid == SANDBOX_USER || !text_equal(path, "/etc/passwd"))
		return content;
	return arena_printf(
		arena, "%s%s" SANDBOX_UNLISTED_NAME ":x:%u:%u::" SANDBOX_HOME ":/bin/sh\n", content,
		text_equal(strrchr(content, '\n'), "\n") ? "" : "\n", user->uid, user->gid);
}

void sandbox_view_image(struct arena *arena, struct preparation *prep)
{
	ARRAY_EACH(file, own_files)
		if (text_has_word("/etc/hostname /etc/hosts /etc/resolv.conf /etc/mtab",
				  file->path))
			*LIST_PUSH(arena, &prep->options.files) = *file;
}

static bool is_shared(string_list paths, const char *path)
{
	LIST_EACH(shared, paths)
		if (path_within(path, *shared))
			return true;
	return false;
}

/* Shows one of `paths`.  A symbolic link that leads out of them is replaced by its target. */
static int view_path(struct arena *arena, const char *path, string_list paths,
		     struct preparation *prep, struct error *err)
{
	plan_files *files = &prep->options.files;
	size_t before = files->count;

	TRY(view_bind(arena, path, path, &prep->config, files, err));
	if (files->count == before ||
	    is_shared(paths, sandbox_link_target(arena, path, files->items[before].link)))
		return 0;

	/* What is not listed in /etc stays hidden, whichever link leads to it. */
	AUTO_FREE char *real = realpath(path, NULL);
	if (!real || (path_within(real, "/etc") && !is_shared(paths, real)))
		return 0;
	files->items[--files->count] = (struct plan_file){ 0 };
	return view_bind(arena, arena_printf(arena, "%s", real), path, &prep->config, files, err);
}

static bool is_system_path(struct arena *arena, const char *path)
{
	const char *clean = path_clean(arena, path);

	for (const char *const *dir = view_system_dirs; *dir; dir++)
		if (path_within(clean, *dir))
			return true;
	return *path != '/' || path_within(clean, "/etc");
}

/*
 * Returns whether a nested sandbox can take /etc and /usr from its outer sandbox, which has the
 * same options.  That saves making most of its mounts one by one.  Nothing there may be writable,
 * or made for one sandbox, as idmapped binds and the files for a gateway are.
 */
static bool can_borrow(struct arena *arena, const struct sandbox_options *options,
		       const struct preparation *prep)
{
	const string_list *lists[] = { &options->binds, &options->ro_binds, &options->overlays };

	if (!options->nest || !prep->config.root.readonly ||
	    egress_allows_any(&prep->profile.egress) ||
	    (options->workdir && is_system_path(arena, options->workdir)))
		return false;
	ARRAY_EACH(list, lists) {
		LIST_EACH(bind, **list) {
			const char *colon = strrchr(*bind, ':');

			if (is_system_path(arena, colon ? colon + 1 : *bind))
				return false;
		}
	}
	return true;
}

int sandbox_view_host(const struct runtime *rt, const struct sandbox_options *options,
		      struct preparation *prep, struct error *err)
{
	struct arena *arena = rt->arena;
	string_list paths = options->host_paths, *borrowed = &prep->options.borrowed;

	if (!paths.count)
		TRY(sandbox_list_host(rt, &paths, err));
	if (can_borrow(arena, options, prep)) {
		*LIST_PUSH(arena, borrowed) = "/etc";
		*LIST_PUSH(arena, borrowed) = "/usr";
	}
	ARRAY_EACH(file, own_files)
		if (!is_shared(*borrowed, file->path))
			*LIST_PUSH(arena, &prep->options.files) = (struct plan_file){
				file->path, with_user(arena, file->path, file->content, prep),
				file->link
			};
	LIST_EACH(path, paths)
		if (!is_shared(*borrowed, *path))
			TRY(view_path(arena, *path, paths, prep, err));
	return borrowed->count ? 0 : sandbox_cover_secrets(arena, prep, err);
}

int sandbox_read_public(struct arena *arena, int root_fd, const char *path, const char **content,
			struct error *err)
{
	struct file_text text = { "" };
	struct stat st;

	/* O_PATH, since opening a device node in the image would act on the host's device. */
	AUTO_FD int fd = inroot_open(root_fd, path, O_PATH, err);
	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && st.st_mode & S_IROTH &&
	    file_read(arena, AT_FDCWD, arena_printf(arena, "/proc/self/fd/%d", fd),
		      MAX_IMAGE_FILE_BYTES, &text, err) < 0)
		return error_wrap(err, "%s", path);
	*content = text.data;
	return 0;
}

int sandbox_view_names(struct arena *arena, const char *rootfs, const char *path,
		       const char **content, struct error *err)
{
	if (!rootfs) {
		ARRAY_EACH(file, own_files)
			if (text_equal(file->path, path))
				*content = file->content;
		return 0;
	}

	AUTO_FD int root_fd = open(rootfs, O_PATH | O_CLOEXEC);
	if (root_fd < 0)
		return error_sys(err, "open %s", rootfs);
	TRY(sandbox_read_public(arena, root_fd, path, content, err));
	ARRAY_EACH(added, added_to_image)
		if (text_equal(added->key, path))
			*content = arena_printf(arena, "%s%s", added->value, *content);
	return 0;
}

/* Adds the sandbox's user and hostname to what the image has. */
static int add_names(struct arena *arena, const char *root, struct preparation *prep,
		     struct error *err)
{
	ARRAY_EACH(added, added_to_image) {
		const char *path = added->key, *content = "";
		const struct oci_mount *inside = NULL;

		TRY(sandbox_view_names(arena, root, path, &content, err));
		content = with_user(arena, path, content, prep);
		TRY(sandbox_make_place(arena, &path, false, prep, &inside, err));
		if (inside)
			sandbox_cover_file(arena, path, content, prep);
		else
			*LIST_PUSH(arena, &prep->options.files) =
				(struct plan_file){ path, content };
	}
	return 0;
}

/* Shows one top-level entry of an image.  In a writable root, a directory becomes an overlay. */
static int view_entry(const struct runtime *rt, const char *source, const char *path,
		      struct preparation *prep, struct error *err)
{
	struct stat st;

	if (prep->config.root.readonly || lstat(source, &st) < 0 || !S_ISDIR(st.st_mode))
		return view_bind(rt->arena, source, path, &prep->config, &prep->options.files, err);

	struct oci_mount *mount = LIST_PUSH(rt->arena, &prep->config.mounts);
	*mount = oci_mount_make(rt->arena, "bind", source, path,
				"rbind,rro,rnosuid," PLAN_OPTION_OVERLAY);
	sandbox_map_owner(rt, &st, false, prep, mount);
	return 0;
}

/*
 * Binds each top-level entry separately, so the image needs no mount points and is never written
 * to.
 */
int sandbox_view_rootfs(const struct runtime *rt, const char *rootfs, struct preparation *prep,
			struct error *err)
{
	struct arena *arena = rt->arena;
	string_list names = { 0 };
	struct host_path root;

	if (host_inspect(arena, rootfs, &root, err) < 0)
		return error_wrap(err, "--rootfs");
	if (root.is_root)
		return error_set(err, EPERM,
				 "--rootfs: %s is the host's root; leave the option out to get its "
				 "system directories",
				 rootfs);

	if (prep->profile.isolation == ISOLATION_WASM) {
		prep->options.image = root.real;
		return 0;
	}

	if (file_list_dir(arena, root.real, &names, err) < 0)
		return error_wrap(err, "--rootfs");
	LIST_EACH(name, names)
		if (!text_has_word(replaced_in_image, *name))
			TRY(view_entry(rt, path_from(arena, root.real, *name),
				       arena_printf(arena, "/%s", *name), prep, err));
	return add_names(arena, root.real, prep, err) < 0 ? error_wrap(err, "--rootfs") : 0;
}
