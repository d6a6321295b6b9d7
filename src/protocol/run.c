#include "protocol/run.h"

#include <string.h>

/* The monitor kills and removes this cgroup, so the name must not lead to any other. */
static const char *check_cgroup_name(const void *value)
{
	const char *name = *(const char *const *)value;

	return strchr(name, '/') || *name == '.' ? "expected the name of a cgroup" : NULL;
}

/* clang-format off */
const struct schema exec_announcement_schema = SCHEMA(exec_announcement, NULL,
	FIELD_VALUE(exec_announcement, cgroup_name, "cgroup", .required = true,
		    .check = check_cgroup_name),
	FIELD_VALUE(exec_announcement, supervised, "supervised"),
	FIELD_VALUE(exec_announcement, own_memory, "own_memory"),
	FIELD_VALUE(exec_announcement, limits.timeout_ms, "timeout_ms"),
	FIELD_VALUE(exec_announcement, limits.cpu_time_ms, "cpu_time_ms"),
	FIELD_VALUE(exec_announcement, limits.memory, "memory_bytes"),
	FIELD_VALUE(exec_announcement, limits.output, "output_bytes"));

const struct schema run_beginning_schema = SCHEMA(run_beginning, NULL,
	FIELD_VALUE(run_beginning, timeout_ms, "timeout_ms"),
	FIELD_VALUE(run_beginning, cpu_time_ms, "cpu_time_ms"),
	FIELD_VALUE(run_beginning, now_us, "now_us", .required = true),
	FIELD_VALUE(run_beginning, cpu_used_us, "cpu_used_us"));
/* clang-format on */
