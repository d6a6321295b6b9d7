/* Paths of the host's in a scratch root.  Only what is named gets in. */
#pragma once

#include "libocispec/config.h"
#include "plan/plan.h"

/* The folders that hold installed programs and their libraries.  It ends with NULL. */
extern const char *const view_system_dirs[];

/* A link stays a link, to be followed inside.  What is missing or closed to us is left out. */
int view_bind(struct arena *arena, const char *source, const char *path, struct oci_config *config,
	      plan_files *files, struct error *err);
