#include "protocol/runner_spec.h"

#include "base/file.h"

static const char *check_version(const void *value)
{
	if (*(const uint32_t *)value <= RUNNER_SPEC_VERSION)
		return NULL;
	return "too new for this container's runner, which is from an older sbx-runtime; "
	       "create the container again";
}

/* clang-format off */
const struct schema runner_spec_schema = SCHEMA(runner_spec, NULL,
	FIELD_VALUE(runner_spec, version, "version", .check = check_version),
	FIELD_NESTED(runner_spec, config, "config", FIELD_INLINE, oci_config_schema),
	FIELD_NESTED(runner_spec, profile, "profile", FIELD_INLINE, profile_schema),
	FIELD_VALUES(runner_spec, filters[0], "first_filter"),
	FIELD_VALUES(runner_spec, filters[1], "second_filter"),
	FIELD_VALUE(runner_spec, sealed_network, "sealed_network"),
	FIELD_VALUE(runner_spec, reaper, "reaper"),
	FIELD_VALUE(runner_spec, idle, "idle"));
/* clang-format on */

int runner_spec_parse(struct arena *arena, struct file_text text, struct runner_spec *spec,
		      struct error *err)
{
	struct json_document doc = { "the runner spec", text.data, text.size, .raw_strings = true };
	struct json_error fault;

	spec->version = 1;
	if (json_parse(arena, &doc, &fault) < 0 ||
	    schema_decode(&(struct schema_decoder){ arena, &doc }, doc.root, &runner_spec_schema,
			  spec, &fault) < 0)
		return error_set(err, EINVAL, "%s", fault.text);
	return spec->config.process ? 0 : error_set(err, EINVAL, "the runner spec has no process");
}
