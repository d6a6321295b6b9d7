/*
 * The two JSON files that record a container in its state directory.  Both name the cgroup, so that
 * either is enough to kill the container.  A change to the fields that an older file does not fit
 * needs a new version and a migration.
 */
#pragma once

#include "cgroup/cgroup.h"
#include "libocispec/config.h"
#include "policy/profile.h"

/* The contents of state.json, which is written before any other resource is created. */
struct record {
	uint32_t version;
	/* the protocol version of its monitor and init; 0 for protocol/unframed.h */
	uint32_t protocol;
	const char *bundle, *created;
	uint32_t owner; /* the uid that created it */
	struct profile profile;
	struct oci_config config; /* as hardened; the bundle is never read again */
	struct cgroup cgroup;
	uint32_t first_id;       /* of the container's id range (see idrange.h), or 0 */
	const char *claim_owner; /* the owner named in the claim on that range */
	bool foreground, monitored, no_new_keyring;
	bool transient; /* the command that created the container also deletes it */
	bool chrooted;  /* the container's root is not its mount namespace's root */
	/* For a container without a mount namespace: the id of the mount that its root covers. */
	uint64_t covered_mount;
};

/* The contents of init.json, which is written once init is waiting for `start`. */
struct record_init {
	uint32_t version;
	int32_t pid;
	uint64_t start_time;
	/* identifies init exactly from Linux 6.9; start_time is in ticks */
	uint64_t pidfd_inode;
	uint64_t sealed_network; /* the inode of the sealed network namespace, or 0 */
	/*
	 * init's descriptor of that namespace while it waits in the decoy (launch/network.c), or 0
	 */
	int32_t sealed_fd;
	/*
	 * "INODE PATH" of the network namespace that the bundle named, or NULL: see prepare/pod.c.
	 */
	const char *asked_network;
	struct cgroup cgroup;
};

/* Writes state.json atomically, after setting record->version. */
int record_save(struct arena *arena, int dir_fd, struct record *record, struct error *err);

/* Writes init.json atomically, after setting init->version. */
int record_save_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err);

/*
 * Reads state.json.  Fails with ENOENT if it is missing, ENOTSUP if it is from a later release, and
 * EINVAL if it is damaged.  After a failure the struct is zeroed.
 */
int record_load(struct arena *arena, int dir_fd, struct record *record, struct error *err);

/* Reads init.json, and fails as record_load() does. */
int record_load_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err);
