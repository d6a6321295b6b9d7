#include "libocispec/resources.h"

#include <string.h>

static const struct oci_name rule_types[] = {
	{ "a", OCI_DEVICE_ALL },
	{ "c", OCI_DEVICE_CHAR },
	{ "b", OCI_DEVICE_BLOCK },
	{ 0 },
};

static const char *check_access(const void *value)
{
	const char *access = *(const char *const *)value;
	return access[strspn(access, "rwm")] ? "expected only the letters r, w and m" : NULL;
}

/* The size becomes part of a file name. */
static const char *check_page_size(const void *value)
{
	const char *size = *(const char *const *)value;
	const char *unit = size + strspn(size, "0123456789");
	bool valid = unit > size && unit[0] && strchr("KMG", unit[0]) && strcmp(unit + 1, "B") == 0;
	return valid ? NULL : "expected a size such as 64KB, 2MB or 1GB";
}

static const char *check_unified(const void *value)
{
	const char *key = ((const struct oci_pair *)value)->key;
	bool valid = key[0] != '.' && strchr(key, '.') && !strchr(key, '/') && !strstr(key, "..");
	return valid ? NULL : "the key must name a file of the cgroup, such as memory.high";
}

/* -1 is "no limit"; anything lower is a mistake. */
#define LIMIT .min = -1, .max = INT64_MAX

/* clang-format off */
static const struct oci_type rule_type = OCI_TYPE(oci_device_rule, NULL,
	OCI_VALUE(oci_device_rule, allow, "allow", .required = true),
	OCI_NAMED(oci_device_rule, type, "type", OCI_ENUM, rule_types),
	OCI_VALUE(oci_device_rule, major, "major", .min = -1, .max = INT32_MAX),
	OCI_VALUE(oci_device_rule, minor, "minor", .min = -1, .max = INT32_MAX),
	OCI_VALUE(oci_device_rule, access, "access", .check = check_access));

static const struct oci_type memory_type = OCI_TYPE(oci_memory, NULL,
	OCI_VALUE(oci_memory, limit, "limit", LIMIT),
	OCI_VALUE(oci_memory, reservation, "reservation", LIMIT),
	OCI_VALUE(oci_memory, swap, "swap", LIMIT),
	OCI_VALUE(oci_memory, kernel, "kernel", LIMIT),
	OCI_VALUE(oci_memory, kernel_tcp, "kernelTCP", LIMIT),
	OCI_VALUE(oci_memory, swappiness, "swappiness"),
	OCI_VALUE(oci_memory, disable_oom_killer, "disableOOMKiller"),
	OCI_VALUE(oci_memory, use_hierarchy, "useHierarchy"),
	OCI_VALUE(oci_memory, check_before_update, "checkBeforeUpdate"));

static const struct oci_type cpu_type = OCI_TYPE(oci_cpu, NULL,
	OCI_VALUE(oci_cpu, shares, "shares"),
	OCI_VALUE(oci_cpu, quota, "quota", LIMIT),
	OCI_VALUE(oci_cpu, burst, "burst"),
	OCI_VALUE(oci_cpu, period, "period", .max = 1000000),
	OCI_VALUE(oci_cpu, realtime_runtime, "realtimeRuntime", LIMIT),
	OCI_VALUE(oci_cpu, realtime_period, "realtimePeriod"),
	OCI_VALUE(oci_cpu, cpus, "cpus"),
	OCI_VALUE(oci_cpu, mems, "mems"),
	OCI_VALUE(oci_cpu, idle, "idle", .max = 1));

static const struct oci_type pids_type = OCI_TYPE(oci_pids, NULL,
	OCI_VALUE(oci_pids, limit, "limit", LIMIT));

static const struct oci_type weight_device_type = OCI_TYPE(oci_weight_device, NULL,
	OCI_VALUE(oci_weight_device, major, "major", .required = true),
	OCI_VALUE(oci_weight_device, minor, "minor", .required = true),
	OCI_VALUE(oci_weight_device, weight, "weight", .max = 1000),
	OCI_VALUE(oci_weight_device, leaf_weight, "leafWeight", .max = 1000));

static const struct oci_type throttle_type = OCI_TYPE(oci_throttle, NULL,
	OCI_VALUE(oci_throttle, major, "major", .required = true),
	OCI_VALUE(oci_throttle, minor, "minor", .required = true),
	OCI_VALUE(oci_throttle, rate, "rate", .required = true));

static const struct oci_type block_io_type = OCI_TYPE(oci_block_io, NULL,
	OCI_VALUE(oci_block_io, weight, "weight", .max = 1000),
	OCI_VALUE(oci_block_io, leaf_weight, "leafWeight", .max = 1000),
	OCI_NESTED(oci_block_io, weight_devices, "weightDevice", OCI_LIST, weight_device_type),
	OCI_NESTED(oci_block_io, read_bps, "throttleReadBpsDevice", OCI_LIST, throttle_type),
	OCI_NESTED(oci_block_io, write_bps, "throttleWriteBpsDevice", OCI_LIST, throttle_type),
	OCI_NESTED(oci_block_io, read_iops, "throttleReadIOPSDevice", OCI_LIST, throttle_type),
	OCI_NESTED(oci_block_io, write_iops, "throttleWriteIOPSDevice", OCI_LIST, throttle_type));

static const struct oci_type hugepage_type = OCI_TYPE(oci_hugepage_limit, NULL,
	OCI_VALUE(oci_hugepage_limit, page_size, "pageSize", .required = true,
		  .check = check_page_size),
	OCI_VALUE(oci_hugepage_limit, limit, "limit", .required = true));

static const struct oci_type priority_type = OCI_TYPE(oci_interface_priority, NULL,
	OCI_VALUE(oci_interface_priority, name, "name", .required = true),
	OCI_VALUE(oci_interface_priority, priority, "priority", .required = true));

static const struct oci_type network_type = OCI_TYPE(oci_network, NULL,
	OCI_VALUE(oci_network, class_id, "classID"),
	OCI_NESTED(oci_network, priorities, "priorities", OCI_LIST, priority_type));

static const struct oci_type rdma_type = OCI_TYPE(oci_rdma, NULL,
	OCI_VALUE(oci_rdma, hca_handles, "hcaHandles"),
	OCI_VALUE(oci_rdma, hca_objects, "hcaObjects"));

const struct oci_type oci_resources_type = OCI_TYPE(oci_resources, NULL,
	OCI_NESTED(oci_resources, devices, "devices", OCI_LIST, rule_type),
	OCI_NESTED(oci_resources, memory, "memory", OCI_INLINE, memory_type),
	OCI_NESTED(oci_resources, cpu, "cpu", OCI_INLINE, cpu_type),
	OCI_NESTED(oci_resources, pids, "pids", OCI_INLINE, pids_type),
	OCI_NESTED(oci_resources, block_io, "blockIO", OCI_INLINE, block_io_type),
	OCI_NESTED(oci_resources, hugepage_limits, "hugepageLimits", OCI_LIST, hugepage_type),
	OCI_NESTED(oci_resources, network, "network", OCI_INLINE, network_type),
	OCI_NESTED(oci_resources, rdma, "rdma", OCI_MAP, rdma_type),
	OCI_PAIRS(oci_resources, unified, "unified", .check = check_unified));
/* clang-format on */

/* Engines send 0 for "unchanged". */
#define KEEP_IF_ZERO(field) (merged->field = merged->field.value ? merged->field : saved->field)
#define KEEP_IF_ABSENT(field) (merged->field = merged->field.set ? merged->field : saved->field)
#define KEEP_IF_EMPTY(field) (merged->field = merged->field.count ? merged->field : saved->field)

void oci_resources_merge(struct oci_resources *merged, const struct oci_resources *saved)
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
