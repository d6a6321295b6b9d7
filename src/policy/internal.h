/* The steps of hardening (see harden.h), which only the files of this directory call. */
#pragma once

#include "policy/harden.h"

/*
 * Checks the root and the mounts of a hardened profile.  Fails on a source or filesystem that would
 * expose the host, drops binds of extra devices, and makes /proc and /sys read-only.
 */
int harden_mounts(struct hardener *h, const struct bundle_facts *facts, struct oci_config *config,
		  struct error *err);

/* Adds the user and time namespaces that the profile's tenant_controls ask for. */
void harden_tenants(struct hardener *h, const struct bundle_facts *facts,
		    struct oci_config *config);

/*
 * Makes the root read-only if the profile says so, and applies its disk and inode limits to each
 * tmpfs.  Fails if there is such a limit and the root would be written in place.
 */
int harden_storage(struct hardener *h, struct oci_config *config, struct error *err);

/* Limits a process's pending signals and POSIX message queues to half of the host's limits. */
void harden_user_quotas(struct hardener *h, struct oci_process *process);

/* Limits the number of pseudoterminals in each devpts. */
void harden_terminals(struct hardener *h, struct oci_config *config);

/* Applies the profile's bandwidth and IOPS limits to every disk of the host. */
void harden_disk_rates(struct hardener *h, struct oci_resources *resources);

/* Records that a limit was capped or, if `asked` is 0, filled in. */
void harden_note_limit(struct hardener *h, const char *field, enum limit kind, uint64_t asked,
		       uint64_t applied);
