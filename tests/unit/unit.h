/* What every unit test uses.  The tests run from the top of the source tree. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/text.h"

/* Both are emptied between tests. */
extern struct arena *const arena;
extern struct error *const err;

void unit_register(const char *name, CMUnitTestFunction test);

#define TEST(name)                                                     \
	static void name(void **state);                                \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		unit_register(#name, name);                            \
	}                                                              \
	static void name(__attribute__((unused)) void **state)

__attribute__((noreturn))
PRINTF(3) _Noreturn void unit_fail(const char *file, int line, const char *fmt, ...);
__attribute__((noreturn)) void unit_skip(const char *reason);

/* Unlike cmocka's assertions, these can say which row of a table failed. */
#define CHECK(condition, ...) ((condition) ? (void)0 : unit_fail(__FILE__, __LINE__, __VA_ARGS__))
#define MUST(call) CHECK((call) >= 0, "%s: %s", #call, err->text)
#define REFUSED(call, code, words)                                               \
	CHECK((err->text[0] = 0, (call)) == -(code) && strstr(err->text, words), \
	      "%s: expected %s \"%s\", got: %s", #call, #code, words, err->text)

/* `wanted` is parts that " && " separates.  Each must be in `text`, or with "!" must not. */
#define CONTAINS(label, text, wanted) unit_contains(__FILE__, __LINE__, label, text, wanted)
void unit_contains(const char *file, int line, const char *label, const char *text,
		   const char *wanted);

#define FORMAT(...) arena_printf(arena, __VA_ARGS__)

/* JSON in tests is written with ' for ", which this turns back. */
char *requote(const char *text);
char *repeat(const char *text, size_t count);

/* Each test draws the same sequence, which depends on SBX_SEED alone. */
void random_seed(uint64_t seed);
uint64_t random_bits(void);
size_t random_below(size_t limit);
#define PICK(array) ((array)[random_below(COUNT_OF(array))])
#define ONE_OF(...) PICK(((const char *const[]){ __VA_ARGS__ }))

/* An empty folder that is removed after the test, and files in it. */
const char *scratch_path(const char *name);
int scratch_fd(void);
void scratch_write(const char *name, const void *data, size_t size);
int scratch_remove(void);
