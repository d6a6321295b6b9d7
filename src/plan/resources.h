/* What the translations of linux.resources for cgroup v2 and v1 share. */
#pragma once

#include "plan/build.h"

struct translation {
	struct arena *arena;
	const struct oci_resources *resources;
	cgroup_settings *settings;
	bool updating;
	bool v1;
};

/* Appends a setting, whose controller is the first part of the file's name. */
PRINTF(4)
struct cgroup_setting *resources_set(const struct translation *t, const char *field,
				     const char *file, const char *fmt, ...);

/* Makes the newest setting what is tried when the file of the one before it is missing. */
void resources_or_else(const struct translation *t);

/* For hybrid hosts. */
int resources_v1_memory(const struct translation *t, struct error *err);
int resources_v1_cpu(const struct translation *t, struct error *err);
int resources_v1_io(const struct translation *t, struct error *err);
