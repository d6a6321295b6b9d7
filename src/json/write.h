/* Writes JSON text.  Strings are escaped; making them valid UTF-8 is the caller's job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

struct json_writer;

enum json_style { JSON_COMPACT, JSON_PRETTY };

struct json_writer *json_begin(enum json_style style);

/* Frees the writer and returns its text, which ends with a newline. */
char *json_finish(struct json_writer *out, struct arena *arena);

/* `key` names the member inside an object, and is NULL anywhere else. */
void json_open_object(struct json_writer *out, const char *key);
void json_close_object(struct json_writer *out);
void json_open_array(struct json_writer *out, const char *key);
void json_close_array(struct json_writer *out);
void json_put_string(struct json_writer *out, const char *key, const char *value);
void json_put_bytes(struct json_writer *out, const char *key, const char *value, size_t size);
void json_put_null(struct json_writer *out, const char *key);
void json_put_bool(struct json_writer *out, const char *key, bool value);
void json_put_signed(struct json_writer *out, const char *key, int64_t value);
void json_put_unsigned(struct json_writer *out, const char *key, uint64_t value);

/* 1500 gives 1.500. */
void json_put_thousandths(struct json_writer *out, const char *key, uint64_t value);
