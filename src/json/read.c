#include "json/read.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <yajl/yajl_parse.h>

#include "base/text.h"

#define TRAILING "unexpected text after the end of the value"
#define NOT_UTF8 "a string is not valid UTF-8; save the file as UTF-8"

struct reader {
	struct arena *arena;
	struct json_document *doc;
	struct json_error *err;
	yajl_handle parser;
	struct json_node *open;                     /* the innermost unfinished container */
	struct json_node *last[JSON_MAX_DEPTH + 1]; /* the newest child at each depth */
	const char *key;                            /* the key whose value comes next */
	size_t depth, values;
	size_t consumed; /* the offset of the end of the previous token */
};

const char *json_type_name(enum json_type type)
{
	static const char *const names[] = { "null",     "a boolean", "a number",
					     "a string", "an array",  "an object" };
	return names[type];
}

static void print_path(FILE *out, const struct json_node *node)
{
	if (!node->parent)
		return;
	print_path(out, node->parent);
	if (node->key) {
		fprintf(out, "%s%.64s", node->parent->parent ? "." : "", node->key);
		return;
	}
	size_t index = 0;
	for (const struct json_node *at = node->parent->child; at && at != node; at = at->next)
		index++;
	fprintf(out, "[%zu]", index);
}

int json_fail(const struct json_document *doc, const struct json_node *node, struct json_error *err,
	      const char *fmt, ...)
{
	size_t line = 1, column = 1;
	for (size_t i = 0; i < node->offset && i < doc->size; i++) {
		line += doc->text[i] == '\n';
		column = doc->text[i] == '\n' ? 1 : column + 1;
	}

	char path[256] = "";
	FILE *out = fmemopen(path, sizeof path - 1, "w");
	if (!out)
		abort();
	print_path(out, node);
	fclose(out);

	char cause[256];
	va_list args;
	va_start(args, fmt);
	vsnprintf(cause, sizeof cause, fmt, args);
	va_end(args);
	snprintf(err->text, sizeof err->text, "%.200s:%zu:%zu: %s%s%s", doc->name, line, column,
		 path, *path ? ": " : "", cause);
	return -EINVAL;
}

static size_t skip_bytes(const struct json_document *doc, size_t offset, const char *bytes)
{
	while (offset < doc->size && doc->text[offset] && strchr(bytes, doc->text[offset]))
		offset++;
	return offset;
}

/* Returns a node for the value that comes next, not yet linked into the tree. */
static struct json_node next_node(const struct reader *r)
{
	return (struct json_node){
		.key = r->key,
		.parent = r->open,
		.offset = (uint32_t)skip_bytes(r->doc, r->consumed, " \t\r\n,:"),
	};
}

/* Reports an error at the current position.  Returns 0, which makes yajl stop parsing. */
static int fail_here(struct reader *r, const char *cause)
{
	struct json_node here = next_node(r);
	if (r->open && r->open->type == JSON_OBJECT && !r->key) {
		here.key = r->open->key;
		here.parent = r->open->parent;
		/* json_fail() needs the real node to find its array index */
		if (here.parent && !here.key) {
			r->open->offset = here.offset;
			json_fail(r->doc, r->open, r->err, "%s", cause);
			return 0;
		}
	}
	json_fail(r->doc, &here, r->err, "%s", cause);
	return 0;
}

/* Returns 0xd800 or 0xdc00 if `text` is a \u escape of a high or low surrogate, else 0. */
static unsigned long surrogate_at(const char *text)
{
	if (text[0] != '\\' || text[1] != 'u')
		return 0;
	unsigned long unit = strtoul((char[]){ text[2], text[3], text[4], text[5], 0 }, NULL, 16);
	return (unit & 0xf800) == 0xd800 ? unit & 0xfc00 : 0;
}

void json_mend_surrogates(char *text, size_t size)
{
	enum { ESCAPE = sizeof "\\ufffd" - 1 };
	const char *end = text + size;

	for (char *at = text; at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2) {
		unsigned long half = end - at >= ESCAPE ? surrogate_at(at) : 0;

		if (half == 0xd800 && end - at - ESCAPE >= ESCAPE &&
		    surrogate_at(at + ESCAPE) == 0xdc00)
			at += ESCAPE;
		else if (half)
			memcpy(at, "\\ufffd", ESCAPE);
	}
}

/*
 * Returns whether two bytes start an overlong UTF-8 form, a surrogate or a value past U+10FFFF.
 * yajl checks only the lead and continuation bits, and so accepts all three.
 */
static bool is_misencoded(unsigned char first, unsigned char second)
{
	return first == 0xc0 || first == 0xc1 || (first == 0xe0 && second < 0xa0) ||
	       (first == 0xed && second > 0x9f) || (first == 0xf0 && second < 0x90) ||
	       (first == 0xf4 && second > 0x8f) || first > 0xf4;
}

/*
 * Checks that the string just read is valid Unicode.  It examines the source text, because
 * yajl decodes an unpaired surrogate to garbage without an error.
 */
static int check_string(struct reader *r, const void *decoded, size_t length, bool allow_nul)
{
	const char *end = r->doc->text + yajl_get_bytes_consumed(r->parser);

	if (!allow_nul && memchr(decoded, '\0', length))
		return fail_here(r, "a string or key may not contain NUL");
	for (const char *at = r->doc->text + r->consumed; at < end; at++) {
		if (*at == '\\') {
			unsigned long half = surrogate_at(at);
			if (half && (half != 0xd800 || surrogate_at(at + 6) != 0xdc00))
				return fail_here(r, "a \\u escape is half of a surrogate pair");
			/*
			 * Skip the escaped character, or go past the "\u" of a pair's second half.
			 */
			at += half ? 7 : 1;
		} else if (*at & 0x80 && !r->doc->raw_strings &&
			   is_misencoded((unsigned char)at[0], (unsigned char)at[1])) {
			return fail_here(r, NOT_UTF8);
		}
	}
	return 1;
}

static int add_node(struct reader *r, enum json_type type, const void *text, size_t length)
{
	if (++r->values > JSON_MAX_VALUES)
		return fail_here(r, "more than 1000000 values");

	struct json_node *node = ARENA_NEW(r->arena, struct json_node);
	*node = next_node(r);
	node->type = type;
	node->count = type == JSON_STRING ? (uint32_t)length : 0;
	node->text = text ? arena_copy_text(r->arena, text, length) : NULL;

	if (!r->open)
		r->doc->root = node;
	else if (r->open->count++)
		r->last[r->depth]->next = node;
	else
		r->open->child = node;
	r->last[r->depth] = node;
	r->key = NULL;
	r->consumed = yajl_get_bytes_consumed(r->parser);
	node->end = (uint32_t)r->consumed;
	return 1;
}

static int open_container(struct reader *r, enum json_type type)
{
	if (r->depth == JSON_MAX_DEPTH)
		return fail_here(r, "nested more than 64 levels deep");
	if (!add_node(r, type, NULL, 0))
		return 0;
	r->open = r->last[r->depth++];
	return 1;
}

static int compare_members(const void *a, const void *b)
{
	const struct json_node *x = *(const struct json_node *const *)a;
	const struct json_node *y = *(const struct json_node *const *)b;
	int order = strcmp(x->key, y->key);
	return order ? order : (x->offset > y->offset) - (x->offset < y->offset);
}

/*
 * Returns a member whose key is repeated, or NULL.  Parsers disagree on which of two equal keys
 * wins, so such an object is refused.
 */
static const struct json_node *find_duplicate(struct arena *arena, const struct json_node *object)
{
	const struct json_node **sorted = arena_alloc(arena, object->count, sizeof(void *));
	size_t count = 0;

	for (const struct json_node *member = object->child; member; member = member->next)
		sorted[count++] = member;
	qsort(sorted, count, sizeof(void *), compare_members);
	for (size_t i = 1; i < count; i++)
		if (strcmp(sorted[i - 1]->key, sorted[i]->key) == 0)
			return sorted[i];
	return NULL;
}

static int on_close(void *context)
{
	struct reader *r = context;

	const struct json_node *duplicate =
		r->open->type == JSON_OBJECT ? find_duplicate(r->arena, r->open) : NULL;
	if (duplicate) {
		json_fail(r->doc, duplicate, r->err, "duplicate key");
		return 0;
	}
	r->open = r->open->parent;
	r->depth--;
	r->consumed = yajl_get_bytes_consumed(r->parser);
	return 1;
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
	struct reader *r = context;

	if (!check_string(r, text, length, false /* allow_nul */))
		return 0;
	r->key = arena_copy_text(r->arena, (const char *)text, length);
	r->consumed = yajl_get_bytes_consumed(r->parser);
	return 1;
}

static int on_null(void *context)
{
	return add_node(context, JSON_NULL, NULL, 0);
}

static int on_boolean(void *context, int value)
{
	const char *text = value ? "true" : "false";
	return add_node(context, JSON_BOOL, text, strlen(text));
}

/*
 * Rewrites a number such as 1000.0 or 1e3, as programs that have only doubles write it, to 1000.  A
 * number with more than 15 digits may be inexact, and is returned unchanged.
 */
static const char *plain_number(struct arena *arena, const char *text)
{
	errno = 0;
	double value = strtod(text, NULL);
	const char *plain = arena_printf(arena, "%.15g", value);

	return errno || strchr(plain, 'e') || strtod(plain, NULL) != value ? text : plain;
}

/* Numbers stay text: yajl's own conversion cannot hold 2^64-1, which is an unlimited rlimit. */
static int on_number(void *context, const char *text, size_t length)
{
	struct reader *r = context;

	if (!add_node(r, JSON_NUMBER, text, length))
		return 0;
	struct json_node *node = r->last[r->depth];
	if (node->text && strpbrk(node->text, ".eE"))
		node->text = plain_number(r->arena, node->text);
	return 1;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
	struct reader *r = context;

	return check_string(r, text, length, r->doc->nul_in_values) &&
	       add_node(r, JSON_STRING, text, length);
}

static int on_object(void *context)
{
	return open_container(context, JSON_OBJECT);
}

static int on_array(void *context)
{
	return open_container(context, JSON_ARRAY);
}

static const yajl_callbacks callbacks = {
	.yajl_null = on_null,
	.yajl_boolean = on_boolean,
	.yajl_number = on_number,
	.yajl_string = on_string,
	.yajl_start_map = on_object,
	.yajl_map_key = on_key,
	.yajl_end_map = on_close,
	.yajl_start_array = on_array,
	.yajl_end_array = on_close,
};

static void report_syntax(struct reader *r)
{
	const struct json_document *doc = r->doc;
	size_t at = skip_bytes(doc, r->consumed, " \t\r\n");
	size_t after =
		at < doc->size && doc->text[at] == ',' ? skip_bytes(doc, at + 1, " \t\r\n") : at;
	size_t token = next_node(r).offset;

	if (after > at && after < doc->size &&
	    (doc->text[after] == '}' || doc->text[after] == ']')) {
		fail_here(r, "JSON allows no comma after the last item");
	} else if (token < doc->size && (doc->text[token] == '/' || doc->text[token] == '#')) {
		fail_here(r, "JSON allows no comments");
	} else if (memchr(doc->text, '\0', doc->size)) {
		fail_here(r, "the file has NUL bytes, as UTF-16 does; save it as UTF-8");
	} else if (token < doc->size && doc->text[token] == '`') {
		fail_here(r, "a Markdown fence is not JSON; remove its lines");
	} else if (doc->root && !r->open) {
		fail_here(r, doc->text[at - 1] == '\r' ? TRAILING
				     "; a line cannot end with CR alone" :
							 TRAILING);
	} else if (token < doc->size && !strchr("{}[]\"-0123456789tfn", doc->text[token])) {
		char *word =
			arena_copy_text(r->arena, doc->text + token, MIN(doc->size - token, 24));
		word[strcspn(word, " ,]}\r\n")] = '\0';
		fail_here(r,
			  arena_printf(r->arena,
				       "%s is not JSON; text needs straight double quotes", word));
	} else {
		char *cause = (char *)yajl_get_error(r->parser, 0, NULL, 0);
		cause[strcspn(cause, "\n")] = '\0';
		fail_here(r, strstr(cause, "UTF8") ? NOT_UTF8 : cause);
		yajl_free_error(r->parser, (unsigned char *)cause);
	}
}

static bool read_all(struct reader *r)
{
	struct json_document *doc = r->doc;

	yajl_status status = yajl_parse(r->parser, (const unsigned char *)doc->text, doc->size);
	if (status == yajl_status_error)
		report_syntax(r);
	if (status != yajl_status_ok)
		return false;

	/* yajl ignores an unfinished token after the value, so look for one here. */
	if (doc->root && !r->open && skip_bytes(doc, r->consumed, " \t\r\n") < doc->size)
		return fail_here(r, TRAILING);
	if (skip_bytes(doc, 0, " \t\r\n") == doc->size)
		return fail_here(r, "the file is empty");
	if (r->open || yajl_complete_parse(r->parser) != yajl_status_ok)
		return fail_here(r, "the file ends too early; it seems to be cut off");
	return true;
}

int json_parse(struct arena *arena, struct json_document *doc, struct json_error *err)
{
	size_t mark = text_mark_length(doc->text, doc->size);

	doc->text += mark;
	doc->size -= mark;
	doc->root = NULL;

	struct reader r = { .arena = arena, .doc = doc, .err = err };
	r.parser = yajl_alloc(&callbacks, NULL, &r);
	if (!r.parser)
		abort();
	yajl_config(r.parser, yajl_dont_validate_strings, doc->raw_strings);
	bool parsed = read_all(&r);
	yajl_free(r.parser);
	return parsed ? 0 : -EINVAL;
}
