#include "kernel/libexec.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"

const char *libexec_path(struct arena *arena, const char *name)
{
	/* Not /proc/self/exe, which has no usable path after selfseal(). */
	const char *called = program_invocation_name;
	AUTO_FREE char *self = strchr(called, '/') ? realpath(called, NULL) : NULL;
	struct stat runtime, helper;

	if (self && stat(self, &runtime) == 0) {
		const char *beside = arena_printf(arena, "%s/%s", dirname(self), name);

		/* Compare owners: in a directory such as /tmp, anyone could have put it there. */
		if (lstat(beside, &helper) == 0 && helper.st_uid == runtime.st_uid)
			return beside;
	}
	return arena_printf(arena, PKGLIBEXECDIR "/%s", name);
}
