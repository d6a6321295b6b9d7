#include "libocispec/process.h"

#include <linux/sched.h>
#include <string.h>
#include <sys/resource.h>

#define NAME(constant)              \
	{                           \
#constant, constant \
	}

const struct named_value oci_rlimit_names[] = {
	NAME(RLIMIT_AS),
	NAME(RLIMIT_CORE),
	NAME(RLIMIT_CPU),
	NAME(RLIMIT_DATA),
	NAME(RLIMIT_FSIZE),
	NAME(RLIMIT_LOCKS),
	NAME(RLIMIT_MEMLOCK),
	NAME(RLIMIT_MSGQUEUE),
	NAME(RLIMIT_NICE),
	NAME(RLIMIT_NOFILE),
	NAME(RLIMIT_NPROC),
	NAME(RLIMIT_RSS),
	NAME(RLIMIT_RTPRIO),
	NAME(RLIMIT_RTTIME),
	NAME(RLIMIT_SIGPENDING),
	NAME(RLIMIT_STACK),
	{ 0 },
};

const struct named_value oci_scheduler_names[] = {
	{ "SCHED_OTHER", SCHED_NORMAL },
	NAME(SCHED_FIFO),
	NAME(SCHED_RR),
	NAME(SCHED_BATCH),
	{ "SCHED_ISO", 4 }, /* reserved in Linux, which refuses it */
	NAME(SCHED_IDLE),
	NAME(SCHED_DEADLINE),
	{ 0 },
};

static const struct named_value scheduler_flags[] = {
	NAME(SCHED_FLAG_RESET_ON_FORK),  NAME(SCHED_FLAG_RECLAIM),
	NAME(SCHED_FLAG_DL_OVERRUN),     NAME(SCHED_FLAG_KEEP_POLICY),
	NAME(SCHED_FLAG_KEEP_PARAMS),    NAME(SCHED_FLAG_UTIL_CLAMP_MIN),
	NAME(SCHED_FLAG_UTIL_CLAMP_MAX), { 0 },
};

static const struct named_value io_classes[] = {
	{ "IOPRIO_CLASS_RT", OCI_IO_REALTIME },
	{ "IOPRIO_CLASS_BE", OCI_IO_BEST_EFFORT },
	{ "IOPRIO_CLASS_IDLE", OCI_IO_IDLE },
	{ 0 },
};

const char *oci_check_variable(const void *value)
{
	const char *variable = *(const char *const *)value;
	return variable[0] != '=' && strchr(variable, '=') ? NULL : "expected NAME=value";
}

static const char *check_rlimit(const void *object)
{
	const struct oci_rlimit *limit = object;
	return limit->soft > limit->hard ? "the soft limit is above the hard limit" : NULL;
}

static const char *check_process(const void *object)
{
	const struct oci_process *process = object;
	uint32_t seen = 0;

	if (process->args.count == 0 || !process->args.items[0][0])
		return "\"args\" names no program";
	if (process->terminal &&
	    (process->console_size.height | process->console_size.width) > UINT16_MAX)
		return "\"consoleSize\" is at most 65535 each way";
	LIST_EACH(limit, process->rlimits) {
		if (seen & 1U << limit->type)
			return "\"rlimits\" has two entries of one type";
		seen |= 1U << limit->type;
	}
	return NULL;
}

/* clang-format off */
static const struct schema box_schema = SCHEMA(oci_box, NULL,
	FIELD_VALUE(oci_box, height, "height", .always = true),
	FIELD_VALUE(oci_box, width, "width", .always = true));

static const struct schema user_schema = SCHEMA(oci_user, NULL,
	FIELD_VALUE(oci_user, uid, "uid", .always = true, .max = OCI_MAX_ID),
	FIELD_VALUE(oci_user, gid, "gid", .always = true, .max = OCI_MAX_ID),
	FIELD_VALUE(oci_user, umask, "umask", .max = 0777),
	FIELD_VALUES(oci_user, additional_gids, "additionalGids", .max = OCI_MAX_ID));

static const struct schema capabilities_schema = SCHEMA(oci_capabilities, NULL,
	FIELD_VALUES(oci_capabilities, bounding, "bounding"),
	FIELD_VALUES(oci_capabilities, effective, "effective"),
	FIELD_VALUES(oci_capabilities, inheritable, "inheritable"),
	FIELD_VALUES(oci_capabilities, permitted, "permitted"),
	FIELD_VALUES(oci_capabilities, ambient, "ambient"));

static const struct schema rlimit_schema = SCHEMA(oci_rlimit, check_rlimit,
	FIELD_NAMED(oci_rlimit, type, "type", FIELD_ENUM, oci_rlimit_names, .required = true),
	FIELD_VALUE(oci_rlimit, hard, "hard", .required = true),
	FIELD_VALUE(oci_rlimit, soft, "soft", .required = true));

static const struct schema scheduler_schema = SCHEMA(oci_scheduler, NULL,
	FIELD_NAMED(oci_scheduler, policy, "policy", FIELD_ENUM, oci_scheduler_names, .required = true),
	FIELD_VALUE(oci_scheduler, nice, "nice", .min = -20, .max = 19),
	FIELD_VALUE(oci_scheduler, priority, "priority", .max = 99),
	FIELD_NAMED(oci_scheduler, flags, "flags", FIELD_FLAGS, scheduler_flags),
	FIELD_VALUE(oci_scheduler, runtime, "runtime"),
	FIELD_VALUE(oci_scheduler, deadline, "deadline"),
	FIELD_VALUE(oci_scheduler, period, "period"));

static const struct schema io_priority_schema = SCHEMA(oci_io_priority, NULL,
	FIELD_NAMED(oci_io_priority, io_class, "class", FIELD_ENUM, io_classes, .required = true),
	FIELD_VALUE(oci_io_priority, priority, "priority", .always = true, .max = 7));

static const struct schema affinity_schema = SCHEMA(oci_cpu_affinity, NULL,
	FIELD_VALUE(oci_cpu_affinity, initial, "initial"),
	FIELD_VALUE(oci_cpu_affinity, final, "final"));

const struct schema oci_process_schema = SCHEMA(oci_process, check_process,
	FIELD_VALUE(oci_process, terminal, "terminal", .always = true),
	FIELD_NESTED(oci_process, console_size, "consoleSize", FIELD_INLINE, box_schema),
	FIELD_NESTED(oci_process, user, "user", FIELD_INLINE, user_schema, .always = true),
	FIELD_VALUES(oci_process, args, "args"),
	FIELD_VALUES(oci_process, env, "env", .check = oci_check_variable),
	FIELD_VALUE(oci_process, cwd, "cwd", .required = true, .check = schema_check_absolute),
	FIELD_NESTED(oci_process, capabilities, "capabilities", FIELD_POINTER, capabilities_schema),
	FIELD_NESTED(oci_process, rlimits, "rlimits", FIELD_LIST, rlimit_schema),
	FIELD_VALUE(oci_process, no_new_privileges, "noNewPrivileges"),
	FIELD_VALUE(oci_process, apparmor_profile, "apparmorProfile"),
	FIELD_VALUE(oci_process, selinux_label, "selinuxLabel"),
	FIELD_VALUE(oci_process, oom_score_adj, "oomScoreAdj", .min = -1000, .max = 1000),
	FIELD_NESTED(oci_process, scheduler, "scheduler", FIELD_POINTER, scheduler_schema),
	FIELD_NESTED(oci_process, io_priority, "ioPriority", FIELD_POINTER, io_priority_schema),
	FIELD_NESTED(oci_process, exec_cpu_affinity, "execCPUAffinity", FIELD_INLINE, affinity_schema));
/* clang-format on */
