/* Changes a container's limits, within the profile that it was created with. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "cgroup/stats.h"
#include "container/container.h"
#include "isolation/isolation.h"

static int check_usage(const struct container *c, const struct oci_memory *memory,
		       struct error *err)
{
	if (!memory->check_before_update.value || memory->limit.value <= 0)
		return 0;

	uint64_t usage = cgroup_stat(&c->record.cgroup, CGROUP_MEMORY_USAGE);
	if (usage <= (uint64_t)memory->limit.value)
		return 0;
	return error_set(err, EBUSY,
			 "the memory limit %" PRId64 " is below the %" PRIu64 " bytes in use, and "
			 "checkBeforeUpdate is set",
			 memory->limit.value, usage);
}

/*
 * Applies the cgroup's settings, and the memory limit of a backend that has its own.  If either is
 * refused, the backend keeps its old limit.
 */
static int apply(struct container *c, const cgroup_settings *settings, int64_t memory,
		 struct error *err)
{
	const struct record *record = &c->record;
	int64_t old_memory = record->config.os.resources.memory.limit.value;

	if (memory == old_memory || !isolation_owns_memory(&record->profile))
		return cgroup_update(&record->cgroup, settings, err);

	AUTO_FD int root_fd = container_open_root(c, err);
	TRY(root_fd);
	TRY(isolation_limit_memory(&record->profile, root_fd, (uint64_t)memory, err));
	int result = cgroup_update(&record->cgroup, settings, err);
	if (result < 0)
		isolation_limit_memory(&record->profile, root_fd, (uint64_t)old_memory,
				       &(struct error){ 0 });
	return result;
}

int container_update(struct container *c, const struct oci_resources *asked, struct error *err)
{
	struct arena *arena = c->rt->arena;
	struct record *record = &c->record;
	struct oci_resources merged = *asked;
	struct host_facts host;
	struct hardener hardener = { arena, &record->profile, &host };
	struct cgroup_layout layout;
	cgroup_settings settings = { 0 };

	TRY(container_require_alive(c, err));
	TRY(prepare_host(c->rt, &record->profile, &host, err));
	oci_resources_merge(&merged, &record->config.os.resources);
	TRY(harden_resources(&hardener, &merged, err));
	TRY(cgroup_layout_probe(arena, &layout, err));
	struct oci_resources with_overhead = merged;
	TRY(isolation_plan_update(&record->profile, &record->config.os.resources, &with_overhead,
				  err));
	TRY(plan_resources(arena, &with_overhead, &layout, true /* updating */, &settings, err));
	if (record->profile.hardened)
		plan_socket_memory(arena, &with_overhead.memory, &layout, &settings);
	if (!settings.count)
		return 0;
	TRY(cgroup_require(&record->cgroup, err));
	TRY(check_usage(c, &merged.memory, err));

	if (cgroup_extend(&record->cgroup, &settings)) {
		c->init.cgroup = record->cgroup;
		TRY(record_save(arena, c->dir_fd, record, err));
		TRY(record_save_init(arena, c->dir_fd, &c->init, err));
	}
	TRY(apply(c, &settings, merged.memory.limit.value, err));

	record->config.os.resources = merged;
	TRY(record_save(arena, c->dir_fd, record, err));
	prepare_log(c->id, &hardener, NULL);
	return 0;
}
