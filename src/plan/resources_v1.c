/* Translates linux.resources for the controllers that the host has mounted as cgroup v1. */
#include <inttypes.h>

#include "plan/internal.h"

enum { DEFAULT_PERIOD_US = 100000, MAX_PERIOD_US = 1000000 }; /* the kernel's, for a CPU quota */

static struct cgroup_setting *set_number(const struct translation *t, const char *field,
					 const char *file, int64_t value)
{
	return settings_add(t, field, file, "%" PRId64, value);
}

static void set_if_given(const struct translation *t, const char *field, const char *file,
			 int64_t value)
{
	if (value)
		set_number(t, field, file, value);
}

int resources_v1_memory(const struct translation *t, struct error *err)
{
	const struct oci_memory *memory = &t->resources->memory;
	int64_t limit = memory->limit.value;
	int64_t swap = memory->swap.value;

	(void)err;
	if (!swap && limit == -1)
		swap = -1; /* no limit on memory needs no limit on memory plus swap */
	/*
	 * memsw (memory plus swap) may never be below the memory limit, so when limits rise it must
	 * be written first.  That write may fail when they fall, so it is repeated afterwards.
	 */
	if (swap && t->updating)
		set_number(t, "memory.swap", "memory.memsw.limit_in_bytes", swap)->need =
			CGROUP_TENTATIVE;
	set_if_given(t, "memory.limit", "memory.limit_in_bytes", limit);
	if (swap)
		set_number(t, "memory.swap", "memory.memsw.limit_in_bytes", swap)->need =
			swap < 0 ? CGROUP_IF_PRESENT : CGROUP_IF_SWAP;

	set_if_given(t, "memory.reservation", "memory.soft_limit_in_bytes",
		     memory->reservation.value);
	set_if_given(t, "memory.kernelTCP", "memory.kmem.tcp.limit_in_bytes",
		     memory->kernel_tcp.value);
	set_if_given(t, "memory.disableOOMKiller", "memory.oom_control",
		     memory->disable_oom_killer.value);
	/* UINT64_MAX is -1, which means "leave it unchanged". */
	if (memory->swappiness.set && memory->swappiness.value != UINT64_MAX)
		set_number(t, "memory.swappiness", "memory.swappiness",
			   (int64_t)memory->swappiness.value);
	return 0;
}

void plan_socket_memory(struct arena *arena, const struct oci_memory *memory,
			const struct cgroup_layout *layout, cgroup_settings *settings)
{
	struct translation t = { arena, .settings = settings, .v1 = true };
	int64_t limit = memory->limit.value, asked = memory->kernel_tcp.value;

	if (!limit || !cgroup_layout_on_v1(layout, "memory") || (asked > 0 && asked <= limit))
		return;
	/* Only a write to this file, of any value, makes the kernel count the buffers at all. */
	set_number(&t, "memory.limit", "memory.kmem.tcp.limit_in_bytes",
		   limit > 0 ? limit / 2 : -1);
}

/*
 * Sets the CPU quota and period, which takes two writes.  An update first sets the longest period,
 * so that the container never gets more than the old or the new share, even if a write fails.
 */
static void set_bandwidth(const struct translation *t, const struct oci_cpu *cpu)
{
	int64_t period = (int64_t)cpu->period.value;

	if (t->updating && cpu->quota.value > 0) {
		set_number(t, "cpu.period", "cpu.cfs_period_us", MAX_PERIOD_US)->need =
			CGROUP_TENTATIVE;
		set_number(t, "cpu.quota", "cpu.cfs_quota_us", cpu->quota.value);
		set_number(t, "cpu.period", "cpu.cfs_period_us", period ?: DEFAULT_PERIOD_US);
		return;
	}
	set_if_given(t, "cpu.period", "cpu.cfs_period_us", period);
	set_if_given(t, "cpu.quota", "cpu.cfs_quota_us", cpu->quota.value);
}

int resources_v1_cpu(const struct translation *t, struct error *err)
{
	const struct oci_cpu *cpu = &t->resources->cpu;

	(void)err;
	if (cpu->idle.set)
		set_number(t, "cpu.idle", "cpu.idle", cpu->idle.value);
	if (!cpu->idle.value)
		set_if_given(t, "cpu.shares", "cpu.shares", (int64_t)cpu->shares.value);
	/* The kernel refuses a quota below the burst, so clear the old burst first. */
	if (cpu->burst.set && t->updating)
		set_number(t, "cpu.burst", "cpu.cfs_burst_us", 0);
	set_bandwidth(t, cpu);
	set_if_given(t, "cpu.burst", "cpu.cfs_burst_us", (int64_t)cpu->burst.value);
	set_if_given(t, "cpu.realtimePeriod", "cpu.rt_period_us",
		     (int64_t)cpu->realtime_period.value);
	set_if_given(t, "cpu.realtimeRuntime", "cpu.rt_runtime_us", cpu->realtime_runtime.value);
	return 0;
}

int resources_v1_io(const struct translation *t, struct error *err)
{
	const struct oci_block_io *io = &t->resources->block_io;
	const struct {
		const oci_throttles *list;
		const char *file;
	} throttles[] = { { &io->read_bps, "blkio.throttle.read_bps_device" },
			  { &io->write_bps, "blkio.throttle.write_bps_device" },
			  { &io->read_iops, "blkio.throttle.read_iops_device" },
			  { &io->write_iops, "blkio.throttle.write_iops_device" } };
	bool leaf = io->leaf_weight;

	set_if_given(t, "blockIO.weight", "blkio.bfq.weight", io->weight);
	LIST_EACH(device, io->weight_devices) {
		leaf = leaf || device->leaf_weight;
		if (device->weight)
			settings_add(t, "blockIO.weightDevice", "blkio.bfq.weight_device",
				     "%u:%u %u", device->major, device->minor, device->weight);
	}
	if (leaf)
		return error_set(err, ENOTSUP,
				 "linux.resources.blockIO: leafWeight went with the CFQ scheduler; "
				 "remove it");

	ARRAY_EACH(kind, throttles)
		LIST_EACH(device, *kind->list)
			settings_add(t, "blockIO", kind->file, "%u:%u %" PRIu64, device->major,
				     device->minor, device->rate);
	return 0;
}
