#include "json/write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "base/text.h"

/* yajl fails only when calls are out of order, which is a bug in the caller. */
static void must(yajl_gen_status status)
{
	if (status != yajl_gen_status_ok)
		abort();
}

static void put_text(yajl_gen gen, const char *text)
{
	must(yajl_gen_string(gen, (const unsigned char *)text, strlen(text)));
}

/* Writes the key, unless it is NULL, and returns the generator for the value. */
static yajl_gen put_key(struct json_writer *out, const char *key)
{
	if (key)
		put_text((yajl_gen)out, key);
	return (yajl_gen)out;
}

struct json_writer *json_begin(enum json_style style)
{
	yajl_gen gen = yajl_gen_alloc(NULL);
	if (!gen)
		abort();
	yajl_gen_config(gen, yajl_gen_beautify, style == JSON_PRETTY);
	yajl_gen_config(gen, yajl_gen_indent_string, "  ");
	return (struct json_writer *)gen;
}

/*
 * Copies JSON text to `copy`, unless that is NULL, and returns the copy's length.  Escapes the
 * control characters from DEL up, which yajl leaves raw, and which can only be inside strings.
 */
static size_t escape_controls(const char *text, char *copy)
{
	size_t size = 0;

	while (*text) {
		unsigned code = 0;
		size_t control_bytes =
			(unsigned char)*text < 0x7f ? 0 : text_control_length(text, &code);

		if (!control_bytes) {
			if (copy)
				copy[size] = *text;
			size++, text++;
			continue;
		}
		if (copy)
			sprintf(copy + size, "\\u%04X", code);
		size += strlen("\\u0000");
		text += control_bytes;
	}
	return size;
}

char *json_finish(struct json_writer *out, struct arena *arena)
{
	const unsigned char *buffer;
	size_t length;

	must(yajl_gen_get_buf((yajl_gen)out, &buffer, &length));
	const char *text = length ? (const char *)buffer : "";
	bool plain = !strpbrk(text, "\x7f\xc2\xe2"); /* the first bytes of those controls */
	/* Two more bytes, for a newline and the NUL, which the zeroed memory supplies. */
	char *copy = arena_alloc(arena, 1, (plain ? length : escape_controls(text, NULL)) + 2);
	if (plain)
		memcpy(copy, text, length);
	else
		length = escape_controls(text, copy);
	if (length == 0 || copy[length - 1] != '\n')
		copy[length] = '\n';
	yajl_gen_free((yajl_gen)out);
	return copy;
}

/* Writes a piece of JSON text, escaped as by escape_controls().  yajl splits no character. */
static void print_piece(void *file, const char *text, size_t size)
{
	const char *plain = text, *end = text + size;

	for (const char *at = text; at < end; at++) {
		unsigned code = 0;
		size_t length = (unsigned char)*at < 0x7f ? 0 : text_control_length(at, &code);

		if (!length)
			continue;
		fwrite_unlocked(plain, 1, (size_t)(at - plain), file);
		fprintf(file, "\\u%04X", code);
		plain = at + length;
		at = plain - 1;
	}
	fwrite_unlocked(plain, 1, (size_t)(end - plain), file);
}

struct json_writer *json_begin_file(FILE *file)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	yajl_gen_config((yajl_gen)out, yajl_gen_print_callback, print_piece, file);
	return out;
}

void json_finish_file(struct json_writer *out, FILE *file)
{
	yajl_gen_free((yajl_gen)out);
	fputc('\n', file);
}

void json_open_object(struct json_writer *out, const char *key)
{
	must(yajl_gen_map_open(put_key(out, key)));
}

void json_close_object(struct json_writer *out)
{
	must(yajl_gen_map_close((yajl_gen)out));
}

void json_open_array(struct json_writer *out, const char *key)
{
	must(yajl_gen_array_open(put_key(out, key)));
}

void json_close_array(struct json_writer *out)
{
	must(yajl_gen_array_close((yajl_gen)out));
}

void json_put_string(struct json_writer *out, const char *key, const char *value)
{
	put_text(put_key(out, key), value);
}

void json_put_bytes(struct json_writer *out, const char *key, const char *value, size_t size)
{
	must(yajl_gen_string(put_key(out, key), (const unsigned char *)value, size));
}

void json_put_null(struct json_writer *out, const char *key)
{
	must(yajl_gen_null(put_key(out, key)));
}

void json_put_bool(struct json_writer *out, const char *key, bool value)
{
	must(yajl_gen_bool(put_key(out, key), value));
}

void json_put_signed(struct json_writer *out, const char *key, int64_t value)
{
	must(yajl_gen_integer(put_key(out, key), value));
}

void json_put_unsigned(struct json_writer *out, const char *key, uint64_t value)
{
	char digits[24];
	int length = snprintf(digits, sizeof digits, "%" PRIu64, value);
	must(yajl_gen_number(put_key(out, key), digits, (size_t)length));
}

void json_put_thousandths(struct json_writer *out, const char *key, uint64_t value)
{
	char digits[32];
	int length = snprintf(digits, sizeof digits, "%" PRIu64 ".%03" PRIu64, value / 1000,
			      value % 1000);
	must(yajl_gen_number(put_key(out, key), digits, (size_t)length));
}
