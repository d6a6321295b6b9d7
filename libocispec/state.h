/* The container state that a runtime passes to hooks and seccomp agents, as JSON. */
#pragma once

#include "json/schema.h"

/* "paused" is not in the specification, but engines expect it. */
enum oci_status { OCI_CREATING, OCI_CREATED, OCI_RUNNING, OCI_PAUSED, OCI_STOPPED };

struct oci_state {
	const char *version, *id;
	uint32_t status;
	int32_t pid;
	const char *bundle;
	pair_list annotations;
};

struct oci_process_state {
	const char *version;
	string_list fds;
	int32_t pid;
	const char *metadata;
	struct oci_state state;
};

extern const struct schema oci_state_schema, oci_process_state_schema;
extern const struct named_value oci_status_names[];
