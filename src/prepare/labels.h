/*
 * On a host with AppArmor or SELinux, a hardened container runs under the bundle's label if that
 * confines it, and else under ours.  Our SELinux label has a category pair that no other live
 * container of this user's has, whatever their --root.
 */
#pragma once

#include "prepare/prepare.h"

/* Puts the labels into the hardened config.  Unless it is a dry run, our profile gets loaded. */
int labels_choose(const struct runtime *rt, struct preparation *prep, struct error *err);

/* For exec: a label that does not confine gives way to init's. */
int labels_follow(struct hardener *h, const struct oci_process *init, struct oci_process *process,
		  struct error *err);

/* Reserves the categories that labels_choose() picked, if it did.  The config is on record. */
int labels_claim(const struct runtime *rt, const char *id, const struct preparation *prep,
		 struct error *err);
void labels_release(const struct runtime *rt, const char *id, const struct oci_config *config);
