/* What a runtime tells hooks and seccomp agents about a container. */
#pragma once

#include "libocispec/schema.h"

/* "paused" is not in the specification, but engines expect it. */
enum oci_status { OCI_CREATING, OCI_CREATED, OCI_RUNNING, OCI_PAUSED, OCI_STOPPED };

struct oci_state {
	const char *version, *id;
	uint32_t status;
	int32_t pid;
	const char *bundle;
	oci_pairs annotations;
};

struct oci_process_state {
	const char *version;
	oci_strings fds;
	int32_t pid;
	const char *metadata;
	struct oci_state state;
};

extern const struct oci_type oci_state_type, oci_process_state_type;
extern const struct oci_name oci_status_names[];
