/*
 * Lowers what a caller asks for to a profile's ceiling, in place, and lists each change.
 * Nothing here makes a system call, and hardening twice changes nothing more.
 */
#pragma once

#include "kernel/host.h"
#include "libocispec/config.h"
#include "policy/profile.h"

struct change {
	const char *field, *asked, *applied, *rule;
};

struct hardener {
	struct arena *arena;
	const struct profile *profile;
	const struct host_facts *host;
	LIST(struct change) changes;
};

/* What the paths in a config lead to on this host. */
struct bundle_facts {
	struct host_path root;
	struct host_path *sources; /* one for each mount; filled in for binds */
	uint32_t host_namespaces;  /* CLONE_NEW* of the paths that name one of the host's */
	bool sealed_sibling;       /* the network path names another container's sealed namespace */
	string_list private_dirs;  /* the runtime's own state, without links */
	uint32_t first_id;         /* of the range that it is lent, if harden_needs_ids() */
};

/* Fails where the profile refuses outright, and nothing could safely be left out instead. */
int harden_config(struct hardener *h, const struct bundle_facts *facts, struct oci_config *config,
		  struct error *err);

void harden_process(struct hardener *h, struct oci_process *process);
int harden_resources(struct hardener *h, struct oci_resources *resources, struct error *err);

bool harden_needs_ids(const struct profile *profile, const struct oci_config *config,
		      uint32_t host_namespaces);

/* The rest is for the files of this folder. */

void harden_tenants(struct hardener *h, const struct bundle_facts *facts,
		    struct oci_config *config);
int harden_storage(struct hardener *h, struct oci_config *config, struct error *err);
void harden_disk_rates(struct hardener *h, struct oci_resources *resources);

int harden_mounts(struct hardener *h, const struct bundle_facts *facts, struct oci_config *config,
		  struct error *err);
void harden_note(struct hardener *h, const char *field, const char *asked, const char *applied,
		 const char *rule);

/* Notes that a limit was filled in or capped. */
void harden_note_limit(struct hardener *h, const char *field, enum limit kind, uint64_t asked,
		       uint64_t applied);
