/* Which AppArmor profiles the kernel has, and loading ours. */
#pragma once

#include "base/error.h"

#define APPARMOR_OWN_PROFILE "sbx-default"

enum apparmor_mode {
	APPARMOR_REFUSED, /* it is not loaded, or we may not change to it */
	APPARMOR_LENIENT, /* it only complains, or is a name for "unconfined" */
	APPARMOR_ENFORCED,
};

/* How a program would run that we started under this profile.  Returns an enum apparmor_mode. */
int apparmor_mode(const char *profile, struct error *err);

/* Loads our profile if it is missing, and fails unless it is enforced then. */
int apparmor_provide(struct error *err);

/* The text of contrib/apparmor/sbx-default. */
extern const char apparmor_own_text[];
