#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

static struct arena test_arena, suite_arena;
static struct error test_error;
struct arena *const arena = &test_arena;
struct error *const err = &test_error;

static LIST(struct CMUnitTest) tests;
static uint64_t seed, random_state;
static char *scratch;
static int scratch_dir = -1;

static int set_up(void **state)
{
	(void)state;
	random_state = seed;
	*err = (struct error){ 0 };
	return 0;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st, (void)type, (void)place;
	return remove(path);
}

static int tear_down(void **state)
{
	int result =
		scratch ? nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) : 0;

	(void)state;
	fd_drop(&scratch_dir);
	free(scratch);
	scratch = NULL;
	arena_free(arena);
	return result;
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

void unit_contains(const char *file, int line, const char *label, const char *text,
		   const char *wanted)
{
	for (char *part = requote(wanted), *next; part; part = next) {
		if ((next = strstr(part, " && "))) {
			*next = '\0';
			next += strlen(" && ");
		}
		bool negated = part[0] == '!';
		if (!strstr(text, part + negated) != negated)
			unit_fail(file, line, "%.2000s: expected <%s> in: %s", label, part, text);
	}
}

char *requote(const char *text)
{
	char *copy = FORMAT("%s", text);

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	return copy;
}

char *repeat(const char *text, size_t count)
{
	char *result = arena_alloc(arena, 1, strlen(text) * count + 1);

	for (char *end = result; count--;)
		end = stpcpy(end, text);
	return result;
}

/* SplitMix64 */
uint64_t random_bits(void)
{
	uint64_t bits = random_state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

size_t random_below(size_t limit)
{
	return random_bits() % limit;
}

int scratch_fd(void)
{
	if (!scratch) {
		CHECK(asprintf(&scratch, "%s/sbx-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp") > 0 &&
			      mkdtemp(scratch),
		      "make a temporary folder: %s", strerror(errno));
		scratch_dir = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return scratch_dir;
}

const char *scratch_path(const char *name)
{
	scratch_fd();
	return FORMAT("%s/%s", scratch, name);
}

void scratch_write(const char *name, const void *data, size_t size)
{
	AUTO_FD int fd = openat(scratch_fd(), name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	CHECK(fd >= 0 && file_write_all(fd, data, size) == 0 && ftruncate(fd, (off_t)size) == 0,
	      "write %s: %s", name, strerror(errno));
}

int main(int argc, char **argv)
{
	seed = strtoull(getenv("SBX_SEED") ?: "1", NULL, 10);
	umask(022);
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("unit", tests.items, tests.count, NULL, NULL) != 0;
}
