/*
 * Translates linux.resources to writes to cgroup files.  What only cgroup v1 needs is in
 * resources_v1.c.  For most limits, engines send 0 for "unset" and a negative value for "no limit".
 * Where 0 is a real value, the code tests the field's `set` instead.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "plan/internal.h"

/* Writing these files would move, kill or freeze processes, or restructure the cgroup. */
static const char action_files[] = "cgroup.procs cgroup.threads cgroup.kill cgroup.freeze "
				   "cgroup.type cgroup.subtree_control";

static const char *number_or_max(const struct translation *t, int64_t value)
{
	return value < 0 ? "max" : arena_printf(t->arena, "%" PRId64, value);
}

static int fail_v1_only(const char *field, struct error *err)
{
	return error_set(err, ENOTSUP,
			 "linux.resources.%s has no counterpart in cgroup v2; remove it", field);
}

static int check_memory(const struct oci_memory *memory, struct error *err)
{
	if (memory->swap.value > 0 && memory->limit.value <= 0)
		return error_set(
			err, EINVAL,
			"linux.resources.memory.swap is memory and swap together, so it needs "
			"a memory limit");
	if (memory->swap.value > 0 && memory->swap.value < memory->limit.value)
		return error_set(err, EINVAL,
				 "linux.resources.memory.swap is memory and swap together, so it "
				 "cannot be below the memory limit");
	if (memory->kernel.value > 0)
		return error_set(
			err, ENOTSUP,
			"linux.resources.memory.kernel: Linux counts kernel memory towards "
			"\"limit\" and has no separate one; remove it");
	if (memory->use_hierarchy.set && !memory->use_hierarchy.value)
		return error_set(err, ENOTSUP,
				 "linux.resources.memory.useHierarchy: Linux always counts "
				 "hierarchically; remove it");
	return 0;
}

static int check_cpu(const struct oci_cpu *cpu, struct error *err)
{
	if ((cpu->quota.value > 0 && cpu->quota.value < 1000) ||
	    (cpu->period.value && cpu->period.value < 1000))
		return error_set(err, EINVAL,
				 "linux.resources.cpu: quota and period are microseconds, and at "
				 "least 1000");
	return 0;
}

static int v2_memory(const struct translation *t, struct error *err)
{
	const struct oci_memory *memory = &t->resources->memory;
	int64_t limit = memory->limit.value, swap = memory->swap.value;

	if (memory->kernel_tcp.value > 0)
		return fail_v1_only("memory.kernelTCP", err);
	if (memory->swappiness.set && memory->swappiness.value != UINT64_MAX) /* an unsigned -1 */
		return fail_v1_only("memory.swappiness", err);
	if (memory->disable_oom_killer.value)
		return fail_v1_only("memory.disableOOMKiller", err);

	if (limit)
		settings_add(t, "memory.limit", "memory.max", "%s", number_or_max(t, limit));
	if (swap)
		settings_add(t, "memory.swap", "memory.swap.max", "%s",
			     number_or_max(t, swap < 0 ? swap : swap - limit))
			->need = swap < 0 ? CGROUP_IF_PRESENT : CGROUP_IF_SWAP;
	if (memory->reservation.value)
		settings_add(t, "memory.reservation", "memory.low", "%s",
			     number_or_max(t, memory->reservation.value));
	return 0;
}

/*
 * Maps the minimum, default and maximum shares (2, 1024, 262144) to the minimum, default and
 * maximum weights (1, 100, 10000).  With x = log2(shares) and y = log10(weight), those points are
 * (1, 0), (10, 2) and (18, 4), and y = (x - 1)(x + 126) / 612 is the parabola through them.
 * Subtracting 1e-6 keeps a rounding error from raising an exact weight by one.
 */
uint64_t plan_cpu_weight(uint64_t shares)
{
	double x = log2(fmin(fmax((double)shares, 2), 262144));
	return (uint64_t)ceil(pow(10, (x - 1) * (x + 126) / 612) - 1e-6);
}

static int v2_cpu(const struct translation *t, struct error *err)
{
	const struct oci_cpu *cpu = &t->resources->cpu;

	if (cpu->realtime_runtime.value)
		return fail_v1_only("cpu.realtimeRuntime", err);
	if (cpu->realtime_period.value)
		return fail_v1_only("cpu.realtimePeriod", err);

	/* The kernel refuses cpu.weight while cpu.idle is 1, so cpu.idle is written first. */
	if (cpu->idle.set)
		settings_add(t, "cpu.idle", "cpu.idle", "%" PRId64, cpu->idle.value);
	if (cpu->shares.value && !cpu->idle.value)
		settings_add(t, "cpu.shares", "cpu.weight", "%" PRIu64,
			     plan_cpu_weight(cpu->shares.value));
	/* The kernel refuses a quota below the current burst, so clear the burst meanwhile. */
	if (cpu->burst.set && t->updating)
		settings_add(t, "cpu.burst", "cpu.max.burst", "0");
	if (cpu->quota.value || cpu->period.value)
		settings_add(t, "cpu.quota", "cpu.max", "%s %" PRIu64,
			     number_or_max(t, cpu->quota.value ?: -1), cpu->period.value ?: 100000);
	if (cpu->burst.value)
		settings_add(t, "cpu.burst", "cpu.max.burst", "%" PRIu64, cpu->burst.value);
	return 0;
}

/*
 * Sets io.bfq.weight, which takes the OCI range of 10 to 1000.  If the kernel lacks that file, sets
 * io.weight instead, scaled to its range of 1 to 10000.
 */
static void v2_weight(const struct translation *t, const char *device, uint32_t weight)
{
	settings_add(t, "blockIO.weight", "io.bfq.weight", "%s %u", device, weight);
	settings_add(t, "blockIO.weight", "io.weight", "%s %u", device,
		     weight < 10 ? 1 : 1 + (weight - 10) * 9999 / 990);
	settings_make_fallback(t);
}

static int v2_io(const struct translation *t, struct error *err)
{
	const struct oci_block_io *io = &t->resources->block_io;
	const struct {
		const oci_throttles *list;
		const char *key;
	} throttles[] = { { &io->read_bps, "rbps" },
			  { &io->write_bps, "wbps" },
			  { &io->read_iops, "riops" },
			  { &io->write_iops, "wiops" } };

	if (io->leaf_weight)
		return fail_v1_only("blockIO.leafWeight", err);
	if (io->weight)
		v2_weight(t, "default", io->weight);
	LIST_EACH(device, io->weight_devices) {
		if (device->leaf_weight)
			return fail_v1_only("blockIO.weightDevice.leafWeight", err);
		if (device->weight)
			v2_weight(t, arena_printf(t->arena, "%u:%u", device->major, device->minor),
				  device->weight);
	}
	ARRAY_EACH(kind, throttles)
		LIST_EACH(device, *kind->list)
			settings_add(t, "blockIO", "io.max", "%u:%u %s=%s", device->major,
				     device->minor, kind->key,
				     device->rate ?
					     arena_printf(t->arena, "%" PRIu64, device->rate) :
					     "max");
	return 0;
}

/* The cpuset and pids controllers have the same files in both cgroup versions. */

static int common_cpuset(const struct translation *t, struct error *err)
{
	(void)err;
	if (t->resources->cpu.cpus)
		settings_add(t, "cpu.cpus", "cpuset.cpus", "%s", t->resources->cpu.cpus);
	if (t->resources->cpu.mems)
		settings_add(t, "cpu.mems", "cpuset.mems", "%s", t->resources->cpu.mems);
	return 0;
}

static int common_pids(const struct translation *t, struct error *err)
{
	int64_t limit = t->resources->pids.limit.value;

	(void)err;
	/*
	 * Set late: the process that forks init is in the cgroup too, and would use up a limit of
	 * 1.
	 */
	if (limit)
		settings_add(t, "pids.limit", "pids.max", "%s", number_or_max(t, limit))->need =
			CGROUP_AFTER_LAUNCH;
	return 0;
}

static const char *rdma_count(const struct translation *t, struct opt_u32 count)
{
	return number_or_max(t, count.set ? (int64_t)count.value : -1);
}

/* Translates the remaining fields.  The runtime applies them only on v2, even on a hybrid host. */
static int v2_others(const struct translation *t, struct error *err)
{
	const struct oci_resources *resources = t->resources;

	if (resources->network.class_id || resources->network.priorities.count)
		return fail_v1_only("network", err);

	LIST_EACH(huge, resources->hugepage_limits) {
		settings_add(t, "hugepageLimits",
			     arena_printf(t->arena, "hugetlb.%s.max", huge->page_size), "%" PRIu64,
			     huge->limit);
		settings_add(t, "hugepageLimits",
			     arena_printf(t->arena, "hugetlb.%s.rsvd.max", huge->page_size),
			     "%" PRIu64, huge->limit);
	}
	LIST_EACH(rdma, resources->rdma)
		settings_add(t, "rdma", "rdma.max", "%s hca_handle=%s hca_object=%s", rdma->key,
			     rdma_count(t, rdma->hca_handles), rdma_count(t, rdma->hca_objects));

	LIST_EACH(pair, resources->unified) {
		const char *field = arena_printf(t->arena, "unified.%s", pair->key);
		if (text_has_word(action_files, pair->key))
			return error_set(err, EINVAL, "linux.resources.%s is not a limit", field);

		/* Files such as io.max take one line in each write. */
		char *rest = arena_printf(t->arena, "%s", pair->value);
		for (const char *line; (line = strtok_r(rest, "\n", &rest));)
			settings_add(t, field, pair->key, "%s", line)->need =
				text_equal(pair->key, "pids.max") ? CGROUP_AFTER_LAUNCH :
								    CGROUP_REQUIRED;
	}
	return 0;
}

int plan_resources(struct arena *arena, const struct oci_resources *resources,
		   const struct cgroup_layout *layout, bool updating, cgroup_settings *settings,
		   struct error *err)
{
	static const struct {
		const char *v1_name;
		int (*v2)(const struct translation *t, struct error *err);
		int (*v1)(const struct translation *t, struct error *err);
	} controllers[] = {
		{ "memory", v2_memory, resources_v1_memory },
		{ "cpu", v2_cpu, resources_v1_cpu },
		{ "blkio", v2_io, resources_v1_io },
		{ "cpuset", common_cpuset, common_cpuset },
		{ "pids", common_pids, common_pids },
	};
	struct translation t = { arena, resources, settings, updating, false };

	TRY(check_memory(&resources->memory, err));
	TRY(check_cpu(&resources->cpu, err));
	ARRAY_EACH(controller, controllers) {
		t.v1 = cgroup_layout_on_v1(layout, controller->v1_name);
		TRY(t.v1 ? controller->v1(&t, err) : controller->v2(&t, err));
	}
	t.v1 = false;
	return v2_others(&t, err);
}
