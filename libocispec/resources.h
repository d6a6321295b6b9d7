/*
 * The structs and field tables of `linux.resources` in config.json, and of the `update --resources`
 * file.
 */
#pragma once

#include "json/schema.h"

/* Values of a device's `type`.  A cgroup rule without a type applies to all devices. */
enum oci_device_type { OCI_DEVICE_ALL, OCI_DEVICE_CHAR, OCI_DEVICE_BLOCK, OCI_DEVICE_FIFO };

struct oci_device_rule {
	bool allow;
	uint32_t type;
	struct opt_i64 major, minor; /* absent or -1: any */
	const char *access;
};

struct oci_memory {
	struct opt_i64 limit, reservation, swap, kernel, kernel_tcp;
	struct opt_u64 swappiness;
	struct opt_bool disable_oom_killer, use_hierarchy, check_before_update;
};

struct oci_cpu {
	struct opt_u64 shares, burst, period, realtime_period;
	struct opt_i64 quota, realtime_runtime, idle;
	const char *cpus, *mems;
};

struct oci_pids {
	struct opt_i64 limit;
};

struct oci_weight_device {
	uint32_t major, minor, weight, leaf_weight;
};

struct oci_throttle {
	uint32_t major, minor;
	uint64_t rate;
};

typedef LIST(struct oci_throttle) oci_throttles;

struct oci_block_io {
	uint32_t weight, leaf_weight;
	LIST(struct oci_weight_device) weight_devices;
	oci_throttles read_bps, write_bps, read_iops, write_iops;
};

struct oci_hugepage_limit {
	const char *page_size;
	uint64_t limit;
};

struct oci_interface_priority {
	const char *name;
	uint32_t priority;
};

struct oci_network {
	uint32_t class_id;
	LIST(struct oci_interface_priority) priorities;
};

struct oci_rdma {
	const char *key; /* the device */
	struct opt_u32 hca_handles, hca_objects;
};

struct oci_resources {
	LIST(struct oci_device_rule) devices;
	struct oci_memory memory;
	struct oci_cpu cpu;
	struct oci_pids pids;
	struct oci_block_io block_io;
	LIST(struct oci_hugepage_limit) hugepage_limits;
	struct oci_network network;
	LIST(struct oci_rdma) rdma;
	pair_list unified;
};

extern const struct schema oci_resources_schema;

/*
 * Completes the update in `merged` with those `saved` limits that must be written together with
 * others, such as memory and swap, or CPU quota and period.  Any other limit that the update omits
 * stays absent, and so is not written.
 */
void oci_resources_merge(struct oci_resources *merged, const struct oci_resources *saved);
