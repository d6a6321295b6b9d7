#include "libocispec/config.h"

#include <linux/mempolicy.h>
#include <linux/mount.h>
#include <linux/sched.h>
#include <string.h>

#include <sys/personality.h>

const struct named_value oci_namespace_names[] = {
	{ "cgroup", CLONE_NEWCGROUP }, { "ipc", CLONE_NEWIPC }, { "mount", CLONE_NEWNS },
	{ "network", CLONE_NEWNET },   { "pid", CLONE_NEWPID }, { "time", CLONE_NEWTIME },
	{ "user", CLONE_NEWUSER },     { "uts", CLONE_NEWUTS }, { 0 },
};

const struct named_value oci_propagation_names[] = {
	{ "private", MS_PRIVATE },
	{ "rprivate", MS_PRIVATE | MS_REC },
	{ "shared", MS_SHARED },
	{ "rshared", MS_SHARED | MS_REC },
	{ "slave", MS_SLAVE },
	{ "rslave", MS_SLAVE | MS_REC },
	{ "unbindable", MS_UNBINDABLE },
	{ "runbindable", MS_UNBINDABLE | MS_REC },
	{ 0 },
};

/* Constants that the oldest supported kernel headers lack are written as numbers. */
const struct named_value oci_memory_policy_modes[] = {
	{ "MPOL_DEFAULT", MPOL_DEFAULT },  { "MPOL_PREFERRED", MPOL_PREFERRED },
	{ "MPOL_BIND", MPOL_BIND },        { "MPOL_INTERLEAVE", MPOL_INTERLEAVE },
	{ "MPOL_LOCAL", MPOL_LOCAL },      { "MPOL_PREFERRED_MANY", 5 },
	{ "MPOL_WEIGHTED_INTERLEAVE", 6 }, { 0 },
};

const struct named_value oci_memory_policy_flags[] = {
	{ "MPOL_F_NUMA_BALANCING", MPOL_F_NUMA_BALANCING },
	{ "MPOL_F_RELATIVE_NODES", MPOL_F_RELATIVE_NODES },
	{ "MPOL_F_STATIC_NODES", MPOL_F_STATIC_NODES },
	{ 0 },
};

static const struct named_value device_types[] = {
	{ "c", OCI_DEVICE_CHAR },
	{ "u", OCI_DEVICE_CHAR },
	{ "b", OCI_DEVICE_BLOCK },
	{ "p", OCI_DEVICE_FIFO },
	{ 0 },
};

static const struct named_value domains[] = {
	{ "LINUX", PER_LINUX },
	{ "LINUX32", PER_LINUX32 },
	{ 0 },
};

struct oci_namespace *oci_find_namespace(const struct oci_config *config, uint32_t type)
{
	LIST_EACH(ns, config->os.namespaces)
		if (ns->type == type)
			return ns;
	return NULL;
}

struct oci_mount oci_mount_make(struct arena *arena, const char *type, const char *source,
				const char *destination, const char *options)
{
	struct oci_mount mount = { .destination = destination, .type = type, .source = source };

	for (char *word, *rest = arena_printf(arena, "%s", options); (word = strsep(&rest, ","));)
		*LIST_PUSH(arena, &mount.options) = word;
	return mount;
}

/* Returns whether `at` ends an option.  In tmpfs's "mpol=bind:0,2", the comma does not. */
static bool ends_word(const char *word, const char *at)
{
	return *at == ',' && !(strncmp(word, "mpol=", 5) == 0 && at[1] >= '0' && at[1] <= '9');
}

string_list oci_mount_words(struct arena *arena, const string_list *options)
{
	string_list words = { 0 };

	LIST_EACH(option, *options) {
		char *word = arena_alloc(arena, 1, strlen(*option) + 1), *end = word;
		bool quoted = false;

		for (const char *at = *option; *at; at++) {
			if (*at == '"') {
				quoted = !quoted;
			} else if (quoted || !ends_word(word, at)) {
				*end++ = *at;
			} else {
				*LIST_PUSH(arena, &words) = word;
				word = ++end;
			}
		}
		*LIST_PUSH(arena, &words) = word;
	}
	return words;
}

bool oci_mount_has_option(const struct oci_mount *mount, const char *option)
{
	LIST_EACH(word, mount->options)
		if (strcmp(*word, option) == 0)
			return true;
	return false;
}

bool oci_mount_is_bind(const struct oci_mount *mount)
{
	return oci_mount_has_option(mount, "bind") || oci_mount_has_option(mount, "rbind") ||
	       (mount->type && strcmp(mount->type, "bind") == 0);
}

const char *oci_hook_stage_name(enum oci_hook_stage stage)
{
	return oci_hooks_schema.fields[stage].key;
}

static const char *check_version(const void *value)
{
	const char *version = *(const char *const *)value;
	bool supported = strncmp(version, "1.", 2) == 0 && version[2] >= '0' && version[2] <= '9';
	return supported ? NULL : "unsupported version; expected 1.x";
}

static const char *check_mount(const void *object)
{
	const struct oci_mount *mount = object;

	if (!mount->uid_mappings.count != !mount->gid_mappings.count)
		return "\"uidMappings\" and \"gidMappings\" go together";
	if (oci_mount_has_option(mount, "remount"))
		return NULL;
	if (oci_mount_is_bind(mount))
		return mount->source ? NULL : "a bind mount needs a \"source\"";
	return mount->type ? NULL : "a mount needs a \"type\", or the option \"bind\" or \"rbind\"";
}

static const char *check_clock(const void *object)
{
	const char *clock = ((const struct oci_time_offset *)object)->key;
	bool known = strcmp(clock, "monotonic") == 0 || strcmp(clock, "boottime") == 0;
	return known ? NULL : "unknown clock; expected monotonic or boottime";
}

static const char *check_personality(const void *object)
{
	const struct oci_personality *personality = object;
	return personality->flags.count ? "the specification defines no \"flags\"" : NULL;
}

static const char *check_annotation(const void *value)
{
	return ((const struct pair *)value)->key[0] ? NULL : "a key may not be empty";
}

static const char *check_linux(const void *object)
{
	const struct oci_linux *os = object;
	uint32_t seen = 0;

	LIST_EACH(ns, os->namespaces) {
		if (seen & ns->type)
			return "\"namespaces\" has two entries of one type";
		seen |= ns->type;
	}
	return NULL;
}

/* clang-format off */
static const struct schema root_schema = SCHEMA(oci_root, NULL,
	FIELD_VALUE(oci_root, path, "path", .required = true),
	FIELD_VALUE(oci_root, readonly, "readonly"));

static const struct schema id_mapping_schema = SCHEMA(oci_id_mapping, NULL,
	FIELD_VALUE(oci_id_mapping, container_id, "containerID", .required = true),
	FIELD_VALUE(oci_id_mapping, host_id, "hostID", .required = true),
	FIELD_VALUE(oci_id_mapping, size, "size", .required = true, .min = 1, .max = UINT32_MAX));

static const struct schema mount_schema = SCHEMA(oci_mount, check_mount,
	FIELD_VALUE(oci_mount, destination, "destination", .required = true),
	FIELD_VALUE(oci_mount, type, "type"),
	FIELD_VALUE(oci_mount, source, "source"),
	FIELD_VALUES(oci_mount, options, "options"),
	FIELD_NESTED(oci_mount, uid_mappings, "uidMappings", FIELD_LIST, id_mapping_schema),
	FIELD_NESTED(oci_mount, gid_mappings, "gidMappings", FIELD_LIST, id_mapping_schema));

static const struct schema hook_schema = SCHEMA(oci_hook, NULL,
	FIELD_VALUE(oci_hook, path, "path", .required = true, .check = schema_check_absolute),
	FIELD_VALUES(oci_hook, args, "args"),
	FIELD_VALUES(oci_hook, env, "env", .check = oci_check_variable),
	FIELD_VALUE(oci_hook, timeout, "timeout", .min = 1, .max = INT32_MAX));

/* In the order of enum oci_hook_stage. */
const struct schema oci_hooks_schema = SCHEMA(oci_hooks, NULL,
	FIELD_NESTED(oci_hooks, at[OCI_PRESTART], "prestart", FIELD_LIST, hook_schema),
	FIELD_NESTED(oci_hooks, at[OCI_CREATE_RUNTIME], "createRuntime", FIELD_LIST, hook_schema),
	FIELD_NESTED(oci_hooks, at[OCI_CREATE_CONTAINER], "createContainer", FIELD_LIST, hook_schema),
	FIELD_NESTED(oci_hooks, at[OCI_START_CONTAINER], "startContainer", FIELD_LIST, hook_schema),
	FIELD_NESTED(oci_hooks, at[OCI_POSTSTART], "poststart", FIELD_LIST, hook_schema),
	FIELD_NESTED(oci_hooks, at[OCI_POSTSTOP], "poststop", FIELD_LIST, hook_schema));

static const struct schema namespace_schema = SCHEMA(oci_namespace, NULL,
	FIELD_NAMED(oci_namespace, type, "type", FIELD_ENUM, oci_namespace_names, .required = true),
	FIELD_VALUE(oci_namespace, path, "path", .check = schema_check_absolute));

static const struct schema device_schema = SCHEMA(oci_device, NULL,
	FIELD_VALUE(oci_device, path, "path", .required = true, .check = schema_check_absolute),
	FIELD_NAMED(oci_device, type, "type", FIELD_ENUM, device_types, .required = true),
	FIELD_VALUE(oci_device, major, "major", .always = true, .max = (1 << 12) - 1),
	FIELD_VALUE(oci_device, minor, "minor", .always = true, .max = (1 << 20) - 1),
	FIELD_VALUE(oci_device, file_mode, "fileMode"),
	FIELD_VALUE(oci_device, uid, "uid", .max = OCI_MAX_ID),
	FIELD_VALUE(oci_device, gid, "gid", .max = OCI_MAX_ID));

static const struct schema net_device_schema = SCHEMA(oci_net_device, NULL,
	FIELD_VALUE(oci_net_device, name, "name"));

static const struct schema intel_rdt_schema = SCHEMA(oci_intel_rdt, NULL,
	FIELD_VALUE(oci_intel_rdt, clos_id, "closID"),
	FIELD_VALUES(oci_intel_rdt, schemata, "schemata"),
	FIELD_VALUE(oci_intel_rdt, l3_cache_schema, "l3CacheSchema"),
	FIELD_VALUE(oci_intel_rdt, mem_bw_schema, "memBwSchema"),
	FIELD_VALUE(oci_intel_rdt, enable_monitoring, "enableMonitoring"));

static const struct schema memory_policy_schema = SCHEMA(oci_memory_policy, NULL,
	FIELD_NAMED(oci_memory_policy, mode, "mode", FIELD_ENUM, oci_memory_policy_modes,
		  .required = true),
	FIELD_VALUE(oci_memory_policy, nodes, "nodes"),
	FIELD_NAMED(oci_memory_policy, flags, "flags", FIELD_FLAGS, oci_memory_policy_flags));

static const struct schema personality_schema = SCHEMA(oci_personality, check_personality,
	FIELD_NAMED(oci_personality, domain, "domain", FIELD_ENUM, domains, .required = true),
	FIELD_VALUES(oci_personality, flags, "flags"));

static const struct schema time_offset_schema = SCHEMA(oci_time_offset, check_clock,
	FIELD_VALUE(oci_time_offset, secs, "secs"),
	FIELD_VALUE(oci_time_offset, nanosecs, "nanosecs", .max = 999999999));

static const struct schema linux_schema = SCHEMA(oci_linux, check_linux,
	FIELD_NESTED(oci_linux, namespaces, "namespaces", FIELD_LIST, namespace_schema),
	FIELD_NESTED(oci_linux, uid_mappings, "uidMappings", FIELD_LIST, id_mapping_schema),
	FIELD_NESTED(oci_linux, gid_mappings, "gidMappings", FIELD_LIST, id_mapping_schema),
	FIELD_NESTED(oci_linux, time_offsets, "timeOffsets", FIELD_MAP, time_offset_schema),
	FIELD_NESTED(oci_linux, devices, "devices", FIELD_LIST, device_schema),
	FIELD_NESTED(oci_linux, net_devices, "netDevices", FIELD_MAP, net_device_schema),
	FIELD_VALUE(oci_linux, cgroups_path, "cgroupsPath"),
	FIELD_NESTED(oci_linux, resources, "resources", FIELD_INLINE, oci_resources_schema),
	FIELD_PAIRS(oci_linux, sysctl, "sysctl"),
	FIELD_NESTED(oci_linux, seccomp, "seccomp", FIELD_POINTER, oci_seccomp_schema),
	FIELD_NAMED(oci_linux, rootfs_propagation, "rootfsPropagation", FIELD_ENUM,
		  oci_propagation_names),
	FIELD_VALUES(oci_linux, masked_paths, "maskedPaths", .check = schema_check_absolute),
	FIELD_VALUES(oci_linux, readonly_paths, "readonlyPaths", .check = schema_check_absolute),
	FIELD_VALUE(oci_linux, mount_label, "mountLabel"),
	FIELD_NESTED(oci_linux, intel_rdt, "intelRdt", FIELD_POINTER, intel_rdt_schema),
	FIELD_NESTED(oci_linux, memory_policy, "memoryPolicy", FIELD_POINTER, memory_policy_schema),
	FIELD_NESTED(oci_linux, personality, "personality", FIELD_POINTER, personality_schema));

const struct schema oci_config_schema = SCHEMA(oci_config, NULL,
	FIELD_VALUE(oci_config, version, "ociVersion", .required = true, .check = check_version),
	FIELD_NESTED(oci_config, process, "process", FIELD_POINTER, oci_process_schema),
	FIELD_NESTED(oci_config, root, "root", FIELD_INLINE, root_schema, .required = true),
	FIELD_VALUE(oci_config, hostname, "hostname"),
	FIELD_VALUE(oci_config, domainname, "domainname"),
	FIELD_NESTED(oci_config, mounts, "mounts", FIELD_LIST, mount_schema),
	FIELD_NESTED(oci_config, hooks, "hooks", FIELD_INLINE, oci_hooks_schema),
	FIELD_PAIRS(oci_config, annotations, "annotations", .check = check_annotation),
	FIELD_NESTED(oci_config, os, "linux", FIELD_INLINE, linux_schema),
	FIELD_VALUE(oci_config, vm, "vm"));
/* clang-format on */
