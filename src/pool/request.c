#include "pool/request.h"

#include <inttypes.h>
#include <resolv.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

enum { MIB = 1 << 20 };
enum { LEAST_TIMEOUT_MS = 1000, USUAL_TIMEOUT_MS = 5000, MOST_TIMEOUT_MS = 30000 };
enum { LEAST_MEMORY = 64 * MIB, USUAL_MEMORY = 256 * MIB, MOST_MEMORY = 1024 * MIB };

/*
 * A request as decoded.  Fields whose bounds depend on the profile or on other fields stay nodes.
 */
struct fields {
	struct request request;
	const struct json_node *id, *timeout, *memory, *files, *collect;
};

static bool is_id(const struct json_node *node)
{
	char *end;

	if (node->type != JSON_NUMBER)
		return node->type == JSON_STRING;
	errno = 0;
	strtoll(node->text, &end, 10);
	return !errno && !*end;
}

static const char *check_id(const void *value)
{
	return is_id(*(const struct json_node *const *)value) ?
		       NULL :
		       "expected a string or a whole number";
}

/* clang-format off */
static const struct schema fields_schema = SCHEMA(fields, NULL,
	FIELD_VALUE(fields, id, "id", .check = check_id),
	FIELD_VALUE(fields, request.code, "code_script", .required = true),
	FIELD_NAMED(fields, request.language, "language", FIELD_ENUM, language_names),
	FIELD_VALUE(fields, timeout, "timeout_seconds"),
	FIELD_VALUE(fields, memory, "memory_limit_mb"),
	FIELD_VALUE(fields, request.input, "stdin"),
	FIELD_VALUE(fields, files, "files"),
	FIELD_VALUE(fields, collect, "collect"));
/* clang-format on */

struct reading {
	struct arena *arena;
	struct json_document doc;
	struct json_error fault;
	bool is_object;
};

#define REFUSE(r, node, ...) json_fail(&(r)->doc, node, &(r)->fault, __VA_ARGS__)

/* Returns a request's default limit, and sets *most to its maximum.  "none" gives the maximum. */
static uint64_t bound(const struct profile *profile, enum limit kind, uint64_t usual,
		      uint64_t *most)
{
	if (profile_names_limit(profile, kind))
		usual = profile->limits.of[kind];
	*most = profile->max_limits.of[kind] ?: MAX(*most, usual);
	return limit_lower(usual, *most);
}

struct request_bounds request_bounds_of(const struct profile *profile)
{
	uint64_t max_timeout_ms = MOST_TIMEOUT_MS, max_memory = MOST_MEMORY;
	uint64_t timeout_ms = bound(profile, LIMIT_TIMEOUT, USUAL_TIMEOUT_MS, &max_timeout_ms);
	uint64_t memory = bound(profile, LIMIT_MEMORY, USUAL_MEMORY, &max_memory);

	return (struct request_bounds){ max_timeout_ms, max_memory, timeout_ms, memory };
}

/* Reads a number of `unit`s into *value.  Leaves *value unchanged if `node` is NULL. */
static int read_amount(struct reading *r, const struct json_node *node, double unit, uint64_t least,
		       uint64_t most, uint64_t *value)
{
	if (!node)
		return 0;

	bool number = node->type == JSON_NUMBER;
	double amount = number ? strtod(node->text, NULL) * unit : 0;
	double low = (double)MIN(least, most), high = (double)most;
	if (amount < low || amount > high)
		return REFUSE(r, node, "expected a number from %.10g to %.10g, found %.40s",
			      low / unit, high / unit,
			      number ? node->text : json_type_name(node->type));
	*value = (uint64_t)amount;
	return 0;
}

static int expect_strings(struct reading *r, const struct json_node *node, enum json_type type,
			  uint32_t most)
{
	if (node->type != type)
		return REFUSE(r, node, "expected %s, found %s", json_type_name(type),
			      json_type_name(node->type));
	if (node->count > most)
		return REFUSE(r, node, "more than the limit of %" PRIu32 " entries", most);
	for (const struct json_node *item = node->child; item; item = item->next)
		if (item->type != JSON_STRING)
			return REFUSE(r, item, "expected a string, found %s",
				      json_type_name(item->type));
	return 0;
}

/* Sets *path to `text`, cleaned and relative.  `text` may start with SANDBOX_HOME. */
static int read_path(struct reading *r, const struct json_node *node, const char *text,
		     const char **path)
{
	if (strlen(text) > REQUEST_MAX_PATH)
		return REFUSE(r, node, "a path is longer than %d bytes", REQUEST_MAX_PATH);
	if (text_starts(text, SANDBOX_HOME "/"))
		text += strlen(SANDBOX_HOME "/");

	*path = path_clean(r->arena, text) + 1; /* without the leading slash */
	if (*text == '/' || path_has_dotdot(text) || !**path || text[strlen(text) - 1] == '/')
		return REFUSE(r, node,
			      "expected the path of a file within " SANDBOX_HOME
			      ", without \"..\"");
	return 0;
}

static int read_files(struct reading *r, const struct json_node *node, struct request *request)
{
	TRY(expect_strings(r, node, JSON_OBJECT, REQUEST_MAX_FILES));
	for (const struct json_node *item = node->child; item; item = item->next) {
		struct request_file *file = LIST_PUSH(r->arena, &request->files);
		/* Four characters of base64 hold three bytes. */
		size_t room = strlen(item->text) / 4 * 3 + 3;
		unsigned char *data = arena_alloc(r->arena, 1, room);

		TRY(read_path(r, item, item->key, &file->name));
		if (text_equal(file->name, language_script(request->language)))
			return REFUSE(r, item, "code_script takes that name; choose another");

		int size = b64_pton(item->text, data, room);
		if (size < 0)
			return REFUSE(r, item, "expected base64, with its padding");
		file->data = (const char *)data;
		file->size = (size_t)size;
	}
	return 0;
}

static int read_patterns(struct reading *r, const struct json_node *node, struct request *request)
{
	TRY(expect_strings(r, node, JSON_ARRAY, REQUEST_MAX_PATTERNS));
	for (const struct json_node *item = node->child; item; item = item->next)
		TRY(read_path(r, item, item->text, LIST_PUSH(r->arena, &request->collect)));
	return 0;
}

static int read_request(struct reading *r, const struct request_bounds *bounds, struct fields *f)
{
	struct request *request = &f->request;

	TRY(json_parse(r->arena, &r->doc, &r->fault));
	r->is_object = r->doc.root->type == JSON_OBJECT;
	/* Find the id first, so that the answer to an invalid request has it too. */
	for (const struct json_node *member = r->doc.root->child; member; member = member->next)
		if (text_equal(member->key, "id") && is_id(member))
			request->id = member;

	TRY(schema_decode(&(struct schema_decoder){ r->arena, &r->doc, .strict = true },
			  r->doc.root, &fields_schema, f, &r->fault));
	TRY(read_amount(r, f->timeout, 1000 /* ms */, LEAST_TIMEOUT_MS, bounds->max_timeout_ms,
			&request->timeout_ms));
	TRY(read_amount(r, f->memory, MIB, LEAST_MEMORY, bounds->max_memory, &request->memory));
	if (f->files)
		TRY(read_files(r, f->files, request));
	return f->collect ? read_patterns(r, f->collect, request) : 0;
}

int request_parse(struct arena *arena, const struct request_bounds *bounds, const char *line,
		  size_t size, struct request *request, struct error *err)
{
	struct reading r = { arena, { "", line, size } };
	struct fields f = { { .timeout_ms = bounds->timeout_ms, .memory = bounds->memory } };

	int result = read_request(&r, bounds, &f);
	*request = f.request;
	if (result == 0)
		return 0;
	if (memchr(line, 0, size))
		return error_set(err, EINVAL, "column 1: it holds NUL bytes; save it as UTF-8");

	/* Skip the error's ":1:" prefix: the document has no name and only one line. */
	error_set(err, EINVAL, "column %s", r.fault.text + strlen(":1:"));
	return r.is_object ? -EINVAL : error_add(err, "write one JSON object on each line");
}
