/* Makes chosen paths of the host visible in a scratch root, which is an empty tmpfs. */
#pragma once

#include "libocispec/config.h"
#include "plan/plan.h"

/* The directories that hold installed programs and their libraries.  Ends with NULL. */
extern const char *const view_system_dirs[];

/*
 * Makes the host's `source` visible at `path`.  A directory or regular file is added to `config` as
 * a read-only bind mount.  A symbolic link is copied to `files`, and so is resolved inside the
 * container.  A source that is missing, inaccessible or of another type is skipped.
 */
int view_bind(struct arena *arena, const char *source, const char *path, struct oci_config *config,
	      plan_files *files, struct error *err);
