/*
 * Makes all decisions about a container before creating it: inspects the host, lowers the config to
 * what its profile allows (hardening), and lists the steps of the launch (the plan).
 */
#pragma once

#include "kernel/namespace.h"
#include "plan/build.h"
#include "policy/harden.h"
#include "prepare/runtime.h"

#define AUTO_PREPARATION __attribute__((cleanup(prepare_close)))

struct preparation {
	/* Set by the caller, or by prepare_read(). */
	const char *bundle;
	struct oci_config config; /* hardened in place */
	struct profile profile;
	struct egress profile_rules; /* of a sandbox: profile.egress without what its options add */
	struct plan_options options;
	bool dry; /* for `explain`: what this host or user cannot provide is a note, not an error */

	const char *claim_owner; /* the container's state directory, which owns its id range */

	uint32_t first_id;         /* the start of that range, or 0; the caller must release it */
	const char *own_level;     /* the SELinux level that was picked for it, or NULL */
	const char *asked_network; /* the network that it was asked to join (pod.h), or NULL */
	struct host_facts host;
	struct cgroup_layout cgroups;
	struct namespace_set namespaces;
	struct hardener hardener;
	struct plan plan;
	string_list notes;
};

/* Reads a bundle's config and selects its profile. */
int prepare_read(const struct runtime *rt, const char *bundle, struct preparation *prep,
		 struct error *err);

/*
 * Hardens prep->config and fills in prep->plan.  May claim an id range, even if it then fails: see
 * first_id.
 */
int prepare_plan(const struct runtime *rt, struct preparation *prep, struct error *err);

/* Collects the facts about the host that hardening under this profile needs. */
int prepare_host(const struct runtime *rt, const struct profile *profile, struct host_facts *host,
		 struct error *err);

/*
 * Compiles the bundle's seccomp filter or takes it from the cache.  Does nothing if there is none.
 */
int prepare_filter(const struct runtime *rt, const struct oci_config *config,
		   const struct profile *profile, struct filter *filter, struct error *err);

/*
 * Logs what hardening changed, and the warnings of `plan`, which may be NULL.  Call it only after
 * success: on failure, an engine shows the log's last line.
 */
void prepare_log(const char *id, const struct hardener *hardener, const struct plan *plan);

/* Closes the namespaces that prepare_plan() opened. */
void prepare_close(struct preparation *prep);
