/*
 * What is kept about a container.  Both files name the cgroup, so that either is enough to end it.
 * A change to these tables that an older file does not fit needs a new version and a migration.
 */
#pragma once

#include "cgroup/cgroup.h"
#include "libocispec/config.h"
#include "policy/profile.h"

/* state.json, written before anything else is made. */
struct record {
	uint32_t version;
	const char *bundle, *created;
	uint32_t owner;
	struct profile profile;
	struct oci_config config; /* as hardened; the bundle is never read again */
	struct cgroup cgroup;
	uint32_t first_id;    /* of the range that it was lent, or 0 */
	const char *id_claim; /* the name under which it holds that */
	bool foreground, monitored, no_new_keyring;
	bool transient;         /* the command that made it also deletes it */
	bool chrooted;          /* its root is not that of its mount namespace */
	uint64_t covered_mount; /* with no mount namespace: the id of the mount under its root */
};

/* init.json, written once init waits to be started. */
struct record_init {
	uint32_t version;
	int32_t pid;
	uint64_t start_time;
	uint64_t pidfd_inode;      /* tells processes apart within one tick too, from Linux 6.9 */
	uint64_t sealed_network;   /* the namespace's inode, or 0 */
	int32_t sealed_fd;         /* in init, while it waits elsewhere; else 0 */
	const char *asked_network; /* see container/pod.h; may be NULL */
	struct cgroup cgroup;
};

int record_save(struct arena *arena, int dir_fd, struct record *record, struct error *err);
int record_save_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err);

/* A missing file is -ENOENT, and one from a later release -ENOTSUP.  Either leaves zeros. */
int record_load(struct arena *arena, int dir_fd, struct record *record, struct error *err);
int record_load_init(struct arena *arena, int dir_fd, struct record_init *init, struct error *err);
