/* Field tables that tie C structs to JSON objects, and the two walkers over them. */
#pragma once

#include "libocispec/json_read.h"
#include "libocispec/json_write.h"

/* For fields where "absent" and zero mean different things. */
struct oci_opt_bool {
	bool set, value;
};

struct oci_opt_u32 {
	bool set;
	uint32_t value;
};

struct oci_opt_i64 {
	bool set;
	int64_t value;
};

struct oci_opt_u64 {
	bool set;
	uint64_t value;
};

struct oci_pair {
	const char *key, *value;
};

typedef LIST(const char *) oci_strings;
typedef LIST(struct oci_pair) oci_pairs;

/* A word of the specification and the kernel's number for it.  Tables end with a NULL name. */
struct oci_name {
	const char *name;
	uint32_t value;
};

enum oci_kind {
	OCI_STRING,
	OCI_BOOL,
	OCI_I32,
	OCI_U32,
	OCI_I64,
	OCI_U64,
	OCI_OPT_BOOL,
	OCI_OPT_U32,
	OCI_OPT_I64,
	OCI_OPT_U64,
	OCI_NODE,   /* left as JSON, for values that have several forms; never encoded */
	OCI_ENUM,   /* one of `names`, held as its uint32_t value */
	OCI_FLAGS,  /* an array of `names`, held as the OR of their values */
	OCI_OBJECT, /* a struct that `type` describes */
};

enum oci_shape {
	OCI_INLINE,
	OCI_POINTER, /* NULL when absent */
	OCI_LIST,
	OCI_MAP, /* a LIST of oci_pair, or of structs that begin with `const char *key` */
};

struct oci_field {
	const char *key;
	size_t offset;
	enum oci_kind kind;
	enum oci_shape shape;
	bool required;
	bool always;      /* encoded even when zero */
	int64_t min, max; /* narrower than the C type's range, unless both are 0 */
	const struct oci_name *names;
	const struct oci_type *type;
	/* Sees each decoded value (each element, in a list).  Returns what is wrong, or NULL. */
	const char *(*check)(const void *value);
};

struct oci_type {
	size_t size;
	const struct oci_field *fields; /* at most 64, ending with a NULL key */
	const char *(*check)(const void *object);
};

/* The kind comes from the member's C type, so table and struct cannot disagree. */
/* clang-format off */
#define OCI_KIND_OF(value)                                                        \
	_Generic(value,                                                           \
		const char *: OCI_STRING, bool: OCI_BOOL,                         \
		int32_t: OCI_I32, uint32_t: OCI_U32,                              \
		int64_t: OCI_I64, uint64_t: OCI_U64,                              \
		struct oci_opt_bool: OCI_OPT_BOOL, struct oci_opt_u32: OCI_OPT_U32, \
		struct oci_opt_i64: OCI_OPT_I64, struct oci_opt_u64: OCI_OPT_U64, \
		const struct json_node *: OCI_NODE)

#define OCI_MEMBER(tag, member) (((struct tag *)0)->member)
#define OCI_ENTRY(tag, member, name, ...) \
	{ .key = (name), .offset = offsetof(struct tag, member), __VA_ARGS__ }

/* Each takes the struct's tag, the member, the JSON key and any more oci_field initialisers. */
#define OCI_VALUE(tag, member, name, ...) \
	OCI_ENTRY(tag, member, name, .kind = OCI_KIND_OF(OCI_MEMBER(tag, member)), __VA_ARGS__)
#define OCI_VALUES(tag, member, name, ...)              \
	OCI_ENTRY(tag, member, name, .shape = OCI_LIST, \
		  .kind = OCI_KIND_OF(*OCI_MEMBER(tag, member).items), __VA_ARGS__)
#define OCI_PAIRS(tag, member, name, ...)              \
	OCI_ENTRY(tag, member, name, .shape = OCI_MAP, \
		  .kind = _Generic(OCI_MEMBER(tag, member), oci_pairs: OCI_STRING), __VA_ARGS__)
#define OCI_NAMED(tag, member, name, how, table, ...)  \
	OCI_ENTRY(tag, member, name, .names = (table), \
		  .kind = _Generic(OCI_MEMBER(tag, member), uint32_t: (how)), __VA_ARGS__)
#define OCI_NESTED(tag, member, name, how, child, ...) \
	OCI_ENTRY(tag, member, name, .kind = OCI_OBJECT, .shape = (how), .type = &(child), __VA_ARGS__)

/* The oci_type of `struct tag`: its check or NULL, then its fields. */
#define OCI_TYPE(tag, checker, ...) \
	{ sizeof(struct tag), (const struct oci_field[]){ __VA_ARGS__, { 0 } }, (checker) }
/* clang-format on */

struct oci_decoder {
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
int oci_decode(const struct oci_decoder *decoder, const struct json_node *node,
	       const struct oci_type *type, void *out, struct json_error *err);

/* Writes an object, leaving out members that are zero. */
void oci_encode(struct json_writer *out, const char *key, const struct oci_type *type,
		const void *object);

/* The whole text of one object. */
char *oci_to_text(struct arena *arena, const struct oci_type *type, const void *object,
		  enum json_style style);

/* Both return NULL when there is none. */
const char *oci_name_of(const struct oci_name *names, uint32_t value);
const struct oci_name *oci_name_find(const struct oci_name *names, const char *name);

/* The size of one element of a field. */
size_t oci_field_size(const struct oci_field *field);

/* A field check for strings. */
const char *oci_check_absolute(const void *value);
