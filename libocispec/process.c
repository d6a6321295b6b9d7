#include "libocispec/process.h"

#include <linux/sched.h>
#include <string.h>
#include <sys/resource.h>

#define NAME(constant)              \
	{                           \
#constant, constant \
	}

const struct oci_name oci_rlimit_names[] = {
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

const struct oci_name oci_scheduler_names[] = {
	{ "SCHED_OTHER", SCHED_NORMAL },
	NAME(SCHED_FIFO),
	NAME(SCHED_RR),
	NAME(SCHED_BATCH),
	{ "SCHED_ISO", 4 }, /* reserved in Linux, which refuses it */
	NAME(SCHED_IDLE),
	NAME(SCHED_DEADLINE),
	{ 0 },
};

static const struct oci_name scheduler_flags[] = {
	NAME(SCHED_FLAG_RESET_ON_FORK),  NAME(SCHED_FLAG_RECLAIM),
	NAME(SCHED_FLAG_DL_OVERRUN),     NAME(SCHED_FLAG_KEEP_POLICY),
	NAME(SCHED_FLAG_KEEP_PARAMS),    NAME(SCHED_FLAG_UTIL_CLAMP_MIN),
	NAME(SCHED_FLAG_UTIL_CLAMP_MAX), { 0 },
};

static const struct oci_name io_classes[] = {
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
static const struct oci_type box_type = OCI_TYPE(oci_box, NULL,
	OCI_VALUE(oci_box, height, "height", .always = true),
	OCI_VALUE(oci_box, width, "width", .always = true));

static const struct oci_type user_type = OCI_TYPE(oci_user, NULL,
	OCI_VALUE(oci_user, uid, "uid", .always = true, .max = OCI_MAX_ID),
	OCI_VALUE(oci_user, gid, "gid", .always = true, .max = OCI_MAX_ID),
	OCI_VALUE(oci_user, umask, "umask", .max = 0777),
	OCI_VALUES(oci_user, additional_gids, "additionalGids", .max = OCI_MAX_ID));

static const struct oci_type capabilities_type = OCI_TYPE(oci_capabilities, NULL,
	OCI_VALUES(oci_capabilities, bounding, "bounding"),
	OCI_VALUES(oci_capabilities, effective, "effective"),
	OCI_VALUES(oci_capabilities, inheritable, "inheritable"),
	OCI_VALUES(oci_capabilities, permitted, "permitted"),
	OCI_VALUES(oci_capabilities, ambient, "ambient"));

static const struct oci_type rlimit_type = OCI_TYPE(oci_rlimit, check_rlimit,
	OCI_NAMED(oci_rlimit, type, "type", OCI_ENUM, oci_rlimit_names, .required = true),
	OCI_VALUE(oci_rlimit, hard, "hard", .required = true),
	OCI_VALUE(oci_rlimit, soft, "soft", .required = true));

static const struct oci_type scheduler_type = OCI_TYPE(oci_scheduler, NULL,
	OCI_NAMED(oci_scheduler, policy, "policy", OCI_ENUM, oci_scheduler_names, .required = true),
	OCI_VALUE(oci_scheduler, nice, "nice", .min = -20, .max = 19),
	OCI_VALUE(oci_scheduler, priority, "priority", .max = 99),
	OCI_NAMED(oci_scheduler, flags, "flags", OCI_FLAGS, scheduler_flags),
	OCI_VALUE(oci_scheduler, runtime, "runtime"),
	OCI_VALUE(oci_scheduler, deadline, "deadline"),
	OCI_VALUE(oci_scheduler, period, "period"));

static const struct oci_type io_priority_type = OCI_TYPE(oci_io_priority, NULL,
	OCI_NAMED(oci_io_priority, io_class, "class", OCI_ENUM, io_classes, .required = true),
	OCI_VALUE(oci_io_priority, priority, "priority", .always = true, .max = 7));

static const struct oci_type affinity_type = OCI_TYPE(oci_cpu_affinity, NULL,
	OCI_VALUE(oci_cpu_affinity, initial, "initial"),
	OCI_VALUE(oci_cpu_affinity, final, "final"));

const struct oci_type oci_process_type = OCI_TYPE(oci_process, check_process,
	OCI_VALUE(oci_process, terminal, "terminal", .always = true),
	OCI_NESTED(oci_process, console_size, "consoleSize", OCI_INLINE, box_type),
	OCI_NESTED(oci_process, user, "user", OCI_INLINE, user_type, .always = true),
	OCI_VALUES(oci_process, args, "args"),
	OCI_VALUES(oci_process, env, "env", .check = oci_check_variable),
	OCI_VALUE(oci_process, cwd, "cwd", .required = true, .check = oci_check_absolute),
	OCI_NESTED(oci_process, capabilities, "capabilities", OCI_POINTER, capabilities_type),
	OCI_NESTED(oci_process, rlimits, "rlimits", OCI_LIST, rlimit_type),
	OCI_VALUE(oci_process, no_new_privileges, "noNewPrivileges"),
	OCI_VALUE(oci_process, apparmor_profile, "apparmorProfile"),
	OCI_VALUE(oci_process, selinux_label, "selinuxLabel"),
	OCI_VALUE(oci_process, oom_score_adj, "oomScoreAdj", .min = -1000, .max = 1000),
	OCI_NESTED(oci_process, scheduler, "scheduler", OCI_POINTER, scheduler_type),
	OCI_NESTED(oci_process, io_priority, "ioPriority", OCI_POINTER, io_priority_type),
	OCI_NESTED(oci_process, exec_cpu_affinity, "execCPUAffinity", OCI_INLINE, affinity_type));
/* clang-format on */
