/* Querying the kernel's AppArmor profiles, and loading the runtime's own. */
#pragma once

#include "base/error.h"

#define APPARMOR_OWN_PROFILE "sbx-default"
#define APPARMOR_TEMPLATE_PROFILE "sbx-template"
#define APPARMOR_GVISOR_PROFILE "sbx-gvisor"
#define APPARMOR_MICROVM_PROFILE "sbx-microvm"

enum apparmor_mode {
	APPARMOR_REFUSED,      /* not loaded, or the caller may not change to it */
	APPARMOR_NOT_ENFORCED, /* in complain mode, or unconfined under another name */
	APPARMOR_ENFORCED,
};

/* Returns the enum apparmor_mode that a program started under `profile` would run in. */
int apparmor_mode(const char *profile, struct error *err);

/* Loads one of the profiles above if it is missing.  Fails unless it is then enforced. */
int apparmor_ensure_loaded(const char *profile, struct error *err);

/* The names and texts of those profiles, from contrib/apparmor.  A NULL name ends the list. */
extern const char *const apparmor_texts[][2];
