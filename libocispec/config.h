/* The structs and field tables of a Linux bundle's config.json, as of runtime-spec 1.3. */
#pragma once

#include "libocispec/filter.h"
#include "libocispec/process.h"
#include "libocispec/resources.h"

#define OCI_VERSION "1.3.0"

struct oci_root {
	const char *path;
	bool readonly;
};

struct oci_id_mapping {
	uint32_t container_id, host_id, size;
};

typedef LIST(struct oci_id_mapping) oci_id_mappings;

struct oci_mount {
	const char *destination, *type, *source;
	string_list options;
	oci_id_mappings uid_mappings, gid_mappings;
};

struct oci_hook {
	const char *path;
	string_list args, env;
	int32_t timeout; /* seconds; 0 when absent */
};

enum oci_hook_stage {
	OCI_PRESTART,
	OCI_CREATE_RUNTIME,
	OCI_CREATE_CONTAINER,
	OCI_START_CONTAINER,
	OCI_POSTSTART,
	OCI_POSTSTOP,
	OCI_HOOK_STAGES,
};

struct oci_hooks {
	LIST(struct oci_hook) at[OCI_HOOK_STAGES];
};

struct oci_namespace {
	uint32_t type; /* CLONE_NEW* */
	const char *path;
};

struct oci_device {
	const char *path;
	uint32_t type; /* enum oci_device_type */
	uint32_t major, minor, uid, gid;
	struct opt_u32 file_mode;
};

struct oci_net_device {
	const char *key;  /* the name on the host */
	const char *name; /* in the container */
};

struct oci_intel_rdt {
	const char *clos_id, *l3_cache_schema, *mem_bw_schema;
	string_list schemata;
	bool enable_monitoring;
};

struct oci_memory_policy {
	uint32_t mode, flags; /* MPOL_* and MPOL_F_* */
	const char *nodes;
};

struct oci_personality {
	uint32_t domain; /* PER_* */
	string_list flags;
};

struct oci_time_offset {
	const char *key; /* the clock */
	int64_t secs;
	uint32_t nanosecs;
};

struct oci_linux {
	LIST(struct oci_namespace) namespaces;
	oci_id_mappings uid_mappings, gid_mappings;
	LIST(struct oci_time_offset) time_offsets;
	LIST(struct oci_device) devices;
	LIST(struct oci_net_device) net_devices;
	const char *cgroups_path;
	struct oci_resources resources;
	pair_list sysctl;
	struct oci_seccomp *seccomp;
	uint32_t rootfs_propagation; /* MS_*; 0 when absent */
	string_list masked_paths, readonly_paths;
	const char *mount_label;
	struct oci_intel_rdt *intel_rdt;
	struct oci_memory_policy *memory_policy;
	struct oci_personality *personality;
};

struct oci_config {
	const char *version;
	struct oci_root root;
	struct oci_process *process;
	const char *hostname, *domainname;
	LIST(struct oci_mount) mounts;
	struct oci_hooks hooks;
	pair_list annotations;
	struct oci_linux os; /* "linux", a word that compilers define as a macro */
	const struct json_node *vm;
};

extern const struct schema oci_config_schema, oci_hooks_schema;
extern const struct named_value oci_namespace_names[], oci_propagation_names[];
extern const struct named_value oci_memory_policy_modes[], oci_memory_policy_flags[];

/* Returns the entry of linux.namespaces for a CLONE_NEW* flag, or NULL. */
struct oci_namespace *oci_find_namespace(const struct oci_config *config, uint32_t type);

/*
 * Returns a mount entry.  `options` is a comma-separated list.  The other strings are not copied.
 */
struct oci_mount oci_mount_make(struct arena *arena, const char *type, const char *source,
				const char *destination, const char *options);

/*
 * Splits mount options at their commas, since one entry may hold several options.  A comma inside
 * double quotes, as in an SELinux context, does not split, and the quotes are removed.
 */
string_list oci_mount_words(struct arena *arena, const string_list *options);

/* Returns whether an entry of the mount's options is exactly `option`. */
bool oci_mount_has_option(const struct oci_mount *mount, const char *option);

/* Returns whether the mount has the type "bind", or the option "bind" or "rbind". */
bool oci_mount_is_bind(const struct oci_mount *mount);

/* Returns a stage's key in config.json, such as "prestart" or "createRuntime". */
const char *oci_hook_stage_name(enum oci_hook_stage stage);
