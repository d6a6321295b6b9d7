/* New limits for a container, under the ceiling of the profile that it was made with. */
#include <inttypes.h>

#include "cgroup/stats.h"
#include "container/container.h"

/* Engines send 0 for "unchanged". */
#define KEEP_IF_ZERO(field) (merged->field = merged->field.value ? merged->field : saved->field)
#define KEEP_IF_ABSENT(field) (merged->field = merged->field.set ? merged->field : saved->field)
#define KEEP_IF_EMPTY(field) (merged->field = merged->field.count ? merged->field : saved->field)

/* The limits that the ceiling looks at together.  For the others, what is absent is not written. */
static void merge(struct oci_resources *merged, const struct oci_resources *saved)
{
	const struct oci_memory *before = &saved->memory;
	struct oci_memory *memory = &merged->memory;

	/* `swap` counts memory too, so it moves with the limit. */
	if (memory->limit.value && !memory->swap.value && before->swap.value > 0) {
		memory->swap.set = true;
		if (memory->limit.value < 0 ||
		    __builtin_add_overflow(memory->limit.value,
					   before->swap.value - before->limit.value,
					   &memory->swap.value))
			memory->swap.value = -1;
	}
	KEEP_IF_ZERO(memory.limit);
	KEEP_IF_ZERO(memory.swap);
	KEEP_IF_ABSENT(memory.check_before_update);
	KEEP_IF_ZERO(cpu.quota);
	KEEP_IF_ZERO(cpu.period);
	KEEP_IF_ABSENT(cpu.burst);
	KEEP_IF_ZERO(pids.limit);
	KEEP_IF_EMPTY(block_io.read_bps);
	KEEP_IF_EMPTY(block_io.write_bps);
	KEEP_IF_EMPTY(block_io.read_iops);
	KEEP_IF_EMPTY(block_io.write_iops);
	merged->devices = saved->devices; /* the filter stays as it is, as with runc */
}

static int check_usage(const struct container *c, const struct oci_memory *memory,
		       struct error *err)
{
	if (!memory->check_before_update.value || memory->limit.value <= 0)
		return 0;

	uint64_t usage = cgroup_figure(&c->record.cgroup, CGROUP_MEMORY_USAGE);
	if (usage <= (uint64_t)memory->limit.value)
		return 0;
	return error_set(err, EBUSY,
			 "the memory limit %" PRId64 " is below the %" PRIu64 " bytes in use, and "
			 "checkBeforeUpdate is set",
			 memory->limit.value, usage);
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
	merge(&merged, &record->config.os.resources);
	TRY(harden_resources(&hardener, &merged, err));
	TRY(cgroup_layout_probe(arena, &layout, err));
	TRY(plan_resources(arena, &merged, &layout, true, &settings, err));
	if (!settings.count)
		return 0;
	TRY(cgroup_require(&record->cgroup, err));
	TRY(check_usage(c, &merged.memory, err));

	if (cgroup_extend(&record->cgroup, &settings)) {
		c->init.cgroup = record->cgroup;
		TRY(record_save(arena, c->dir_fd, record, err));
		TRY(record_save_init(arena, c->dir_fd, &c->init, err));
	}
	TRY(cgroup_update(&record->cgroup, &settings, err));

	record->config.os.resources = merged;
	TRY(record_save(arena, c->dir_fd, record, err));
	prepare_log(c->id, &hardener, NULL);
	return 0;
}
