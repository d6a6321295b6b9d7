/* schema_encode(): writes a struct as JSON, as a field table describes. */
#include <string.h>

#include "json/schema.h"

static void encode_flags(struct json_writer *out, const char *key, const struct named_value *names,
			 uint32_t flags)
{
	json_open_array(out, key);
	for (; names->name; names++)
		if (flags & names->value)
			json_put_string(out, NULL, names->name);
	json_close_array(out);
}

static void encode_kind(struct json_writer *out, const char *key, const struct field *field,
			const void *value)
{
	switch (field->kind) {
	case FIELD_STRING:
		json_put_string(out, key, *(const char *const *)value ?: "");
		break;
	case FIELD_BOOL:
		json_put_bool(out, key, *(const bool *)value);
		break;
	case FIELD_I32:
		json_put_signed(out, key, *(const int32_t *)value);
		break;
	case FIELD_U32:
		json_put_unsigned(out, key, *(const uint32_t *)value);
		break;
	case FIELD_I64:
		json_put_signed(out, key, *(const int64_t *)value);
		break;
	case FIELD_U64:
		json_put_unsigned(out, key, *(const uint64_t *)value);
		break;
	case FIELD_OPT_BOOL:
		json_put_bool(out, key, ((const struct opt_bool *)value)->value);
		break;
	case FIELD_OPT_U32:
		json_put_unsigned(out, key, ((const struct opt_u32 *)value)->value);
		break;
	case FIELD_OPT_I64:
		json_put_signed(out, key, ((const struct opt_i64 *)value)->value);
		break;
	case FIELD_OPT_U64:
		json_put_unsigned(out, key, ((const struct opt_u64 *)value)->value);
		break;
	case FIELD_ENUM:
		json_put_string(out, key,
				named_value_name(field->names, *(const uint32_t *)value) ?: "");
		break;
	case FIELD_FLAGS:
		encode_flags(out, key, field->names, *(const uint32_t *)value);
		break;
	case FIELD_OBJECT:
		schema_encode(out, key, field->type, value);
		break;
	case FIELD_NODE:
		break;
	}
}

static bool is_empty(const struct field *field, const char *value)
{
	static const char zeros[sizeof(uint64_t)];
	LIST(const char) list;

	if (field->shape == FIELD_POINTER)
		return memcmp(value, zeros, sizeof(void *)) == 0;
	if (field->shape != FIELD_INLINE) {
		memcpy(&list, value, sizeof list);
		return list.count == 0;
	}
	if (field->kind >= FIELD_OPT_BOOL && field->kind <= FIELD_OPT_U64)
		return !*(const bool *)value; /* `set` is the first member of every opt_* struct */
	if (field->kind != FIELD_OBJECT)
		return memcmp(value, zeros, field_size(field)) == 0;

	for (const struct field *inner = field->type->fields; inner->key; inner++)
		if (!is_empty(inner, value + inner->offset))
			return false;
	return true;
}

static void encode_field(struct json_writer *out, const struct field *field, const char *value)
{
	LIST(const char) list;
	size_t size = field_size(field);

	switch (field->shape) {
	case FIELD_INLINE:
		encode_kind(out, field->key, field, value);
		break;
	case FIELD_POINTER:
		memcpy(&value, value, sizeof(void *));
		if (value)
			encode_kind(out, field->key, field, value);
		break;
	case FIELD_LIST:
		memcpy(&list, value, sizeof list);
		json_open_array(out, field->key);
		for (size_t i = 0; i < list.count; i++)
			encode_kind(out, NULL, field, list.items + i * size);
		json_close_array(out);
		break;
	case FIELD_MAP:
		memcpy(&list, value, sizeof list);
		json_open_object(out, field->key);
		for (size_t i = 0; i < list.count; i++) {
			const char *entry = list.items + i * size;
			size_t skip =
				field->kind == FIELD_STRING ? offsetof(struct pair, value) : 0;
			encode_kind(out, *(const char *const *)entry, field, entry + skip);
		}
		json_close_object(out);
		break;
	}
}

void schema_encode(struct json_writer *out, const char *key, const struct schema *type,
		   const void *object)
{
	json_open_object(out, key);
	for (const struct field *field = type->fields; field->key; field++) {
		const char *value = (const char *)object + field->offset;
		if (field->required || field->always || !is_empty(field, value))
			encode_field(out, field, value);
	}
	json_close_object(out);
}

char *schema_to_text(struct arena *arena, const struct schema *type, const void *object,
		     enum json_style style)
{
	struct json_writer *out = json_begin(style);
	schema_encode(out, NULL, type, object);
	return json_finish(out, arena);
}
