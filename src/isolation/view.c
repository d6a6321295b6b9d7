#include "isolation/view.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const view_system_dirs[] = {
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", NULL,
};

int view_bind(struct arena *arena, const char *source, const char *path, struct oci_config *config,
	      plan_files *files, struct error *err)
{
	char target[PATH_MAX + 1] = "";
	struct stat st;

	if (lstat(source, &st) < 0 ||
	    (S_ISLNK(st.st_mode) && readlink(source, target, PATH_MAX) < 0)) {
		bool skipped = errno == ENOENT || errno == ENOTDIR || errno == EACCES;
		return skipped ? 0 : error_sys(err, "open %s", source);
	}
	if (S_ISLNK(st.st_mode))
		*LIST_PUSH(arena, files) =
			(struct plan_file){ path, .link = arena_printf(arena, "%s", target) };
	else if (S_ISDIR(st.st_mode) || S_ISREG(st.st_mode))
		*LIST_PUSH(arena, &config->mounts) =
			oci_mount_make(arena, "bind", source, path, "rbind,rro,rnosuid");
	return 0;
}
