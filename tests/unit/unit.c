#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static struct arena suite_arena;
static LIST(struct CMUnitTest) tests;

static int set_up(void **state)
{
	(void)state;
	random_seed(strtoull(getenv("SBX_SEED") ?: "1", NULL, 10));
	*err = (struct error){ 0 };
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	arena_free(arena);
	return scratch_remove();
}

void unit_register(const char *name, CMUnitTestFunction test)
{
	*LIST_PUSH(&suite_arena, &tests) = (struct CMUnitTest){ name, test, set_up, tear_down };
}

void unit_fail(const char *file, int line, const char *fmt, ...)
{
	char text[8192];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof text, fmt, args);
	va_end(args);
	printf("# %s\n", text_printable(arena, text));
	_fail(file, line);
	abort();
}

void unit_skip(const char *reason)
{
	printf("# skipping: %s\n", reason);
	skip();
	abort();
}

int main(int argc, char **argv)
{
	umask(022);
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("unit", tests.items, tests.count, NULL, NULL) != 0;
}
