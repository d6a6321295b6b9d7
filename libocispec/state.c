#include "libocispec/state.h"

const struct oci_name oci_status_names[] = {
	{ "creating", OCI_CREATING }, { "created", OCI_CREATED }, { "running", OCI_RUNNING },
	{ "paused", OCI_PAUSED },     { "stopped", OCI_STOPPED }, { 0 },
};

/* clang-format off */
const struct oci_type oci_state_type = OCI_TYPE(oci_state, NULL,
	OCI_VALUE(oci_state, version, "ociVersion", .required = true),
	OCI_VALUE(oci_state, id, "id", .required = true),
	OCI_NAMED(oci_state, status, "status", OCI_ENUM, oci_status_names, .required = true),
	OCI_VALUE(oci_state, pid, "pid"),
	OCI_VALUE(oci_state, bundle, "bundle", .required = true),
	OCI_PAIRS(oci_state, annotations, "annotations"));

const struct oci_type oci_process_state_type = OCI_TYPE(oci_process_state, NULL,
	OCI_VALUE(oci_process_state, version, "ociVersion", .required = true),
	OCI_VALUES(oci_process_state, fds, "fds"),
	OCI_VALUE(oci_process_state, pid, "pid", .required = true),
	OCI_VALUE(oci_process_state, metadata, "metadata"),
	OCI_NESTED(oci_process_state, state, "state", OCI_INLINE, oci_state_type, .required = true));
/* clang-format on */
