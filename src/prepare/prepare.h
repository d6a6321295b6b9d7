/* Everything that is decided before anything is changed: look at the host, harden, and plan. */
#pragma once

#include "kernel/namespace.h"
#include "plan/build.h"
#include "policy/harden.h"
#include "prepare/runtime.h"

#define AUTO_PREPARATION __attribute__((cleanup(prepare_close)))

struct preparation {
	/* Given, or filled in by prepare_read(). */
	const char *bundle;
	struct oci_config config; /* hardened in place */
	struct profile profile;
	struct plan_options options;
	bool dry; /* for `explain`: what this host or user cannot provide is a note, not an error */

	const char *claim_owner; /* the container's state, under which name it is lent ids */

	uint32_t first_id;         /* of that range, or 0; the caller must release it */
	const char *own_level;     /* the SELinux level that was picked for it, or NULL */
	const char *asked_network; /* see pod.h; may be NULL */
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

int prepare_plan(const struct runtime *rt, struct preparation *prep, struct error *err);

/* What hardening under this profile needs to know. */
int prepare_host(const struct runtime *rt, const struct profile *profile, struct host_facts *host,
		 struct error *err);

/* The bundle's seccomp filter, if it has one. */
int prepare_filter(const struct runtime *rt, const struct oci_config *config,
		   const struct profile *profile, struct filter *filter, struct error *err);

/* Logs what was taken away.  Only after success: an engine shows the log's last line on failure. */
void prepare_log(const char *id, const struct hardener *hardener, const struct plan *plan);

void prepare_close(struct preparation *prep);
