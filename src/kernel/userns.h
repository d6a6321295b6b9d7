/*
 * User namespaces on a host that restricts them for ordinary users.
 *
 * Ubuntu lets an unconfined program create a user namespace, but AppArmor then denies it every
 * capability there.  The AppArmor profile sbx-userns lifts that for the helper program of the same
 * name, which executes the runtime: see cmd/sbx-userns.
 */
#pragma once

#include "base/error.h"

/* The helper program, and the symbolic link to the installed runtime that the helper executes. */
#define USERNS_HELPER PKGLIBEXECDIR "/sbx-userns"
#define USERNS_RUNTIME PKGLIBEXECDIR "/sbx-runtime"

/* The helper sets this environment variable for the runtime. */
#define USERNS_VARIABLE "SBX_UNDER_USERNS"

/* Moves the caller into a new user namespace, and fails unless it has capabilities there. */
int userns_enter_usable(struct error *err);

/*
 * Gives the caller access to its own files whatever their modes, as root has.  Unless the caller is
 * root, it enters a new user namespace that maps its ids to themselves.
 */
int userns_own_files(struct error *err);

/*
 * Takes the error of a failed set-up in a user namespace.  If the cause is that this user gets no
 * usable user namespace, replaces the error with one that says so.  Returns -err->code.
 */
int userns_explain(struct error *err);

/* Returns whether AppArmor may restrict the caller's user namespaces.  It creates none. */
bool userns_may_be_restricted(void);
