/* Field tables that tie C structs to JSON objects, and the two walkers over them. */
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

/* A word of the specification and the kernel's number for it.  Tables end with a NULL name. */
struct named_value {
	const char *name;
	uint32_t value;
};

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

enum field_shape {
	FIELD_INLINE,
	FIELD_POINTER, /* NULL when absent */
	FIELD_LIST,
	FIELD_MAP, /* a LIST of pair, or of structs that begin with `const char *key` */
};

struct field {
	const char *key;
	size_t offset;
	enum field_kind kind;
	enum field_shape shape;
	bool required;
	bool always;      /* encoded even when zero */
	int64_t min, max; /* narrower than the C type's range, unless both are 0 */
	const struct named_value *names;
	const struct schema *type;
	/* Sees each decoded value (each element, in a list).  Returns what is wrong, or NULL. */
	const char *(*check)(const void *value);
};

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

/* Each takes the struct's tag, the member, the JSON key and any more field initialisers. */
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

/* The schema of `struct tag`: its check or NULL, then its fields. */
#define SCHEMA(tag, checker, ...) \
	{ sizeof(struct tag), (const struct field[]){ __VA_ARGS__, { 0 } }, (checker) }
/* clang-format on */

struct schema_decoder {
	struct arena *arena;
	const struct json_document *doc;
	/* For our own formats.  In OCI files an unknown key is ignored, as the specification asks,
	 * and a key in the wrong case is taken with a warning, as Go's readers take it. */
	bool strict;
	void (*warn)(const char *text); /* may be NULL */
};

/*
 * Fills `out`, which starts zeroed, from an object.  A null member counts as absent, and an empty
 * string as NULL outside lists and maps.  A wrong type is always an error.  If the type's first
 * field has a check, as a version does, that comes first.  Returns 0 or -EINVAL.
 */
int schema_decode(const struct schema_decoder *decoder, const struct json_node *node,
		  const struct schema *type, void *out, struct json_error *err);

/* Writes an object, leaving out members that are zero. */
void schema_encode(struct json_writer *out, const char *key, const struct schema *type,
		   const void *object);

/* The whole text of one object. */
char *schema_to_text(struct arena *arena, const struct schema *type, const void *object,
		     enum json_style style);

/* Both return NULL when there is none. */
const char *named_value_name(const struct named_value *names, uint32_t value);
const struct named_value *named_value_find(const struct named_value *names, const char *name);

/* The size of one element of a field. */
size_t field_size(const struct field *field);

/* A field check for strings. */
const char *schema_check_absolute(const void *value);
