/* AppArmor and SELinux.  A label that is asked for and cannot be applied is an error. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Any may be NULL. */
struct lsm_labels {
	const char *apparmor, *selinux, *selinux_mount;
};

bool lsm_apparmor_enabled(void);
bool lsm_selinux_enabled(void);

/* Checks that this host could apply the labels.  With none, it makes no system call. */
int lsm_check(const struct lsm_labels *labels, struct error *err);

/* Labels the keyrings that are made from here on. */
int lsm_label_keys(int proc_fd, const struct lsm_labels *labels, struct error *err);

/* Takes effect at the next execve(). */
int lsm_label_exec(int proc_fd, const struct lsm_labels *labels, struct error *err);
