#include "policy/profile.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "kernel/creds.h"
#include "seccomp/filter.h"

#define DEFAULT_LIMITS                                                                 \
	{                                                                              \
		{                                                                      \
			[LIMIT_MEMORY] = 512 << 20, [LIMIT_CPUS] = 1000 /* one CPU */, \
			[LIMIT_PIDS] = 512, [LIMIT_FILES] = 4096                       \
		}                                                                      \
	}

static const struct profile builtins[] = {
	{ .name = "strict", .hardened = true, .sealed_network = true, .limits = DEFAULT_LIMITS },
	{ .name = "build",
	  .hardened = true,
	  .sealed_network = true,
	  .limits = DEFAULT_LIMITS,
	  .capabilities = CAP_BIT(CAP_CHOWN) | CAP_BIT(CAP_DAC_OVERRIDE) | CAP_BIT(CAP_FOWNER) |
			  CAP_BIT(CAP_SETUID) | CAP_BIT(CAP_SETGID) },
	{ .name = "oci" },
};

const struct named_value profile_allow_names[] = {
	{ "ptrace", FILTER_PTRACE },
	{ "32-bit", FILTER_32_BIT },
	{ 0 },
};

const struct named_value profile_root_names[] = {
	{ "as-asked", ROOT_AS_ASKED },
	{ "read-only", ROOT_READ_ONLY },
	{ "overlay", ROOT_OVERLAY },
	{ 0 },
};

const struct named_value profile_isolation_names[] = {
	{ "process", ISOLATION_PROCESS },
	{ "gvisor", ISOLATION_GVISOR },
	{ "microvm", ISOLATION_MICROVM },
	{ "wasm", ISOLATION_WASM },
	{ 0 },
};

const struct named_value profile_publish_names[] = {
	{ "any", PUBLISH_ANY },
	{ "loopback", PUBLISH_LOOPBACK },
	{ "none", PUBLISH_NONE },
	{ 0 },
};

const struct named_value profile_tenant_names[] = {
	{ "user-namespace", TENANT_USERS },
	{ "time-namespace", TENANT_CLOCKS },
	{ "core-scheduling", TENANT_CORES },
	{ "speculation", TENANT_SPECULATION },
	{ 0 },
};

/* clang-format off */
static const struct schema limits_schema = SCHEMA(limits, NULL,
	FIELD_VALUE(limits, of[LIMIT_MEMORY], "memory_bytes"),
	FIELD_VALUE(limits, of[LIMIT_CPUS], "cpu_thousandths"),
	FIELD_VALUE(limits, of[LIMIT_PIDS], "pids"),
	FIELD_VALUE(limits, of[LIMIT_FILES], "files"),
	FIELD_VALUE(limits, of[LIMIT_TIMEOUT], "timeout_ms"),
	FIELD_VALUE(limits, of[LIMIT_CPU_TIME], "cpu_time_ms"),
	FIELD_VALUE(limits, of[LIMIT_OUTPUT], "output_bytes"),
	FIELD_VALUE(limits, of[LIMIT_DISK], "disk_bytes"),
	FIELD_VALUE(limits, of[LIMIT_INODES], "inodes"),
	FIELD_VALUE(limits, of[LIMIT_DISK_BANDWIDTH], "disk_bandwidth"),
	FIELD_VALUE(limits, of[LIMIT_DISK_IOPS], "disk_iops"),
	FIELD_VALUE(limits, of[LIMIT_EXEC_TIMEOUT], "exec_timeout_ms"),
	FIELD_VALUE(limits, of[LIMIT_EXEC_MEMORY], "exec_memory_bytes"),
	FIELD_VALUE(limits, of[LIMIT_EXEC_CPU_TIME], "exec_cpu_time_ms"),
	FIELD_VALUE(limits, of[LIMIT_EXEC_OUTPUT], "exec_output_bytes"),
	FIELD_VALUE(limits, of[LIMIT_IDLE_TIMEOUT], "idle_timeout_ms"));

const struct schema profile_schema = SCHEMA(profile, NULL,
	FIELD_VALUE(profile, name, "name", .required = true),
	FIELD_VALUE(profile, hardened, "hardened", .required = true),
	FIELD_VALUE(profile, sealed_network, "sealed_network", .required = true),
	FIELD_NESTED(profile, egress, "network", FIELD_INLINE, egress_schema),
	FIELD_VALUE(profile, capabilities, "capabilities"),
	FIELD_NAMED(profile, allow, "allow", FIELD_FLAGS, profile_allow_names),
	FIELD_NAMED(profile, root, "root", FIELD_ENUM, profile_root_names),
	FIELD_NAMED(profile, isolation, "isolation", FIELD_ENUM, profile_isolation_names),
	FIELD_NAMED(profile, tenant_controls, "tenant_controls", FIELD_FLAGS, profile_tenant_names),
	FIELD_NESTED(profile, limits, "limits", FIELD_INLINE, limits_schema),
	FIELD_NESTED(profile, max_limits, "max_limits", FIELD_INLINE, limits_schema));
/* clang-format on */

static int parse_count(const char *text, uint64_t *value, struct error *err)
{
	return number_parse_count(text, INT32_MAX, value, err);
}

static const char *count_text(struct arena *arena, uint64_t value)
{
	return arena_printf(arena, "%" PRIu64, value);
}

static const char *duration_text(struct arena *arena, uint64_t ms)
{
	return arena_printf(arena, "%ss", number_thousandths_text(arena, ms));
}

/*
 * How the limits with one unit are parsed and printed.  `max` is in the unit that enum limit gives,
 * and `hint` is added to a range error.  The maximum of pids is the kernel's PID_MAX_LIMIT.
 */
static const struct limit_format {
	int (*parse)(const char *text, uint64_t *value, struct error *err);
	const char *(*text)(struct arena *arena, uint64_t value);
	uint64_t max;
	const char *hint;
} size = { number_parse_size, number_size_text, UINT64_C(1) << 60,
	   " (a number without a unit is bytes)" },
  cpus = { number_parse_cpus, number_thousandths_text, 100000000, "" },
  count = { parse_count, count_text, 1 << 30, "" }, pids = { parse_count, count_text, 1 << 22, "" },
  duration = { number_parse_duration, duration_text, UINT64_C(365) * 86400 * 1000, "" };

static const struct {
	const char *name;
	const struct limit_format *format;
	uint64_t min;
} kinds[LIMIT_KINDS] = {
	[LIMIT_MEMORY] = { "memory", &size, 1 << 20 },
	[LIMIT_CPUS] = { "cpus", &cpus, 10 },
	[LIMIT_PIDS] = { "pids", &pids, 1 },
	[LIMIT_FILES] = { "files", &count, 1 },
	[LIMIT_TIMEOUT] = { "timeout", &duration, 1 },
	[LIMIT_CPU_TIME] = { "cpu-time", &duration, 1 },
	[LIMIT_OUTPUT] = { "output", &size, 1 },
	[LIMIT_DISK] = { "disk", &size, 1 << 16 },
	[LIMIT_INODES] = { "inodes", &count, 128 },
	[LIMIT_DISK_BANDWIDTH] = { "disk-bandwidth", &size, 1 << 12 },
	[LIMIT_DISK_IOPS] = { "disk-iops", &count, 2 },
	[LIMIT_EXEC_TIMEOUT] = { "exec-timeout", &duration, 1 },
	[LIMIT_EXEC_MEMORY] = { "exec-memory", &size, 1 << 20 },
	[LIMIT_EXEC_CPU_TIME] = { "exec-cpu-time", &duration, 1 },
	[LIMIT_EXEC_OUTPUT] = { "exec-output", &size, 1 },
	[LIMIT_IDLE_TIMEOUT] = { "idle-timeout", &duration, 1 },
};

const struct profile *profile_builtin(const char *name)
{
	ARRAY_EACH(profile, builtins)
		if (text_equal(profile->name, name))
			return profile;
	return NULL;
}

uint64_t limit_lower(uint64_t a, uint64_t b)
{
	return !a || (b && b < a) ? b : a;
}

uint64_t profile_limit(const struct profile *profile, enum limit kind, uint64_t asked)
{
	return limit_lower(asked ?: profile->limits.of[kind], profile->max_limits.of[kind]);
}

int profile_raise_isolation(struct profile *profile, const char *name, struct error *err)
{
	const struct named_value *asked = named_value_find(profile_isolation_names, name);
	uint32_t current = profile->isolation;

	if (!asked)
		return error_set(err, EINVAL,
				 "\"%.64s\" is no level; expected process, gvisor, microvm or wasm",
				 name);
	/* Above `process`, which is 0, refuse a change to or from wasm: see profile.h. */
	if (current && asked->value &&
	    (current == ISOLATION_WASM) != (asked->value == ISOLATION_WASM))
		return error_set(
			err, EPERM,
			"the isolation level %s cannot take the place of %s; use another profile",
			name, named_value_name(profile_isolation_names, current));
	if (asked->value > current)
		profile->isolation = asked->value;
	return 0;
}

bool profile_limits_disk_rates(const struct profile *profile)
{
	return profile_limit(profile, LIMIT_DISK_BANDWIDTH, 0 /* asked */) ||
	       profile_limit(profile, LIMIT_DISK_IOPS, 0 /* asked */);
}

const char *limit_name(enum limit kind)
{
	return kinds[kind].name;
}

int limit_parse(enum limit kind, const char *text, uint64_t *value, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct limit_format *format = kinds[kind].format;
	uint64_t parsed = 0;

	if (strcasecmp(text, "none") != 0) {
		TRY(format->parse(text, &parsed, err));
		if (parsed < kinds[kind].min || parsed > format->max)
			return error_set(
				err, ERANGE,
				"\"%.64s\" is out of range; expected %s to %s%s, or \"none\"", text,
				format->text(&arena, kinds[kind].min),
				format->text(&arena, format->max), format->hint);
	}
	*value = parsed;
	return 0;
}

const char *limit_text(struct arena *arena, enum limit kind, uint64_t value)
{
	return value ? kinds[kind].format->text(arena, value) : "none";
}
