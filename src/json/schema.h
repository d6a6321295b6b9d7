/* Field tables that map C structs to JSON objects, and the decoder and encoder that use them. */
#pragma once

#include "json/read.h"
#include "json/write.h"

/* For fields where "absent" and zero mean different things. */
struct opt_bool {
	bool set, value;
};

struct opt_u32 {
	bool set;
	uint32_t value;
};

struct opt_i64 {
	bool set;
	int64_t value;
};

struct opt_u64 {
	bool set;
	uint64_t value;
};

/* A name in JSON and the number that it stands for.  A table ends with a NULL name. */
struct named_value {
	const char *name;
	uint32_t value;
};

/* The type of a field's values. */
enum field_kind {
	FIELD_STRING,
	FIELD_BOOL,
	FIELD_I32,
	FIELD_U32,
	FIELD_I64,
	FIELD_U64,
	FIELD_OPT_BOOL,
	FIELD_OPT_U32,
	FIELD_OPT_I64,
	FIELD_OPT_U64,
	FIELD_NODE,   /* left as JSON, for values that have several forms; never encoded */
	FIELD_ENUM,   /* one of `names`, held as its uint32_t value */
	FIELD_FLAGS,  /* an array of `names`, held as the OR of their values */
	FIELD_OBJECT, /* a struct that `type` describes */
};

/* How a struct member holds its values: one in place, one behind a pointer, or several. */
enum field_shape {
	FIELD_INLINE,
	FIELD_POINTER, /* NULL when absent */
	FIELD_LIST,
	FIELD_MAP, /* a LIST of pair, or of structs that begin with `const char *key` */
};

/*
 * One struct member and its JSON key.  Write these with the FIELD_* macros below.  Keep it small:
 * every command copies each page of the tables at its start, to relocate their pointers.
 */
struct field {
	const char *key;
	uint32_t offset;
	enum field_kind kind : 8;
	enum field_shape shape : 8;
	bool required;
	bool always;      /* encoded even when zero; for a uint32_t, null is also an error */
	int64_t min, max; /* the allowed range; both 0 means that of the C type */
	const struct named_value *names;
	const struct schema *type;
	/* Validates a decoded value, or each element of a list.  Returns the problem, or NULL. */
	const char *(*check)(const void *value);
};

/* Describes a struct.  `check`, if set, validates the whole struct after it is decoded. */
struct schema {
	size_t size;
	const struct field *fields; /* at most 64, ending with a NULL key */
	const char *(*check)(const void *object);
};

/* The kind comes from the member's C type, so table and struct cannot disagree. */
/* clang-format off */
#define FIELD_KIND_OF(value)                                                        \
	_Generic(value,                                                           \
		const char *: FIELD_STRING, bool: FIELD_BOOL,                         \
		int32_t: FIELD_I32, uint32_t: FIELD_U32,                              \
		int64_t: FIELD_I64, uint64_t: FIELD_U64,                              \
		struct opt_bool: FIELD_OPT_BOOL, struct opt_u32: FIELD_OPT_U32, \
		struct opt_i64: FIELD_OPT_I64, struct opt_u64: FIELD_OPT_U64, \
		const struct json_node *: FIELD_NODE)

#define FIELD_MEMBER(tag, member) (((struct tag *)0)->member)
#define FIELD_ENTRY(tag, member, name, ...) \
	{ .key = (name), .offset = offsetof(struct tag, member), __VA_ARGS__ }

/*
 * Entries of a field table.  Each takes the struct's tag, the member and the JSON key, and last any
 * more initialisers of struct field.  FIELD_VALUE is for a scalar or string, FIELD_VALUES for a
 * LIST of those, and FIELD_PAIRS for a pair_list.  FIELD_NAMED also takes FIELD_ENUM or FIELD_FLAGS
 * and a named_value table, and FIELD_NESTED a field_shape and the nested struct's schema.
 */
#define FIELD_VALUE(tag, member, name, ...) \
	FIELD_ENTRY(tag, member, name, .kind = FIELD_KIND_OF(FIELD_MEMBER(tag, member)), __VA_ARGS__)
#define FIELD_VALUES(tag, member, name, ...)              \
	FIELD_ENTRY(tag, member, name, .shape = FIELD_LIST, \
		  .kind = FIELD_KIND_OF(*FIELD_MEMBER(tag, member).items), __VA_ARGS__)
#define FIELD_PAIRS(tag, member, name, ...)              \
	FIELD_ENTRY(tag, member, name, .shape = FIELD_MAP, \
		  .kind = _Generic(FIELD_MEMBER(tag, member), pair_list: FIELD_STRING), __VA_ARGS__)
#define FIELD_NAMED(tag, member, name, how, table, ...)  \
	FIELD_ENTRY(tag, member, name, .names = (table), \
		  .kind = _Generic(FIELD_MEMBER(tag, member), uint32_t: (how)), __VA_ARGS__)
#define FIELD_NESTED(tag, member, name, how, child, ...) \
	FIELD_ENTRY(tag, member, name, .kind = FIELD_OBJECT, .shape = (how), .type = &(child), __VA_ARGS__)

/* Defines the schema of `struct tag` from its check function, or NULL, and its fields. */
#define SCHEMA(tag, checker, ...) \
	{ sizeof(struct tag), (const struct field[]){ __VA_ARGS__, { 0 } }, (checker) }
/* clang-format on */

struct schema_decoder {
	struct arena *arena;
	const struct json_document *doc;
	/*
	 * Makes an unknown key an error, for this project's own formats.  Otherwise it is ignored,
	 * as the OCI specification requires, and a key in the wrong case is accepted with a
	 * warning, because Go's parser accepts it.
	 */
	bool strict;
	void (*warn)(const char *text); /* may be NULL */
};

/*
 * Fills `out`, which must be zeroed, from a JSON object.  Returns 0 or -EINVAL.
 *
 * A null member counts as absent, and so does an empty string outside lists and maps.  A wrong type
 * is always an error.  If the schema's first field has a check function, as a version field does,
 * that field is decoded before the others.
 */
int schema_decode(const struct schema_decoder *decoder, const struct json_node *node,
		  const struct schema *type, void *out, struct json_error *err);

/* Writes a struct as a JSON object.  Omits empty members, unless `required` or `always`. */
void schema_encode(struct json_writer *out, const char *key, const struct schema *type,
		   const void *object);

/* Returns a struct as JSON text that ends with a newline. */
char *schema_to_text(struct arena *arena, const struct schema *type, const void *object,
		     enum json_style style);

/* Returns the name of `value` in the table, or NULL. */
const char *named_value_name(const struct named_value *names, uint32_t value);

/* Returns the table's entry for `name`, or NULL. */
const struct named_value *named_value_find(const struct named_value *names, const char *name);

/* Returns the size in bytes of one value of a field. */
size_t field_size(const struct field *field);

/* Checks that a string is an absolute path.  For use as a field's `check`. */
const char *schema_check_absolute(const void *value);
