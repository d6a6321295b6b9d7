/*
 * Writes JSON text.  No control character is left raw in a string, not even DEL, C1, U+2028 or
 * U+2029, but the caller must make the strings valid UTF-8.
 *
 * In every function, `key` names the new member inside an object, and must be NULL anywhere else.
 * A call out of order aborts the program.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"

struct json_writer;

enum json_style { JSON_COMPACT, JSON_PRETTY };

/* Returns a new writer, which json_finish() frees. */
struct json_writer *json_begin(enum json_style style);

/* Frees the writer and returns its text, which ends with a newline. */
char *json_finish(struct json_writer *out, struct arena *arena);

/* Returns a new compact writer that keeps no text, but writes it to `file` as it goes. */
struct json_writer *json_begin_file(FILE *file);

/* Frees a writer from json_begin_file(), and ends its line in `file`. */
void json_finish_file(struct json_writer *out, FILE *file);

/* Starts an object. */
void json_open_object(struct json_writer *out, const char *key);

/* Ends the innermost object. */
void json_close_object(struct json_writer *out);

/* Starts an array. */
void json_open_array(struct json_writer *out, const char *key);

/* Ends the innermost array. */
void json_close_array(struct json_writer *out);

/* Writes a string.  `value` must not be NULL. */
void json_put_string(struct json_writer *out, const char *key, const char *value);

/* Writes a string of `size` bytes, which may include NULs. */
void json_put_bytes(struct json_writer *out, const char *key, const char *value, size_t size);

/* Writes null. */
void json_put_null(struct json_writer *out, const char *key);

/* Writes true or false. */
void json_put_bool(struct json_writer *out, const char *key, bool value);

/* Writes a signed integer. */
void json_put_signed(struct json_writer *out, const char *key, int64_t value);

/* Writes an unsigned integer, with all of its 64 bits. */
void json_put_unsigned(struct json_writer *out, const char *key, uint64_t value);

/* Writes thousandths as a decimal number: 1500 gives 1.500. */
void json_put_thousandths(struct json_writer *out, const char *key, uint64_t value);
