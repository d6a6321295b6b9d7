#include "libocispec/resources.h"

#include <string.h>

static const struct named_value rule_types[] = {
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

/* Validates a huge page size, which becomes part of the name of a cgroup file. */
static const char *check_page_size(const void *value)
{
	const char *size = *(const char *const *)value;
	const char *unit = size + strspn(size, "0123456789");
	bool valid = unit > size && unit[0] && strchr("KMG", unit[0]) && strcmp(unit + 1, "B") == 0;
	return valid ? NULL : "expected a size such as 64KB, 2MB or 1GB";
}

static const char *check_unified(const void *value)
{
	const char *key = ((const struct pair *)value)->key;
	bool valid = key[0] != '.' && strchr(key, '.') && !strchr(key, '/') && !strstr(key, "..");
	return valid ? NULL : "the key must name a file of the cgroup, such as memory.high";
}

/* -1 is "no limit"; anything lower is a mistake. */
#define LIMIT .min = -1, .max = INT64_MAX

/* clang-format off */
static const struct schema rule_schema = SCHEMA(oci_device_rule, NULL,
	FIELD_VALUE(oci_device_rule, allow, "allow", .required = true),
	FIELD_NAMED(oci_device_rule, type, "type", FIELD_ENUM, rule_types),
	FIELD_VALUE(oci_device_rule, major, "major", .min = -1, .max = INT32_MAX),
	FIELD_VALUE(oci_device_rule, minor, "minor", .min = -1, .max = INT32_MAX),
	FIELD_VALUE(oci_device_rule, access, "access", .check = check_access));

static const struct schema memory_schema = SCHEMA(oci_memory, NULL,
	FIELD_VALUE(oci_memory, limit, "limit", LIMIT),
	FIELD_VALUE(oci_memory, reservation, "reservation", LIMIT),
	FIELD_VALUE(oci_memory, swap, "swap", LIMIT),
	FIELD_VALUE(oci_memory, kernel, "kernel", LIMIT),
	FIELD_VALUE(oci_memory, kernel_tcp, "kernelTCP", LIMIT),
	FIELD_VALUE(oci_memory, swappiness, "swappiness"),
	FIELD_VALUE(oci_memory, disable_oom_killer, "disableOOMKiller"),
	FIELD_VALUE(oci_memory, use_hierarchy, "useHierarchy"),
	FIELD_VALUE(oci_memory, check_before_update, "checkBeforeUpdate"));

static const struct schema cpu_schema = SCHEMA(oci_cpu, NULL,
	FIELD_VALUE(oci_cpu, shares, "shares"),
	FIELD_VALUE(oci_cpu, quota, "quota", LIMIT),
	FIELD_VALUE(oci_cpu, burst, "burst"),
	FIELD_VALUE(oci_cpu, period, "period", .max = 1000000),
	FIELD_VALUE(oci_cpu, realtime_runtime, "realtimeRuntime", LIMIT),
	FIELD_VALUE(oci_cpu, realtime_period, "realtimePeriod"),
	FIELD_VALUE(oci_cpu, cpus, "cpus"),
	FIELD_VALUE(oci_cpu, mems, "mems"),
	FIELD_VALUE(oci_cpu, idle, "idle", .max = 1));

static const struct schema pids_schema = SCHEMA(oci_pids, NULL,
	FIELD_VALUE(oci_pids, limit, "limit", LIMIT));

static const struct schema weight_device_schema = SCHEMA(oci_weight_device, NULL,
	FIELD_VALUE(oci_weight_device, major, "major", .required = true),
	FIELD_VALUE(oci_weight_device, minor, "minor", .required = true),
	FIELD_VALUE(oci_weight_device, weight, "weight", .max = 1000),
	FIELD_VALUE(oci_weight_device, leaf_weight, "leafWeight", .max = 1000));

static const struct schema throttle_schema = SCHEMA(oci_throttle, NULL,
	FIELD_VALUE(oci_throttle, major, "major", .required = true),
	FIELD_VALUE(oci_throttle, minor, "minor", .required = true),
	FIELD_VALUE(oci_throttle, rate, "rate", .required = true));

static const struct schema block_io_schema = SCHEMA(oci_block_io, NULL,
	FIELD_VALUE(oci_block_io, weight, "weight", .max = 1000),
	FIELD_VALUE(oci_block_io, leaf_weight, "leafWeight", .max = 1000),
	FIELD_NESTED(oci_block_io, weight_devices, "weightDevice", FIELD_LIST, weight_device_schema),
	FIELD_NESTED(oci_block_io, read_bps, "throttleReadBpsDevice", FIELD_LIST, throttle_schema),
	FIELD_NESTED(oci_block_io, write_bps, "throttleWriteBpsDevice", FIELD_LIST, throttle_schema),
	FIELD_NESTED(oci_block_io, read_iops, "throttleReadIOPSDevice", FIELD_LIST, throttle_schema),
	FIELD_NESTED(oci_block_io, write_iops, "throttleWriteIOPSDevice", FIELD_LIST, throttle_schema));

static const struct schema hugepage_schema = SCHEMA(oci_hugepage_limit, NULL,
	FIELD_VALUE(oci_hugepage_limit, page_size, "pageSize", .required = true,
		  .check = check_page_size),
	FIELD_VALUE(oci_hugepage_limit, limit, "limit", .required = true));

static const struct schema priority_schema = SCHEMA(oci_interface_priority, NULL,
	FIELD_VALUE(oci_interface_priority, name, "name", .required = true),
	FIELD_VALUE(oci_interface_priority, priority, "priority", .required = true));

static const struct schema network_schema = SCHEMA(oci_network, NULL,
	FIELD_VALUE(oci_network, class_id, "classID"),
	FIELD_NESTED(oci_network, priorities, "priorities", FIELD_LIST, priority_schema));

static const struct schema rdma_schema = SCHEMA(oci_rdma, NULL,
	FIELD_VALUE(oci_rdma, hca_handles, "hcaHandles"),
	FIELD_VALUE(oci_rdma, hca_objects, "hcaObjects"));

const struct schema oci_resources_schema = SCHEMA(oci_resources, NULL,
	FIELD_NESTED(oci_resources, devices, "devices", FIELD_LIST, rule_schema),
	FIELD_NESTED(oci_resources, memory, "memory", FIELD_INLINE, memory_schema),
	FIELD_NESTED(oci_resources, cpu, "cpu", FIELD_INLINE, cpu_schema),
	FIELD_NESTED(oci_resources, pids, "pids", FIELD_INLINE, pids_schema),
	FIELD_NESTED(oci_resources, block_io, "blockIO", FIELD_INLINE, block_io_schema),
	FIELD_NESTED(oci_resources, hugepage_limits, "hugepageLimits", FIELD_LIST, hugepage_schema),
	FIELD_NESTED(oci_resources, network, "network", FIELD_INLINE, network_schema),
	FIELD_NESTED(oci_resources, rdma, "rdma", FIELD_MAP, rdma_schema),
	FIELD_PAIRS(oci_resources, unified, "unified", .check = check_unified));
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
	merged->devices = saved->devices; /* as in runc, an update cannot change device rules */
}
