#include "libocispec/schema.h"

#include <string.h>

const char *oci_name_of(const struct oci_name *names, uint32_t value)
{
	for (; names->name; names++)
		if (names->value == value)
			return names->name;
	return NULL;
}

const struct oci_name *oci_name_find(const struct oci_name *names, const char *name)
{
	for (; names->name; names++)
		if (strcmp(names->name, name) == 0)
			return names;
	return NULL;
}

size_t oci_field_size(const struct oci_field *field)
{
	static const size_t sizes[] = {
		[OCI_STRING] = sizeof(char *),
		[OCI_BOOL] = sizeof(bool),
		[OCI_I32] = sizeof(int32_t),
		[OCI_U32] = sizeof(uint32_t),
		[OCI_I64] = sizeof(int64_t),
		[OCI_U64] = sizeof(uint64_t),
		[OCI_OPT_BOOL] = sizeof(struct oci_opt_bool),
		[OCI_OPT_U32] = sizeof(struct oci_opt_u32),
		[OCI_OPT_I64] = sizeof(struct oci_opt_i64),
		[OCI_OPT_U64] = sizeof(struct oci_opt_u64),
		[OCI_NODE] = sizeof(void *),
		[OCI_ENUM] = sizeof(uint32_t),
		[OCI_FLAGS] = sizeof(uint32_t),
	};

	if (field->kind == OCI_OBJECT)
		return field->type->size;
	return field->shape == OCI_MAP ? sizeof(struct oci_pair) : sizes[field->kind];
}

const char *oci_check_absolute(const void *value)
{
	const char *path = *(const char *const *)value;
	return path[0] == '/' ? NULL : "expected an absolute path";
}
