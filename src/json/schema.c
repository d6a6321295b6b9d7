#include "json/schema.h"

#include <string.h>

const char *named_value_name(const struct named_value *names, uint32_t value)
{
	for (; names->name; names++)
		if (names->value == value)
			return names->name;
	return NULL;
}

const struct named_value *named_value_find(const struct named_value *names, const char *name)
{
	for (; names->name; names++)
		if (strcmp(names->name, name) == 0)
			return names;
	return NULL;
}

size_t field_size(const struct field *field)
{
	static const size_t sizes[] = {
		[FIELD_STRING] = sizeof(char *),
		[FIELD_BOOL] = sizeof(bool),
		[FIELD_I32] = sizeof(int32_t),
		[FIELD_U32] = sizeof(uint32_t),
		[FIELD_I64] = sizeof(int64_t),
		[FIELD_U64] = sizeof(uint64_t),
		[FIELD_OPT_BOOL] = sizeof(struct opt_bool),
		[FIELD_OPT_U32] = sizeof(struct opt_u32),
		[FIELD_OPT_I64] = sizeof(struct opt_i64),
		[FIELD_OPT_U64] = sizeof(struct opt_u64),
		[FIELD_NODE] = sizeof(void *),
		[FIELD_ENUM] = sizeof(uint32_t),
		[FIELD_FLAGS] = sizeof(uint32_t),
	};

	if (field->kind == FIELD_OBJECT)
		return field->type->size;
	return field->shape == FIELD_MAP ? sizeof(struct pair) : sizes[field->kind];
}

const char *schema_check_absolute(const void *value)
{
	const char *path = *(const char *const *)value;
	return path[0] == '/' ? NULL : "expected an absolute path";
}
