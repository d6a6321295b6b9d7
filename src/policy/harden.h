/*
 * Hardening: lowers what a config asks for to a profile's ceiling, in place, and lists each change.
 * Nothing here makes a system call, and hardening a second time changes nothing more.
 */
#pragma once

#include "kernel/host.h"
#include "libocispec/config.h"
#include "policy/profile.h"

/*
 * One change, as text for people: the config's field, its values before and after, and the reason.
 */
struct change {
	const char *field, *asked, *applied, *rule;
};

/* The inputs of hardening, and the changes that it has made so far. */
struct hardener {
	struct arena *arena;
	const struct profile *profile;
	const struct host_facts *host;
	LIST(struct change) changes;
};

/* A directory that an overlay mount names in its options. */
struct overlay_layer {
	const char *written;
	struct host_path path;
};

/* What the paths in a config refer to on this host.  The caller looks them up beforehand. */
struct bundle_facts {
	struct host_path root;
	struct host_path *sources; /* one for each mount; filled in only for bind mounts */
	uint32_t host_namespaces;  /* CLONE_NEW* of the paths that name a host namespace */
	bool sealed_sibling;       /* the network path names another container's sealed network */
	string_list private_dirs;  /* the runtime's state directories, as real paths */
	uint32_t first_id;         /* start of the container's id range, if harden_needs_ids() */
	LIST(struct overlay_layer) layers; /* one for each path from harden_overlay_layers() */
};

/* Returns the directories that an overlay mount is made of, or none for any other mount. */
string_list harden_overlay_layers(struct arena *arena, const struct oci_mount *mount);

/*
 * Hardens a whole config.  Fails if the config asks for something that the profile forbids and that
 * cannot safely be left out instead.
 */
int harden_config(struct hardener *h, const struct bundle_facts *facts, struct oci_config *config,
		  struct error *err);

/*
 * Hardens a process, either init or an exec: its capabilities, priorities and limit on open files.
 * Also adds the environment variables for the profile's mirrors.
 */
void harden_process(struct hardener *h, struct oci_process *process);
/* Fills in and caps the cgroup limits, for `create` and for `update`. */
int harden_resources(struct hardener *h, struct oci_resources *resources, struct error *err);

/*
 * Returns whether hardening will add a user namespace.  If so, the caller must first allocate a
 * range of host ids and set bundle_facts.first_id.
 */
bool harden_needs_ids(const struct profile *profile, const struct oci_config *config,
		      uint32_t host_namespaces);

/* Appends a struct change to h->changes.  The strings are not copied. */
void harden_record_change(struct hardener *h, const char *field, const char *asked,
			  const char *applied, const char *rule);
