#include "libocispec/state.h"

const struct named_value oci_status_names[] = {
	{ "creating", OCI_CREATING }, { "created", OCI_CREATED }, { "running", OCI_RUNNING },
	{ "paused", OCI_PAUSED },     { "stopped", OCI_STOPPED }, { 0 },
};

/* clang-format off */
const struct schema oci_state_schema = SCHEMA(oci_state, NULL,
	FIELD_VALUE(oci_state, version, "ociVersion", .required = true),
	FIELD_VALUE(oci_state, id, "id", .required = true),
	FIELD_NAMED(oci_state, status, "status", FIELD_ENUM, oci_status_names, .required = true),
	FIELD_VALUE(oci_state, pid, "pid"),
	FIELD_VALUE(oci_state, bundle, "bundle", .required = true),
	FIELD_PAIRS(oci_state, annotations, "annotations"));

const struct schema oci_process_state_schema = SCHEMA(oci_process_state, NULL,
	FIELD_VALUE(oci_process_state, version, "ociVersion", .required = true),
	FIELD_VALUES(oci_process_state, fds, "fds"),
	FIELD_VALUE(oci_process_state, pid, "pid", .required = true),
	FIELD_VALUE(oci_process_state, metadata, "metadata"),
	FIELD_NESTED(oci_process_state, state, "state", FIELD_INLINE, oci_state_schema, .required = true));
/* clang-format on */
