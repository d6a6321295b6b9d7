/* What a sandbox sees of the host or of an image.  Only the paths listed here are visible. */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "isolation/view.h"
#include "sandbox/internal.h"

/* What installed programs need of /etc.  None of it holds a secret or names the host. */
static const char *const shared_in_etc[] = {
	"/etc/ld.so.cache",   "/etc/alternatives", "/etc/ssl/certs",       "/etc/ssl/openssl.cnf",
	"/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/crypto-policies", "/etc/localtime",
	"/etc/os-release",    "/etc/fonts",        "/etc/mime.types",      "/etc/protocols",
	"/etc/services",      "/etc/terminfo",     "/etc/matplotlibrc",    "/etc/chromium",
	"/etc/chromium.d",
};

/* Interpreters that keep part of themselves in /etc, under a name with their version. */
static const char *const interpreters_in_etc[] = { "python3*", "java-*", "perl", "R" };

static const struct plan_file own_files[] = {
	{ "/etc/passwd", "root:x:0:0:root:/root:/usr/sbin/nologin\n"
			 "sandbox:x:65532:65532:sandbox:" SANDBOX_HOME ":/bin/sh\n"
			 "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n" },
	{ "/etc/group", "root:x:0:\nsandbox:x:65532:\nnogroup:x:65534:\n" },
	{ "/etc/hostname", "sandbox\n" },
	{ "/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost sandbox\n" },
	{ "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n" },
	{ "/etc/resolv.conf", "" },
	{ "/etc/mtab", .link = "/proc/self/mounts" },
	{ "/var/tmp", .link = "/tmp" },
};

/* An image's top-level directories that are left out, because the sandbox has its own. */
static const char replaced_in_image[] = "dev proc sandbox sys tmp";

int sandbox_list_host(struct arena *arena, string_list *paths, struct error *err)
{
	for (const char *const *path = view_system_dirs; *path; path++)
		*LIST_PUSH(arena, paths) = *path;
	ARRAY_EACH(path, shared_in_etc)
		*LIST_PUSH(arena, paths) = *path;

	AUTO_DIR DIR *etc = opendir("/etc");
	if (!etc)
		return error_sys(err, "open /etc");
	for (const struct dirent *entry; (entry = file_next_entry(etc));)
		ARRAY_EACH(pattern, interpreters_in_etc)
			if (fnmatch(*pattern, entry->d_name, 0) == 0)
				*LIST_PUSH(arena, paths) =
					arena_printf(arena, "/etc/%s", entry->d_name);
	return 0;
}

int sandbox_view_host(struct arena *arena, string_list paths, struct preparation *prep,
		      struct error *err)
{
	if (!paths.count)
		TRY(sandbox_list_host(arena, &paths, err));
	ARRAY_EACH(file, own_files)
		*LIST_PUSH(arena, &prep->options.files) = *file;
	LIST_EACH(path, paths)
		TRY(view_bind(arena, *path, *path, &prep->config, &prep->options.files, err));
	return 0;
}

/*
 * Binds each top-level entry separately, so the image needs no mount points and is never written
 * to.
 */
int sandbox_view_rootfs(struct arena *arena, const char *rootfs, struct preparation *prep,
			struct error *err)
{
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

	AUTO_DIR DIR *dir = opendir(root.real);
	if (!dir)
		return error_sys(err, "--rootfs: open %s", rootfs);
	for (const struct dirent *entry; (entry = file_next_entry(dir));)
		if (!text_has_word(replaced_in_image, entry->d_name))
			TRY(view_bind(arena, arena_printf(arena, "%s/%s", root.real, entry->d_name),
				      arena_printf(arena, "/%s", entry->d_name), &prep->config,
				      &prep->options.files, err));
	return 0;
}
