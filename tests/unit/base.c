/* Tests of src/base: numbers, paths, text, errors, files and arenas. */
#include <fcntl.h>
#include <inttypes.h>
#include <locale.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "unit.h"
#include "json/document.h"

typedef int number_parser(const char *text, uint64_t *value, struct error *error);

/* The initial value of a result, which a failed parse must leave unchanged. */
static const uint64_t refused = 0xdead;

static int parse_id(const char *text, uint64_t *value, struct error *error)
{
	return number_parse(text, UINT32_MAX - 1, value, error);
}

static int parse_count(const char *text, uint64_t *value, struct error *error)
{
	return number_parse_count(text, 1000, value, error);
}

TEST(number_as_people_type_it)
{
	static const struct {
		number_parser *parse;
		uint64_t value;
		const char *texts; /* separated by | */
	} rows[] = {
		{ parse_id, 10, "10|010" },
		{ parse_id, 4294967294, "4294967294" },
		{ parse_id, refused,
		  "|4294967295|18446744073709551616|-1|+1| 1|1 |1x|0x1|1.0|1:2" },
		{ number_parse_size, 512 << 20,
		  "512m|512M|512MB|512Mi|512MiB|512 mib|0.5g|.5G| 512m\r\n|524288k|536870912" },
		{ number_parse_size, UINT64_C(3) << 39, "1.5T" },
		{ number_parse_size, 1, "1b|0.000001|1e-7|1e-9999" },
		{ number_parse_size, 1500000000, "1.5e9|1.5E+09|15e8b|1500000000.0000002" },
		{ number_parse_size, (UINT64_C(1) << 60) + 1, "1152921504606846977" },
		{ number_parse_size, refused,
		  "|m|.|1.|-1m|1,5g|1e|1e+|e3|1e3.5|0x10|0x1p3|1e19|1e9999|512mm|512m b|1mebibytes|8388608t|18446744073709551615" },
		{ number_parse_duration, 90000, "90|90s|90 sec|1.5m|1.5min|0.025h|90000ms" },
		{ number_parse_duration, 1, "0.0001|0.1ms|1e-05|5e-324" },
		{ number_parse_duration, 300, "0.3|0.30000000000000004|0.29999999999999993|3e-1s" },
		{ number_parse_duration, 30000,
		  "29.999231100082397|29.99900000000100000000000001" },
		{ number_parse_duration, refused, "|s|-1|1d|1m30s|inf|nan|9223372036854776" },
		{ number_parse_cpus, 500, "0.5|.5|500m" },
		{ number_parse_cpus, 334, "0.3333333333333333|3.333e2m" },
		{ parse_count, 1000, "1000|1000.0|1e3|1.0E+03|10000e-1" },
		{ parse_count, refused, "|1.5|1e-9999|1001|1e9999|-1|1k|nan|0x10" },
		{ number_parse_cpus, refused, "|half|1/2|2k|-1" },
	};

	ARRAY_EACH(row, rows) {
		for (char *text, *rest = FORMAT("%s", row->texts); (text = strsep(&rest, "|"));) {
			uint64_t value = refused;
			int result = row->parse(text, &value, err);

			CHECK(value == row->value && (result < 0) == (value == refused),
			      "\"%s\" gave %" PRIu64, text, value);
			if (result < 0)
				CONTAINS(text, err->text, FORMAT("'%s' is not", text));
		}
	}
}

TEST(number_sets)
{
	static const char *const bad[] = {
		"", ",", "1,", "3-1", "1-", "-1", "1 2", "1024", "0-1024"
	};
	cpu_set_t set;

	MUST(number_parse_set("0-2, 7,1023", &set, err));
	assert_int_equal(CPU_COUNT(&set), 5);
	assert_true(CPU_ISSET(2, &set) && CPU_ISSET(7, &set) && CPU_ISSET(1023, &set));
	ARRAY_EACH(text, bad)
		CHECK(number_parse_set(*text, &set, err) == -EINVAL, "\"%s\" was accepted", *text);
}

TEST(number_texts_read_back_as_the_same_number)
{
	assert_string_equal(number_size_text(arena, 1536 << 20), "1536MiB");
	assert_string_equal(number_thousandths_text(arena, 1500), "1.5");
	for (int round = 0; round < 2000; round++) {
		uint64_t size = random_bits() >> (42 + random_below(22)) << random_below(41);
		uint64_t ms = random_bits() >> (28 + random_below(36)), value = 0;

		MUST(number_parse_size(number_size_text(arena, size), &value, err));
		assert_int_equal(value, size);
		MUST(number_parse_duration(number_thousandths_text(arena, ms), &value, err));
		assert_int_equal(value, ms);
	}
}

TEST(number_random_text_never_wraps_or_becomes_zero)
{
	static number_parser *const parsers[] = { parse_id, number_parse_size,
						  number_parse_duration, number_parse_cpus };

	for (int round = 0; round < 10000; round++) {
		const char *text = "";
		uint64_t value = 0;

		for (size_t parts = random_below(5); parts--;)
			text = FORMAT("%s%s", text,
				      ONE_OF("0", "1", "999999", "4294967296", "922337203", ".",
					     "-", " ", "m", "TiB", "h", "\xff"));
		if (PICK(parsers)(text, &value, err) == 0)
			CHECK(value <= INT64_MAX && !value == !strpbrk(text, "123456789") &&
				      !strchr(text, '-'),
			      "\"%s\" gave %" PRIu64, text, value);
	}
}

TEST(path_questions)
{
	assert_string_equal(path_clean(arena, ""), "/");
	assert_string_equal(path_clean(arena, "../../a//./.../b/../"), "/a/...");
	assert_string_equal(path_from(arena, "/b", "c"), "/b/c");
	assert_string_equal(path_from(arena, "/b", "/c"), "/c");
	assert_true(path_within("/sys", "/sys") && path_within("/sys/fs", "/sys") &&
		    path_within("/sys", "/"));
	assert_false(path_within("/system", "/sys") || path_within("/", "/sys"));
}

TEST(path_clean_agrees_with_a_stack_of_names)
{
	for (int round = 0; round < 3000; round++) {
		const char *stack[8], *path = ONE_OF("", "/", "//");
		size_t depth = 0;
		bool climbs = false;

		for (size_t left = random_below(COUNT_OF(stack)); left--;) {
			const char *name = ONE_OF("a", "bc", ".", "..", "...", "..a", "a..", "");

			path = FORMAT("%s%s%s", path, name, left ? "/" : ONE_OF("", "/"));
			climbs |= text_equal(name, "..");
			if (text_equal(name, ".."))
				depth -= depth > 0;
			else if (*name && !text_equal(name, "."))
				stack[depth++] = name;
		}
		const char *clean = path_clean(arena, path);
		CHECK(text_equal(clean, FORMAT("/%s", text_join(arena, stack, depth, "/"))) &&
			      path_has_dotdot(path) == climbs,
		      "\"%s\" gave \"%s\"", path, clean);
	}
}

TEST(text_words)
{
	assert_true(text_has_word("cpu,cpuacct io\n", "cpuacct") && text_has_word("a io\n", "io"));
	assert_false(text_has_word("cpuset", "cpu") || text_has_word("a,,b", "") ||
		     text_has_word("a b", "a b"));
	assert_true(text_equal(NULL, NULL) && !text_equal("", NULL));
}

TEST(text_printable_defuses_terminals_and_logs)
{
	static const char *const rows[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\x98\x80", "caf\xc3\xa9 \xf0\x9f\x98\x80" },
		{ "a\r\n\x1b[2J\x7f", "a\\x0d\\x0a\\x1b[2J\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },          /* CSI as one character */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, /* a line separator */
		{ "\xc0\xaf\xed\xb0\x80", "\\xc0\\xaf\\xed\\xb0\\x80" },
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" },
		{ "cut \xe2\x82", "cut \\xe2\\x82" },
	};

	ARRAY_EACH(row, rows)
		assert_string_equal(text_printable(arena, (*row)[0]), (*row)[1]);
}

TEST(text_is_decoded_without_a_locale)
{
	static const char text[] = "\xc3\xa9\xe2\x82\xac\xff\xf0\x9f\x98\x80\xe2\x82";
	size_t size = strlen(text);

	assert_string_equal(
		text_valid(arena, text, &size),
		"\xc3\xa9\xe2\x82\xac\xef\xbf\xbd\xf0\x9f\x98\x80\xef\xbf\xbd\xef\xbf\xbd");
	assert_string_equal(setlocale(LC_CTYPE, NULL), "C");
}

TEST(error_reads_from_outer_to_inner)
{
	errno = ENOENT;
	assert_int_equal(error_sys(err, "open %s", "a"), -ENOENT);
	assert_int_equal(error_wrap(err, "mounts[%d]", 3), -ENOENT);
	assert_int_equal(error_add(err, "make it"), -ENOENT);
	assert_string_equal(err->text, "mounts[3]: open a: no such file or directory; make it");
	assert_int_equal(error_set(err, 0, "never success"), -EIO);
}

TEST(error_keeps_its_cause_at_any_length)
{
	for (size_t length = 0; length < 1100; length++) {
		const char *filler = repeat("x", length);

		errno = EACCES;
		error_sys(err, "%s", filler);
		error_wrap(err, "%s", filler);
		error_wrap(err, "%s", filler);
		error_add(err, "%s", filler);
		assert_int_equal(error_add(err, "%s", filler), -EACCES);
		CONTAINS("the error", err->text, "permission denied");
		assert_non_null(memchr(err->text, '\0', sizeof err->text));
	}
}

TEST(file_read_stops_at_its_limit)
{
	static const size_t sizes[] = { 0, 1, 1023, 1024, 1025, 4096, 4097 };
	struct file_text text = { 0 };

	ARRAY_EACH(size, sizes) {
		const char *data = repeat("x", *size);
		int ends[2], expected = *size > 4096 ? -EFBIG : 0;

		scratch_write("f", data, *size);
		assert_int_equal(file_read(arena, scratch_fd(), "f", 4096, &text, err), expected);
		assert_true(expected || (text.size == *size && text_equal(text.data, data)));

		MUST(pipe(ends));
		MUST(file_write_all(ends[1], data, *size));
		close(ends[1]);
		assert_int_equal(file_read_fd(arena, ends[0], "pipe", 4096, &text, err), expected);
		assert_true(expected || (text.size == *size && text_equal(text.data, data)));
		close(ends[0]);
	}
	REFUSED(file_read(arena, scratch_fd(), "none", 1, &text, err), ENOENT, "open none");
	REFUSED(file_read(arena, scratch_fd(), ".", 1 << 20, &text, err), EISDIR, "a directory");

	struct json_document doc;
	MUST(truncate(scratch_path("f"), JSON_MAX_BYTES + 1));
	REFUSED(document_read(arena, scratch_path("f"), &doc, err), EFBIG, "limit of 16MiB");
}

TEST(file_replace_follows_no_link_and_leaves_no_draft)
{
	char text[8];
	size_t entries = 0;

	scratch_write("canary", "old", 3);
	MUST(symlinkat("canary", scratch_fd(), "f"));
	MUST(mkdirat(scratch_fd(), "dir", 0700));
	assert_int_equal(file_write_small(scratch_fd(), "f", "new"), -1);
	MUST(file_replace(scratch_fd(), "f", 0600, "new", 3, err));
	REFUSED(file_replace(scratch_fd(), "dir", 0600, "new", 3, err), EISDIR, "write dir");

	file_read_small(scratch_fd(), "f", text, sizeof text);
	assert_string_equal(text, "new");
	file_read_small(scratch_fd(), "canary", text, sizeof text);
	assert_string_equal(text, "old");
	AUTO_DIR DIR *dir = file_open_dir(scratch_fd(), ".");
	while (file_next_entry(dir))
		entries++;
	assert_int_equal(entries, 3);
}

TEST(file_private_dir_is_made_or_checked)
{
	const char *path = scratch_path("a/b/c");
	struct stat st;

	AUTO_FD int fd = file_open_private_dir(path, err);
	MUST(fstat(fd, &st));
	assert_int_equal(st.st_mode & ALLPERMS, 0700);
	MUST(fchmod(fd, 01777));
	REFUSED(file_open_private_dir(path, err), EPERM, "use a private directory");
	MUST(fchmod(fd, 0770));
	MUST(fchown(fd, (uid_t)-1, getegid() + 1));
	REFUSED(file_open_private_dir(path, err), EPERM, "use a private directory");
}

TEST(arena_lists_grow_and_end_with_zero)
{
	LIST(size_t) list = { 0 };

	for (size_t i = 1; i <= 10000; i++) {
		*LIST_PUSH(arena, &list) = i;
		assert_true(list.items[i / 2] == i / 2 + 1);
		assert_int_equal(list.items[i], 0);
		assert_int_equal((uintptr_t)arena_alloc(arena, 1, i % 7) % _Alignof(max_align_t),
				 0);
	}
}
