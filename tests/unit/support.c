/* The part of unit.h that needs no cmocka, which the fuzz targets use too. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "unit.h"

static struct arena test_arena;
static struct error test_error;
struct arena *const arena = &test_arena;
struct error *const err = &test_error;

static uint64_t random_state;
static char *scratch;
static int scratch_dir = -1;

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

void random_seed(uint64_t seed)
{
	random_state = seed;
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

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st, (void)type, (void)place;
	return remove(path);
}

int scratch_remove(void)
{
	int result =
		scratch ? nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) : 0;

	fd_drop(&scratch_dir);
	free(scratch);
	scratch = NULL;
	return result;
}
