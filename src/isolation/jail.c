/*
 * Functions with which an isolation level finds its backend (runsc, QEMU or wasmer), and configures
 * the jail, which is the container around that backend.
 */
#include "isolation/internal.h"

#include <libgen.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "protocol/runner_spec.h"

/* An engine may start the runtime with no PATH. */
#define DEFAULT_PATH "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin"

const char *level_find_program(struct arena *arena, const char *name, const char *more_dirs)
{
	char *rest = arena_printf(arena, "%s:" DEFAULT_PATH ":%s", getenv("PATH") ?: "", more_dirs);
	struct stat st;

	for (const char *dir; (dir = strsep(&rest, ":"));) {
		AUTO_FREE char *real =
			*dir == '/' ? realpath(path_from(arena, dir, name), NULL) : NULL;
		if (real && stat(real, &st) == 0 && S_ISREG(st.st_mode) && access(real, X_OK) == 0)
			return arena_printf(arena, "%s", real);
	}
	return NULL;
}

int jail_bind_readonly(struct jail *jail, const char *source, const char *path, struct error *err)
{
	AUTO_FREE char *real = realpath(source, NULL);
	if (!real)
		return error_sys(err, "open %s", source);

	*LIST_PUSH(jail->arena, &jail->config.mounts) =
		oci_mount_make(jail->arena, "bind", arena_printf(jail->arena, "%s", real), path,
			       "rbind,rro,rnosuid");
	return 0;
}

int jail_bind_backend(struct jail *jail, const char *program, const char *name, struct error *err)
{
	struct arena *arena = jail->arena;
	const char *libraries =
		arena_printf(arena, "%s/../lib", dirname(arena_printf(arena, "%s", program)));

	if (access(libraries, F_OK) == 0)
		TRY(jail_bind_readonly(jail, libraries, JAIL_BACKEND "/lib", err));
	return jail_bind_readonly(jail, program, path_from(arena, JAIL_BACKEND "/bin", name), err);
}

void jail_grant(struct jail *jail, const char *capabilities)
{
	struct oci_process *process = jail->config.process;
	char *rest = arena_printf(jail->arena, "%s", capabilities);
	string_list names = { 0 };

	for (const char *name; (name = strsep(&rest, " "));)
		if (*name)
			*LIST_PUSH(jail->arena, &names) = name;
	process->user = (struct oci_user){ 0 };
	*process->capabilities = (struct oci_capabilities){ .bounding = names,
							    .effective = names,
							    .permitted = names };
}
