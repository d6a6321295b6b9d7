/*
 * Adds the namespaces that keep tenants (the owners of different containers on one host) apart, for
 * profiles that ask for them.
 */
#include <linux/sched.h>

#include "policy/internal.h"

enum { RANGE_SIZE = 65536 }; /* the number of ids that each container gets */

static void shift_host_ids(oci_id_mappings *mappings, uint32_t first_id)
{
	LIST_EACH(range, *mappings)
		if (range->host_id < RANGE_SIZE)
			range->host_id += first_id;
}

static void add_user_namespace(struct hardener *h, uint32_t first_id, struct oci_config *config)
{
	struct oci_linux *os = &config->os;
	struct oci_namespace *ns =
		oci_find_namespace(config, CLONE_NEWUSER) ?: LIST_PUSH(h->arena, &os->namespaces);
	struct oci_id_mapping range = { 0, first_id, RANGE_SIZE };

	*ns = (struct oci_namespace){ .type = CLONE_NEWUSER };
	os->uid_mappings = os->gid_mappings = (oci_id_mappings){ 0 };
	*LIST_PUSH(h->arena, &os->uid_mappings) = range;
	*LIST_PUSH(h->arena, &os->gid_mappings) = range;
	harden_record_change(h, "linux.namespaces[user]", "the host's",
			     "a new one, with ids of its own", "the profile's tenant_controls");

	/* A mount's id maps were written for a container with the host's ids, so shift them too. */
	LIST_EACH(mount, config->mounts) {
		shift_host_ids(&mount->uid_mappings, first_id);
		shift_host_ids(&mount->gid_mappings, first_id);
	}
}

static void add_time_namespace(struct hardener *h, struct oci_config *config)
{
	struct oci_linux *os = &config->os;
	struct oci_namespace *ns =
		oci_find_namespace(config, CLONE_NEWTIME) ?: LIST_PUSH(h->arena, &os->namespaces);

	*ns = (struct oci_namespace){ .type = CLONE_NEWTIME };
	os->time_offsets.count = 0;
	*LIST_PUSH(h->arena, &os->time_offsets) =
		(struct oci_time_offset){ "monotonic", -h->host->monotonic_s };
	*LIST_PUSH(h->arena, &os->time_offsets) =
		(struct oci_time_offset){ "boottime", -h->host->boottime_s };
	harden_record_change(h, "linux.namespaces[time]", "the host's",
			     "a new one, whose uptime starts at 0",
			     "the profile's tenant_controls");
}

/*
 * Returns whether the container would see the host's uptime, as it does in a new time namespace
 * that has no offsets.
 */
static bool shows_uptime(const struct bundle_facts *facts, const struct oci_config *config)
{
	const struct oci_namespace *ns = oci_find_namespace(config, CLONE_NEWTIME);

	return !ns ||
	       (ns->path ? facts->host_namespaces & CLONE_NEWTIME : !config->os.time_offsets.count);
}

bool harden_needs_ids(const struct profile *profile, const struct oci_config *config,
		      uint32_t host_namespaces)
{
	return profile->tenant_controls & TENANT_USERS &&
	       (!oci_find_namespace(config, CLONE_NEWUSER) || host_namespaces & CLONE_NEWUSER);
}

void harden_tenants(struct hardener *h, const struct bundle_facts *facts, struct oci_config *config)
{
	if (harden_needs_ids(h->profile, config, facts->host_namespaces))
		add_user_namespace(h, facts->first_id, config);
	if (h->profile->tenant_controls & TENANT_CLOCKS && shows_uptime(facts, config))
		add_time_namespace(h, config);
}
