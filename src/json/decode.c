/* schema_decode(): fills a struct from parsed JSON, as a field table describes. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "json/schema.h"

static int expect(const struct schema_decoder *d, const struct json_node *node, enum json_type type,
		  struct json_error *err)
{
	if (node->type == type)
		return 0;
	return json_fail(d->doc, node, err, "expected %s, found %s", json_type_name(type),
			 json_type_name(node->type));
}

/* Stores a number in *bits if it is whole, and in the range of the C type and of the field. */
static int read_integer(const struct schema_decoder *d, const struct json_node *node,
			const struct field *field, uint64_t *bits, struct json_error *err)
{
	static const struct {
		int64_t min;
		uint64_t max;
	} ranges[] = {
		[FIELD_I32] = { INT32_MIN, INT32_MAX },     [FIELD_I64] = { INT64_MIN, INT64_MAX },
		[FIELD_OPT_I64] = { INT64_MIN, INT64_MAX }, [FIELD_U32] = { 0, UINT32_MAX },
		[FIELD_OPT_U32] = { 0, UINT32_MAX },        [FIELD_U64] = { 0, UINT64_MAX },
		[FIELD_OPT_U64] = { 0, UINT64_MAX },
	};
	bool narrowed = field->min || field->max;
	int64_t min = narrowed ? field->min : ranges[field->kind].min;
	uint64_t max = narrowed ? (uint64_t)field->max : ranges[field->kind].max;

	if (expect(d, node, JSON_NUMBER, err) < 0)
		return -EINVAL;

	char *end;
	bool fits;
	errno = 0;
	if (node->text[0] == '-') {
		int64_t value = strtoll(node->text, &end, 10);
		fits = value >= min;
		*bits = (uint64_t)value;
	} else {
		*bits = strtoull(node->text, &end, 10);
		fits = *bits <= max && (min < 0 || *bits >= (uint64_t)min);
	}
	if (fits && !errno && !*end)
		return 0;
	return json_fail(d->doc, node, err,
			 "expected a whole number from %" PRId64 " to %" PRIu64 ", found %.40s",
			 min, max, node->text);
}

static int decode_integer(const struct schema_decoder *d, const struct json_node *node,
			  const struct field *field, void *out, struct json_error *err)
{
	uint64_t bits = 0;
	if (read_integer(d, node, field, &bits, err) < 0)
		return -EINVAL;

	if (field->kind == FIELD_I32 || field->kind == FIELD_U32)
		*(uint32_t *)out = (uint32_t)bits;
	else if (field->kind == FIELD_OPT_U32)
		*(struct opt_u32 *)out = (struct opt_u32){ true, (uint32_t)bits };
	else if (field->kind == FIELD_OPT_I64)
		*(struct opt_i64 *)out = (struct opt_i64){ true, (int64_t)bits };
	else if (field->kind == FIELD_OPT_U64)
		*(struct opt_u64 *)out = (struct opt_u64){ true, bits };
	else
		*(uint64_t *)out = bits;
	return 0;
}

/* Looks the string up in `names`, and ORs its value into *out. */
static int decode_name(const struct schema_decoder *d, const struct json_node *node,
		       const struct named_value *names, uint32_t *out, struct json_error *err)
{
	if (expect(d, node, JSON_STRING, err) < 0)
		return -EINVAL;

	const struct named_value *found = named_value_find(names, node->text);
	if (found) {
		*out |= found->value;
		return 0;
	}
	const char *choices = names->name;
	while ((++names)->name)
		choices = arena_printf(d->arena, "%s, %s", choices, names->name);
	return json_fail(d->doc, node, err, "unknown value \"%.64s\"; expected one of %s",
			 node->text, choices);
}

static int decode_kind(const struct schema_decoder *d, const struct json_node *node,
		       const struct field *field, void *out, struct json_error *err)
{
	bool truth = node->type == JSON_BOOL && node->text[0] == 't';

	switch (field->kind) {
	case FIELD_STRING:
		*(const char **)out = node->text;
		if (node->type == JSON_STRING && memchr(node->text, '\0', node->count))
			return json_fail(d->doc, node, err, "this string may not contain NUL");
		return expect(d, node, JSON_STRING, err);
	case FIELD_BOOL:
		*(bool *)out = truth;
		return expect(d, node, JSON_BOOL, err);
	case FIELD_OPT_BOOL:
		*(struct opt_bool *)out = (struct opt_bool){ true, truth };
		return expect(d, node, JSON_BOOL, err);
	case FIELD_NODE:
		*(const struct json_node **)out = node;
		return 0;
	case FIELD_ENUM:
		return decode_name(d, node, field->names, out, err);
	case FIELD_FLAGS:
		if (expect(d, node, JSON_ARRAY, err) < 0)
			return -EINVAL;
		for (const struct json_node *item = node->child; item; item = item->next)
			if (decode_name(d, item, field->names, out, err) < 0)
				return -EINVAL;
		return 0;
	case FIELD_OBJECT:
		return schema_decode(d, node, field->type, out, err);
	default:
		return decode_integer(d, node, field, out, err);
	}
}

static int decode_element(const struct schema_decoder *d, const struct json_node *node,
			  const struct field *field, void *out, struct json_error *err)
{
	void *value = out;
	if (field->shape == FIELD_MAP) {
		*(const char **)out = node->key;
		if (field->kind == FIELD_STRING)
			value = &((struct pair *)out)->value;
	}
	if (decode_kind(d, node, field, value, err) < 0)
		return -EINVAL;

	const char *problem = field->check ? field->check(out) : NULL;
	return problem ? json_fail(d->doc, node, err, "%s", problem) : 0;
}

static int decode_field(const struct schema_decoder *d, const struct json_node *node,
			const struct field *field, void *out, struct json_error *err)
{
	size_t size = field_size(field);

	if (field->shape == FIELD_INLINE)
		return decode_element(d, node, field, out, err);
	if (field->shape == FIELD_POINTER) {
		void *object = arena_alloc(d->arena, 1, size);
		memcpy(out, &object, sizeof object);
		return decode_element(d, node, field, object, err);
	}

	if (expect(d, node, field->shape == FIELD_LIST ? JSON_ARRAY : JSON_OBJECT, err) < 0)
		return -EINVAL;
	/* One more element, for the zeroed one that ends every LIST. */
	LIST(char) list = { .items = arena_alloc(d->arena, node->count + 1, size) };
	for (const struct json_node *item = node->child; item; item = item->next)
		if (decode_element(d, item, field, list.items + size * list.count++, err) < 0)
			return -EINVAL;
	memcpy(out, &list, sizeof list);
	return 0;
}

static const struct field *find_field(const struct schema_decoder *d, const struct schema *type,
				      const struct json_node *member)
{
	for (const struct field *field = type->fields; field->key; field++)
		if (strcmp(field->key, member->key) == 0)
			return field;

	for (const struct field *field = type->fields; field->key && !d->strict; field++) {
		if (strcasecmp(field->key, member->key) != 0)
			continue;
		if (d->warn)
			d->warn(arena_printf(d->arena, "%s: taking key \"%s\" for \"%s\"",
					     d->doc->name, member->key, field->key));
		return field;
	}
	return NULL;
}

static int refuse_key(const struct schema_decoder *d, const struct schema *type,
		      const struct json_node *member, struct json_error *err)
{
	const char *keys = type->fields[0].key;
	for (const struct field *field = type->fields + 1; field->key; field++)
		keys = arena_printf(d->arena, "%s, %s", keys, field->key);
	return json_fail(d->doc, member, err, "unknown key; expected one of %s", keys);
}

/*
 * Returns whether a member counts as missing.  Engines written in Go send null for an empty list
 * and "" for an unset string.
 */
static bool is_absent(const struct field *field, const struct json_node *member)
{
	if (field->always && field->kind == FIELD_U32)
		return false; /* a null uid must be an error: if absent, it would be 0, root */

	bool textual = field->kind == FIELD_STRING || field->kind == FIELD_ENUM;
	return member->type == JSON_NULL || (textual && field->shape == FIELD_INLINE &&
					     member->type == JSON_STRING && !member->count);
}

/*
 * Decodes the version field ahead of the others, wherever it is in the object.  A file of another
 * version is then reported as such, and not by some field that differs in that version.
 */
static int decode_version(const struct schema_decoder *d, const struct json_node *node,
			  const struct field *field, void *out, struct json_error *err)
{
	for (const struct json_node *member = node->child; member; member = member->next)
		if (strcmp(member->key, field->key) == 0 && !is_absent(field, member))
			return decode_field(d, member, field, (char *)out + field->offset, err);
	return 0;
}

int schema_decode(const struct schema_decoder *d, const struct json_node *node,
		  const struct schema *type, void *out, struct json_error *err)
{
	uint64_t seen = 0, given = 0; /* a bit for each field: has a key, and has a value */

	if (expect(d, node, JSON_OBJECT, err) < 0)
		return -EINVAL;
	if (type->fields[0].check && decode_version(d, node, type->fields, out, err) < 0)
		return -EINVAL;

	for (const struct json_node *member = node->child; member; member = member->next) {
		const struct field *field = find_field(d, type, member);
		if (!field && d->strict)
			return refuse_key(d, type, member, err);
		if (!field)
			continue;

		uint64_t bit = UINT64_C(1) << (field - type->fields);
		if (seen & bit)
			return json_fail(d->doc, member, err, "a second key for \"%s\"",
					 field->key);
		seen |= bit;
		if (is_absent(field, member))
			continue;
		given |= bit;
		if (decode_field(d, member, field, (char *)out + field->offset, err) < 0)
			return -EINVAL;
	}

	for (const struct field *field = type->fields; field->key; field++, given >>= 1)
		if (field->required && !(given & 1))
			return json_fail(d->doc, node, err, "\"%s\" is missing or empty",
					 field->key);

	const char *problem = type->check ? type->check(out) : NULL;
	return problem ? json_fail(d->doc, node, err, "%s", problem) : 0;
}
