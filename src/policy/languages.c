#include "policy/languages.h"

#include "base/path.h"
#include "base/text.h"

#define WORDS(...)                                                                     \
	{                                                                              \
		(const char *[]){ __VA_ARGS__, NULL },                                 \
			sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(const char *) \
	}

/*
 * Node and Java get a heap limit that they cannot reach before the sandbox's limit, so that a
 * greedy program gets the verdict memory_limit.  Java's other options keep its heap close to the
 * live data, and 30 GiB is within the reach of compressed pointers.
 */
#define NODE_HEAP "--max-old-space-size={memory_mb}"
#define JAVA_HEAP "-XX:+UseSerialGC", "-Xmx30g", "-Xms24m", "-Xmn16m", "-XX:MinHeapFreeRatio=10"

#define NODE "node", "--require=/sandbox/.blocking.cjs", "--stack-size={stack_kb}"

/* Node queues what does not fit in a pipe, and process.exit() drops that queue. */
#define BLOCKING_FILE    \
	".blocking.cjs", \
		"for (const s of [process.stdout, process.stderr]) s._handle?.setBlocking(true);\n"

static struct pair node_files[] = { { BLOCKING_FILE } };

/*
 * The declarations let TypeScript use Node's globals and modules, without types, where @types/node
 * is absent.
 */
static struct pair typescript_files[] = {
	{ BLOCKING_FILE },
	{ "node.d.ts", "declare var require: any, module: any, exports: any, process: any,\n"
		       "  global: any, Buffer: any, setImmediate: any, __dirname: string;\n"
		       "type Buffer = any;\n"
		       "declare module \"*\";\n" },
};

static struct pair go_env[] = { { "GOCACHE", "/sandbox/.cache/go-build" } };

/* clang-format off */
static const struct language_spec built_in[] = {
	/* Unbuffered, so that what the program printed before a kill is kept. */
	{ "python", "__main__.py", .built_in = true,
	  .run = WORDS("python3", "-u", "{file}"),
	  .run_case = WORDS("python3", "{file}") },
	{ "node", "__main__.js", .built_in = true, .leaves_traces = true,
	  .files = { node_files, COUNT_OF(node_files) },
	  .run = WORDS(NODE, "{file}"),
	  .run_case = WORDS(NODE, NODE_HEAP, "{file}") },
	{ "bash", "__main__.sh", .built_in = true, .leaves_traces = true,
	  .run = WORDS("bash", "{file}") },
	{ "c", "main.c", .built_in = true,
	  .compile = WORDS("gcc", "-O2", "-pipe", "-pthread", "-o", "main", "{file}", "-lm"),
	  .outputs = WORDS("main"),
	  .run = WORDS("/sandbox/main") },
	{ "cpp", "main.cpp", .built_in = true,
	  .compile = WORDS("g++", "-std=gnu++20", "-O2", "-pipe", "-pthread", "-o", "main", "{file}"),
	  .outputs = WORDS("main"),
	  .run = WORDS("/sandbox/main") },
	{ "java", "Main.java", .built_in = true, .leaves_traces = true,
	  .compile = WORDS("javac", "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1",
			   "-encoding", "UTF-8", "{file}"),
	  .outputs = WORDS("**/*.class"),
	  .run = WORDS("java", JAVA_HEAP, "-Xss{stack_kb}k", "-XX:-UsePerfData", "-ea",
		       "-cp", "/sandbox", "{stem}") },
	/* Go compiles the packages of its standard library on first use, which takes many seconds. */
	{ "go", "main.go", .built_in = true,
	  .env = { go_env, COUNT_OF(go_env) },
	  .prepare = WORDS("go", "build", "bufio", "container/heap", "container/list", "fmt",
			   "io/ioutil", "math/big", "regexp", "sort"),
	  .prepared = WORDS(".cache/go-build/*/*"),
	  .compile = WORDS("go", "build", "-ldflags=-s -w", "-o", "main", "{file}"),
	  .outputs = WORDS("main"),
	  .run = WORDS("/sandbox/main") },
	{ "rust", "main.rs", .built_in = true,
	  .compile = WORDS("rustc", "--edition=2021", "-O", "-Cstrip=debuginfo", "-o", "main",
			   "{file}"),
	  .outputs = WORDS("main"),
	  .run = WORDS("/sandbox/main") },
	{ "typescript", "main.ts", .built_in = true, .leaves_traces = true,
	  .files = { typescript_files, COUNT_OF(typescript_files) },
	  .compile = WORDS("tsc", "--target", "es2022", "--module", "commonjs", "--strict", "false",
			   "--moduleDetection", "force", "--esModuleInterop", "--skipLibCheck",
			   "node.d.ts", "{file}"),
	  .outputs = WORDS("**/*.js"),
	  .run = WORDS(NODE, NODE_HEAP, "/sandbox/{stem}.js") },
	/* The name of the module gives its sandbox the isolation level wasm. */
	{ "wasm", "main.wasm", .built_in = true, .is_binary = true,
	  .run = WORDS("/sandbox/{stem}.wasm") },
};
/* clang-format on */

static const char *check_path(const char *path)
{
	if (!*path || *path == '/' || path[strlen(path) - 1] == '/' || path_has_dotdot(path))
		return "expected a relative path of a file, without \"..\"";
	return NULL;
}

/* Checks a string, or the key of a pair. */
static const char *check_leading_path(const void *value)
{
	return check_path(*(const char *const *)value);
}

const char *language_check_variable(const void *value)
{
	const char *name = ((const struct pair *)value)->key;

	return !*name || strchr(name, '=') ? "expected a variable's name, without \"=\"" : NULL;
}

static const char *check_spec(const void *object)
{
	const struct language_spec *spec = object;

	if (!spec->run.count)
		return "\"run\" is missing or empty";
	if ((spec->outputs.count || spec->prepare.count) && !spec->compile.count)
		return "\"outputs\" and \"prepare\" need \"compile\"";
	if (!spec->prepare.count != !spec->prepared.count)
		return "\"prepare\" and \"prepared\" go together";
	return NULL;
}

/* clang-format off */
const struct schema language_spec_schema = SCHEMA(language_spec, check_spec,
	FIELD_VALUES(language_spec, run, "run"),
	FIELD_VALUES(language_spec, run_case, "run_case"),
	FIELD_VALUE(language_spec, file_name, "file_name", .required = true,
		    .check = check_leading_path),
	FIELD_PAIRS(language_spec, files, "files", .check = check_leading_path),
	FIELD_PAIRS(language_spec, env, "env", .check = language_check_variable),
	FIELD_VALUES(language_spec, prepare, "prepare"),
	FIELD_VALUES(language_spec, prepared, "prepared", .check = check_leading_path),
	FIELD_VALUES(language_spec, compile, "compile"),
	FIELD_VALUES(language_spec, outputs, "outputs", .check = check_leading_path),
	FIELD_VALUE(language_spec, leaves_traces, "leaves_traces"));
/* clang-format on */

const struct language_spec *language_spec_find(const language_specs *added, const char *name)
{
	LIST_EACH(spec, *added)
		if (text_equal(spec->key, name))
			return spec;
	ARRAY_EACH(spec, built_in)
		if (text_equal(spec->key, name))
			return spec;
	return NULL;
}

string_list language_spec_names(struct arena *arena, const language_specs *added)
{
	string_list names = { 0 };

	ARRAY_EACH(spec, built_in)
		*LIST_PUSH(arena, &names) = spec->key;
	LIST_EACH(spec, *added)
		if (!text_listed(&names, spec->key))
			*LIST_PUSH(arena, &names) = spec->key;
	return names;
}

/* Returns `word` with its placeholders replaced, or NULL if one of them has no value. */
static const char *expand_word(struct arena *arena, const char *word,
			       const struct language_values *values)
{
	const struct pair placeholders[] = {
		{ "{file}", values->file },
		{ "{stem}", values->stem },
		{ "{memory_mb}", values->memory_mb },
		{ "{stack_kb}", values->stack_kb },
	};

	for (const char *at = word; (at = strchr(at, '{')); at++) {
		ARRAY_EACH(known, placeholders) {
			if (!text_starts(at, known->key))
				continue;
			const char *rest = expand_word(arena, at + strlen(known->key), values);
			if (!known->value || !rest)
				return NULL;
			return arena_printf(arena, "%.*s%s%s", (int)(at - word), word, known->value,
					    rest);
		}
	}
	return word;
}

string_list language_spec_expand(struct arena *arena, const string_list *command,
				 const struct language_values *values)
{
	string_list words = { 0 };

	LIST_EACH(word, *command) {
		const char *expanded = expand_word(arena, *word, values);

		if (expanded)
			*LIST_PUSH(arena, &words) = expanded;
	}
	return words;
}
