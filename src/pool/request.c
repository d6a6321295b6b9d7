#include "pool/request.h"

#include <inttypes.h>
#include <resolv.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

enum { MIB = 1 << 20 };
enum { USUAL_TIMEOUT_MS = 5000, MOST_TIMEOUT_MS = 30000, MOST_CPU_TIME_MS = 86400000 };
enum { USUAL_COMPILE_TIMEOUT_MS = 60000, MOST_COMPILE_TIMEOUT_MS = 300000 };
enum { LEAST_MEMORY = 64 * MIB, USUAL_MEMORY = 256 * MIB, MOST_MEMORY = 1024 * MIB };

/* A stream, which a request gives either as text or as base64. */
struct stream_fields {
	const struct json_node *text, *base64;
};

struct case_fields {
	struct stream_fields input, expected;
};

/*
 * A request as decoded.  Fields stay nodes if their bounds depend on the profile or on other
 * fields, or if they may hold NUL.
 */
struct fields {
	struct request request;
	const struct json_node *id, *code, *language, *file_name, *files, *collect, *cases;
	const struct json_node *timeout, *compile_timeout, *cpu_time, *memory, *stack;
	struct stream_fields input;
	pair_list env;
};

static const struct named_value compare_names[] = {
	{ "lines", COMPARE_LINES },
	{ "exact", COMPARE_EXACT },
	{ "tokens", COMPARE_TOKENS },
	{ 0 },
};

static bool is_id(const struct json_node *node)
{
	char *end;

	if (node->type != JSON_NUMBER)
		return node->type == JSON_STRING && strlen(node->text) == node->count;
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
static const struct schema case_schema = SCHEMA(case_fields, NULL,
	FIELD_VALUE(case_fields, input.text, "stdin"),
	FIELD_VALUE(case_fields, input.base64, "stdin_base64"),
	FIELD_VALUE(case_fields, expected.text, "expected_stdout"),
	FIELD_VALUE(case_fields, expected.base64, "expected_stdout_base64"));

static const struct schema fields_schema = SCHEMA(fields, NULL,
	FIELD_VALUE(fields, id, "id", .check = check_id),
	FIELD_VALUE(fields, code, "code_script", .required = true),
	FIELD_VALUE(fields, language, "language"),
	FIELD_VALUE(fields, timeout, "timeout_seconds"),
	FIELD_VALUE(fields, memory, "memory_limit_mb"),
	FIELD_VALUE(fields, input.text, "stdin"),
	FIELD_VALUE(fields, files, "files"),
	FIELD_VALUE(fields, collect, "collect"),
	FIELD_VALUE(fields, cases, "cases"),
	FIELD_VALUES(fields, request.args, "args"),
	FIELD_PAIRS(fields, env, "env", .check = language_check_variable),
	FIELD_VALUE(fields, file_name, "file_name"),
	FIELD_NAMED(fields, request.compare, "compare", FIELD_ENUM, compare_names),
	FIELD_VALUE(fields, request.stop_on_failure, "stop_on_failure"),
	FIELD_VALUE(fields, cpu_time, "cpu_time_seconds"),
	FIELD_VALUE(fields, stack, "stack_limit_mb"),
	FIELD_VALUE(fields, input.base64, "stdin_base64"),
	FIELD_VALUE(fields, request.output_base64, "output_base64"),
	FIELD_VALUE(fields, compile_timeout, "compile_timeout_seconds"));
/* clang-format on */

struct reading {
	struct arena *arena;
	const struct request_bounds *bounds;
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

	return (struct request_bounds){
		max_timeout_ms,
		max_memory,
		timeout_ms,
		memory,
		.max_compile_timeout_ms =
			profile->max_limits.of[LIMIT_TIMEOUT] ?: MOST_COMPILE_TIMEOUT_MS,
		.cpu_time_ms = profile_limit(profile, LIMIT_CPU_TIME, 0 /* asked */),
		.max_cpu_time_ms = profile->max_limits.of[LIMIT_CPU_TIME],
		.max_bytes = REQUEST_USUAL_MAX_BYTES,
	};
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

static int read_limits(struct reading *r, struct fields *f)
{
	const struct request_bounds *bounds = r->bounds;
	struct request *request = &f->request;

	request->timeout_ms = bounds->timeout_ms;
	request->compile_timeout_ms = MIN(USUAL_COMPILE_TIMEOUT_MS, bounds->max_compile_timeout_ms);
	request->cpu_time_ms = bounds->cpu_time_ms;
	request->memory = bounds->memory;

	TRY(read_amount(r, f->timeout, 1000 /* ms */, 1, bounds->max_timeout_ms,
			&request->timeout_ms));
	TRY(read_amount(r, f->compile_timeout, 1000 /* ms */, 1, bounds->max_compile_timeout_ms,
			&request->compile_timeout_ms));
	TRY(read_amount(r, f->cpu_time, 1000 /* ms */, 1,
			bounds->max_cpu_time_ms ?: MOST_CPU_TIME_MS, &request->cpu_time_ms));
	TRY(read_amount(r, f->memory, MIB, LEAST_MEMORY, bounds->max_memory, &request->memory));
	return read_amount(r, f->stack, MIB, MIB, bounds->max_memory, &request->stack);
}

static int expect(struct reading *r, const struct json_node *node, enum json_type type)
{
	if (node->type == type)
		return 0;
	return REFUSE(r, node, "expected %s, found %s", json_type_name(type),
		      json_type_name(node->type));
}

static int expect_without_nul(struct reading *r, const struct json_node *node)
{
	TRY(expect(r, node, JSON_STRING));
	return strlen(node->text) < node->count ?
		       REFUSE(r, node, "this string may not contain NUL") :
		       0;
}

static int expect_entries(struct reading *r, const struct json_node *node, enum json_type type,
			  uint32_t most)
{
	TRY(expect(r, node, type));
	if (node->count > most)
		return REFUSE(r, node, "more than the limit of %" PRIu32 " entries", most);
	return 0;
}

static int read_base64(struct reading *r, const struct json_node *node, struct bytes *bytes)
{
	TRY(expect_without_nul(r, node));

	size_t room = node->count / 4 * 3 + 3; /* four characters hold three bytes */
	unsigned char *data = arena_alloc(r->arena, 1, room);
	int size = b64_pton(node->text, data, room);
	if (size < 0)
		return REFUSE(r, node, "expected base64, with its padding");
	*bytes = (struct bytes){ (const char *)data, (size_t)size };
	return 0;
}

/* Reads a stream into *bytes.  One that is not given is empty. */
static int read_stream(struct reading *r, struct stream_fields stream, struct bytes *bytes)
{
	*bytes = (struct bytes){ "" };
	/* A client may always send the text, with "" as its default. */
	if (stream.text) {
		TRY(expect(r, stream.text, JSON_STRING));
		*bytes = (struct bytes){ stream.text->text, stream.text->count };
	}
	if (stream.base64 && bytes->size)
		return REFUSE(r, stream.base64, "give either this or \"%s\"", stream.text->key);
	return stream.base64 ? read_base64(r, stream.base64, bytes) : 0;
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
	TRY(expect_entries(r, node, JSON_OBJECT, REQUEST_MAX_FILES));
	for (const struct json_node *item = node->child; item; item = item->next) {
		const char *name = NULL;
		struct bytes content = { 0 };

		TRY(read_path(r, item, item->key, &name));
		if (text_equal(name, request->script.name))
			return REFUSE(r, item, "code_script takes that name; choose another");
		TRY(read_base64(r, item, &content));
		*LIST_PUSH(r->arena, &request->files) =
			(struct request_file){ name, content.data, content.size };
	}
	return 0;
}

static int read_patterns(struct reading *r, const struct json_node *node, struct request *request)
{
	TRY(expect_entries(r, node, JSON_ARRAY, REQUEST_MAX_PATTERNS));
	for (const struct json_node *item = node->child; item; item = item->next) {
		TRY(expect_without_nul(r, item));
		TRY(read_path(r, item, item->text, LIST_PUSH(r->arena, &request->collect)));
	}
	return 0;
}

static int decode(struct reading *r, const struct json_node *node, const struct schema *schema,
		  void *out)
{
	struct schema_decoder decoder = { r->arena, &r->doc, .strict = true };

	return schema_decode(&decoder, node, schema, out, &r->fault);
}

static int read_cases(struct reading *r, const struct json_node *node, struct request *request)
{
	TRY(expect_entries(r, node, JSON_ARRAY, REQUEST_MAX_CASES));
	if (request->input.size)
		return REFUSE(r, node, "each case has its own stdin; leave out the request's");

	request->has_cases = true;
	for (const struct json_node *item = node->child; item; item = item->next) {
		struct request_case *test = LIST_PUSH(r->arena, &request->cases);
		struct case_fields f = { 0 };

		TRY(decode(r, item, &case_schema, &f));
		TRY(read_stream(r, f.input, &test->input));
		TRY(read_stream(r, f.expected, &test->expected));
		test->expected_node = f.expected.base64 ?: f.expected.text;
	}
	return 0;
}

/* Returns whether a string is given.  An empty one stands for the default. */
static bool is_given(const struct json_node *node)
{
	return node && (node->type != JSON_STRING || node->count);
}

static int read_program(struct reading *r, struct fields *f)
{
	struct request *request = &f->request;
	const language_specs *added = &r->bounds->languages;

	if (is_given(f->language))
		TRY(expect_without_nul(r, f->language));
	request->spec =
		language_spec_find(added, is_given(f->language) ? f->language->text : "python");
	if (!request->spec) {
		string_list names = language_spec_names(r->arena, added);

		return REFUSE(r, f->language, "unknown value \"%.64s\"; expected one of %s",
			      f->language->text,
			      text_join(r->arena, names.items, names.count, ", "));
	}

	TRY(expect(r, f->code, JSON_STRING));
	struct bytes code = { f->code->text, f->code->count };
	if (request->spec->is_binary)
		TRY(read_base64(r, f->code, &code));
	request->script = (struct request_file){ request->spec->file_name, code.data, code.size };
	LIST_EACH(variable, f->env)
		*LIST_PUSH(r->arena, &request->env) =
			arena_printf(r->arena, "%s=%s", variable->key, variable->value);
	if (!is_given(f->file_name))
		return 0;
	TRY(expect_without_nul(r, f->file_name));
	return read_path(r, f->file_name, f->file_name->text, &request->script.name);
}

/* Returns the warm interpreter that can run the request as a newly started one would. */
static enum language choose_interpreter(const struct request *request,
					const struct request_bounds *bounds)
{
	const struct language_spec *spec = request->spec;
	const struct named_value *warm = named_value_find(language_names, spec->key);

	if (!warm || !spec->built_in || request->args.count || request->env.count ||
	    request->stack || !text_equal(request->script.name, spec->file_name))
		return LANGUAGE_NONE;
	/* Each case needs an interpreter of its own, and only Python's is forked. */
	if (request->has_cases && warm->value != LANGUAGE_PYTHON)
		return LANGUAGE_NONE;
	/*
	 * Node sizes its heap by the memory limit when it starts.  With preloads, that is the
	 * highest.
	 */
	if (warm->value == LANGUAGE_NODE && request->memory != bounds->memory &&
	    !bounds->has_preloads)
		return LANGUAGE_NONE;
	return warm->value;
}

static int read_request(struct reading *r, struct fields *f)
{
	struct request *request = &f->request;
	int parsed = json_parse(r->arena, &r->doc, &r->fault);

	/* Find the id first, so that the answer to an invalid request has it too. */
	for (const struct json_node *member = r->doc.root ? r->doc.root->child : NULL; member;
	     member = member->next)
		if (text_equal(member->key, "id") && is_id(member))
			request->id = member;
	TRY(parsed);

	r->is_object = r->doc.root && r->doc.root->type == JSON_OBJECT;
	TRY(decode(r, r->doc.root, &fields_schema, f));
	TRY(read_program(r, f));
	TRY(read_limits(r, f));
	TRY(read_stream(r, f->input, &request->input));
	if (f->files)
		TRY(read_files(r, f->files, request));
	if (f->collect)
		TRY(read_patterns(r, f->collect, request));
	if (f->cases)
		TRY(read_cases(r, f->cases, request));
	request->language = choose_interpreter(request, r->bounds);
	return 0;
}

int request_parse(struct arena *arena, const struct request_bounds *bounds, const char *line,
		  size_t size, struct request *request, struct error *err)
{
	struct reading r = { arena, bounds, { "", line, size, .nul_in_values = true } };
	struct fields f = { 0 };

	int result = read_request(&r, &f);
	*request = f.request;
	if (result == 0)
		return 0;
	if (memchr(line, 0, size))
		return error_set(err, EINVAL, "column 1: it holds NUL bytes; save it as UTF-8");

	/* Skip the error's ":1:" prefix: the document has no name and only one line. */
	error_set(err, EINVAL, "column %s", r.fault.text + strlen(":1:"));
	return r.is_object ? -EINVAL : error_add(err, "write one JSON object on each line");
}
