#include "policy/profile.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "kernel/creds.h"
#include "seccomp/filter.h"

#define DEFAULT_LIMITS                                                                       \
	{                                                                                    \
		{                                                                            \
			[LIMIT_MEMORY] = 512 << 20, [LIMIT_CPUS] = 1000, [LIMIT_PIDS] = 512, \
			[LIMIT_FILES] = 4096                                                 \
		}                                                                            \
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

const struct oci_name profile_allow_names[] = {
	{ "ptrace", FILTER_PTRACE },
	{ "32-bit", FILTER_32_BIT },
	{ 0 },
};

/* clang-format off */
static const struct oci_type limits_type = OCI_TYPE(limits, NULL,
	OCI_VALUE(limits, of[LIMIT_MEMORY], "memory_bytes"),
	OCI_VALUE(limits, of[LIMIT_CPUS], "cpu_thousandths"),
	OCI_VALUE(limits, of[LIMIT_PIDS], "pids"),
	OCI_VALUE(limits, of[LIMIT_FILES], "files"),
	OCI_VALUE(limits, of[LIMIT_TIMEOUT], "timeout_ms"));

const struct oci_type profile_type = OCI_TYPE(profile, NULL,
	OCI_VALUE(profile, name, "name", .required = true),
	OCI_VALUE(profile, hardened, "hardened", .required = true),
	OCI_VALUE(profile, sealed_network, "sealed_network", .required = true),
	OCI_VALUE(profile, capabilities, "capabilities"),
	OCI_NAMED(profile, allow, "allow", OCI_FLAGS, profile_allow_names),
	OCI_NESTED(profile, limits, "limits", OCI_INLINE, limits_type),
	OCI_NESTED(profile, max_limits, "max_limits", OCI_INLINE, limits_type));
/* clang-format on */

static int parse_count(const char *text, uint64_t *value, struct error *err)
{
	return number_parse(text, INT32_MAX, value, err);
}

static const char *count_text(struct arena *arena, uint64_t value)
{
	return arena_printf(arena, "%" PRIu64, value);
}

static const char *duration_text(struct arena *arena, uint64_t ms)
{
	return arena_printf(arena, "%ss", number_thousandths_text(arena, ms));
}

static const struct {
	const char *name;
	int (*parse)(const char *text, uint64_t *value, struct error *err);
	const char *(*text)(struct arena *arena, uint64_t value);
	uint64_t min, max;
	const char *range;
} kinds[LIMIT_KINDS] = {
	{ "memory", number_parse_size, number_size_text, 1 << 20, UINT64_C(1) << 60,
	  "1MiB or more (a number without a unit is bytes)" },
	{ "cpus", number_parse_cpus, number_thousandths_text, 10, 100000000, "0.01 to 100000" },
	{ "pids", parse_count, count_text, 1, 1 << 22, "1 to 4194304" },
	{ "files", parse_count, count_text, 1, 1 << 30, "1 to 1073741824" },
	{ "timeout", number_parse_duration, duration_text, 1, UINT64_C(365) * 86400 * 1000,
	  "1ms to 8760h" },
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

const char *limit_name(enum limit kind)
{
	return kinds[kind].name;
}

int limit_parse(enum limit kind, const char *text, uint64_t *value, struct error *err)
{
	uint64_t parsed = 0;

	if (strcasecmp(text, "none") != 0) {
		TRY(kinds[kind].parse(text, &parsed, err));
		if (parsed < kinds[kind].min || parsed > kinds[kind].max)
			return error_set(err, ERANGE,
					 "\"%.64s\" is out of range; expected %s, or \"none\"",
					 text, kinds[kind].range);
	}
	*value = parsed;
	return 0;
}

const char *limit_text(struct arena *arena, enum limit kind, uint64_t value)
{
	return value ? kinds[kind].text(arena, value) : "none";
}
