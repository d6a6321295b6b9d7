/* The structs and field tables of `process` in config.json, and of the `exec --process` file. */
#pragma once

#include "json/schema.h"

/*
 * The highest valid id.  To setresuid(), -1 means "unchanged", which would leave the process root.
 */
#define OCI_MAX_ID (UINT32_MAX - 1)

struct oci_box {
	uint32_t height, width;
};

struct oci_user {
	uint32_t uid, gid;
	struct opt_u32 umask;
	LIST(uint32_t) additional_gids;
};

struct oci_capabilities {
	string_list bounding, effective, inheritable, permitted, ambient;
};

struct oci_rlimit {
	uint32_t type; /* RLIMIT_* */
	uint64_t soft, hard;
};

struct oci_scheduler {
	uint32_t policy; /* SCHED_* */
	int32_t nice, priority;
	uint32_t flags; /* SCHED_FLAG_* */
	uint64_t runtime, deadline, period;
};

enum oci_io_class { OCI_IO_REALTIME = 1, OCI_IO_BEST_EFFORT, OCI_IO_IDLE };

struct oci_io_priority {
	uint32_t io_class;
	int32_t priority;
};

struct oci_cpu_affinity {
	const char *initial, *final;
};

struct oci_process {
	bool terminal;
	struct oci_box console_size;
	struct oci_user user;
	string_list args, env;
	const char *cwd;
	struct oci_capabilities *capabilities;
	LIST(struct oci_rlimit) rlimits;
	bool no_new_privileges;
	const char *apparmor_profile, *selinux_label;
	struct opt_i64 oom_score_adj;
	struct oci_scheduler *scheduler;
	struct oci_io_priority *io_priority;
	struct oci_cpu_affinity exec_cpu_affinity;
};

extern const struct schema oci_process_schema;
extern const struct named_value oci_rlimit_names[], oci_scheduler_names[];

/* Checks that a string has the form "NAME=value".  For use as a field's `check`. */
const char *oci_check_variable(const void *value);
