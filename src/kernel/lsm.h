/* Applying AppArmor and SELinux labels.  A requested label that cannot be applied is an error. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* A NULL member means no label of that kind. */
struct lsm_labels {
	const char *apparmor, *selinux, *selinux_mount;
};

/* Returns whether AppArmor is enabled on this host. */
bool lsm_apparmor_enabled(void);

/* Returns whether SELinux is enabled on this host, enforcing or not. */
bool lsm_selinux_enabled(void);

/* Checks that this host could apply the labels.  With none, it makes no system call. */
int lsm_check(const struct lsm_labels *labels, struct error *err);

/* Sets the SELinux label of the keyrings that the calling thread creates afterwards. */
int lsm_label_keys(int proc_fd, const struct lsm_labels *labels, struct error *err);

/* Sets the labels that the calling thread gets at its next execve(). */
int lsm_label_exec(int proc_fd, const struct lsm_labels *labels, struct error *err);
