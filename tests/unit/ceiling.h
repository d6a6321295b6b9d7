/*
 * Whether a plan keeps below a profile, judged as the kernel would read it and without the code
 * that hardens.  Each function names what is above the ceiling, or returns NULL.
 */
#pragma once

#include "fixture.h"

const char *ceiling_of_process(const struct profile *profile, const struct plan_process *process);
const char *ceiling_of_container(const struct profile *profile, const struct oci_config *config,
				 const struct plan *plan);

/* `written` is all that a cgroup has been given, in order. */
const char *ceiling_of_cgroup(const struct profile *profile, const cgroup_settings *written);
const char *ceiling_of_cpus(const struct profile *profile, const cgroup_settings *written);

/* What annotations and variables made of the profile `base`. */
const char *ceiling_of_profile(const struct profile *base, const struct profile *profile);
