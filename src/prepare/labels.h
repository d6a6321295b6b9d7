/*
 * Chooses a container's AppArmor or SELinux label.  A container with a hardened profile, such as
 * `strict`, keeps the bundle's label if that confines it, and otherwise gets the runtime's.  The
 * runtime's SELinux label has a category pair that no other live container of this user has, under
 * any --root.
 */
#pragma once

#include "prepare/prepare.h"

/*
 * Puts the labels into the hardened config.  Loads the runtime's AppArmor profile if that is
 * chosen, except in a dry run.
 */
int labels_choose(const struct runtime *rt, struct preparation *prep, struct error *err);

/* Replaces an exec's label with init's, if the exec's label does not confine. */
int labels_choose_for_exec(struct hardener *h, const struct oci_process *init,
			   struct oci_process *process, struct error *err);

/*
 * Reserves the SELinux categories that labels_choose() picked, if any.  Record the config first, so
 * that labels_release() can find them.
 */
int labels_claim(const struct runtime *rt, const char *id, const struct preparation *prep,
		 struct error *err);

/* Releases the SELinux categories in `config`, if this container has reserved them. */
void labels_release(const struct runtime *rt, const char *id, const struct oci_config *config);
