/* Requests, their answers, and the lines that carry them. */
#include <fcntl.h>
#include <resolv.h>
#include <sys/mman.h>

#undef REFUSED /* an answer in DNS */

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pool/client.h"
#include "pool/expected.h"
#include "pool/files.h"
#include "unit.h"

static int document_of(const char *line, struct request *request)
{
	struct request_bounds bounds = request_bounds_of(profile_builtin("strict"));
	return request_parse(arena, &bounds, line, strlen(line), request, err);
}

static int parse_with(const char *members, struct request *request)
{
	return document_of(requote(FORMAT("{'code_script': 'x', %s}", members)), request);
}

TEST(request_has_defaults_and_units)
{
	struct request r;

	MUST(parse_with("'stdin': null", &r));
	assert_true(r.language == LANGUAGE_PYTHON && r.timeout_ms == 5000 && r.memory == 256 << 20);
	MUST(parse_with("'timeout_seconds': 1.5, 'memory_limit_mb': 1024, 'language': 'bash'", &r));
	assert_true(r.language == LANGUAGE_BASH && r.timeout_ms == 1500 && r.memory == 1 << 30);
}

TEST(request_names_the_field_at_fault_and_keeps_the_id)
{
	static const char *const rows[][2] = {
		{ "'timeout_seconds': 0", "timeout_seconds: expected a number from 0.001 to 30" },
		{ "'timeout_seconds': 1e999", "timeout_seconds: " },
		{ "'timeout_seconds': '5'", "timeout_seconds: expected a number" },
		{ "'memory_limit_mb': 63", "memory_limit_mb: expected a number from 64 to 1024" },
		{ "'memory_limit_mb': -1", "memory_limit_mb: " },
		{ "'language': 'Python'", "language: unknown value" },
		{ "'timeout': 5", "timeout: unknown key" },
		{ "'stdin': 5", "stdin: expected a string" },
		{ "'files': []", "files: expected an object" },
		{ "'files': {'a': 1}", "files.a: expected a string" },
		{ "'files': {'a': 'not base64!'}", "files.a: expected base64" },
		{ "'files': {'': ''}", "within /sandbox" },
		{ "'files': {'a/': ''}", "within /sandbox" },
		{ "'files': {'/etc/a': ''}", "within /sandbox" },
		{ "'files': {'/sandbox/../a': ''}", "within /sandbox" },
		{ "'files': {'./__main__.py': ''}", "code_script takes that name" },
		{ "'file_name': '../a'", "file_name: expected the path" },
		{ "'file_name': 'a', 'files': {'a': ''}", "code_script takes that name" },
		{ "'env': {'A=B': ''}", "without \"=\"" },
		{ "'env': {'A': '\\u0000'}", "env.A: this string may not contain NUL" },
		{ "'args': 'a'", "args: expected an array" },
		{ "'cpu_time_seconds': 0", "cpu_time_seconds: expected a number from 0.001" },
		{ "'compile_timeout_seconds': 301", "to 300" },
		{ "'stack_limit_mb': 1025", "stack_limit_mb: expected a number from 1 to 1024" },
		{ "'stdin': 'a', 'stdin_base64': ''", "give either this or \"stdin\"" },
		{ "'stdin': 'a', 'cases': []", "each case has its own stdin" },
		{ "'cases': [{}, {'stdout': ''}]", "cases[1].stdout: unknown key" },
		{ "'cases': [{'stdin_base64': '!'}]", "cases[0].stdin_base64: expected base64" },
		{ "'compare': 'roughly'", "compare: unknown value" },
		{ "'collect': '*'", "collect: expected an array" },
		{ "'collect': ['a', '../*']", "collect[1]: " },
	};
	struct request r;

	ARRAY_EACH(row, rows) {
		REFUSED(parse_with(FORMAT("%s, 'id': 'me'", (*row)[0]), &r), EINVAL, (*row)[1]);
		assert_string_equal(r.id->text, "me");
	}
	REFUSED(parse_with("'id': 1.5", &r), EINVAL, "id: expected");
	REFUSED(parse_with(FORMAT("'collect': [%s'a']", repeat("'a',", 64)), &r), EINVAL, "64");
	REFUSED(document_of("{}", &r), EINVAL, "code_script");
	REFUSED(document_of("[1]", &r), EINVAL, "one JSON object on each line");
	REFUSED(document_of("{", &r), EINVAL, "one JSON object on each line");
}

TEST(request_paths_that_pass_stay_within_the_home)
{
	size_t passed = 0;

	for (int i = 0; i < 2000; i++) {
		const char *path = "";
		struct request r;

		for (size_t n = random_below(6); n; n--)
			path = FORMAT("%s%s", path, ONE_OF("/", ".", "..", "a", "/sandbox", "*"));
		if (parse_with(FORMAT("'files': {'%s': ''}", path), &r) < 0)
			continue;

		const char *name = r.files.items[0].name;
		CHECK(text_equal(FORMAT("/sandbox/%s", name),
				 path_clean(arena, path_from(arena, "/sandbox", path))) &&
			      *name && !path_has_dotdot(name),
		      "%s became %s", path, name);
		passed++;
	}
	assert_true(passed > 100);
}

TEST(request_files_hold_any_bytes)
{
	for (size_t size = 0; size < 64; size++) {
		unsigned char bytes[64];
		char text[128];
		struct request r;

		ARRAY_EACH(byte, bytes)
			*byte = (unsigned char)random_bits();
		b64_ntop(bytes, size, text, sizeof text);
		MUST(parse_with(FORMAT("'files': {'a': '%s'}", text), &r));
		assert_int_equal(r.files.items[0].size, size);
		assert_memory_equal(r.files.items[0].data, bytes, size);
	}
}

static struct bytes bytes_of(const char *text)
{
	return (struct bytes){ text, strlen(text) };
}

TEST(outputs_match_but_for_the_white_space_that_the_mode_ignores)
{
	static const struct {
		const char *a, *b;
		bool exact, lines, tokens;
	} rows[] = {
		{ "", "", true, true, true },
		{ "1 2\n", "1 2\n", true, true, true },
		{ "", " \n\n", false, true, true },
		{ "1 \r\n2\t\n\n", "1\n2", false, true, true },
		{ "1\n \n2", "1\n\n2", false, true, true },
		{ " 1", "1", false, false, true },
		{ "\n1", "1", false, false, true },
		{ "1  2", "1\n2", false, false, true },
		{ "1\n\n2", "1\n2", false, false, true },
		{ "12", "1 2", false, false, false },
		{ "1\n2", "1", false, false, false },
		{ "1", "", false, false, false },
		{ "1.0", "1", false, false, false },
	};

	ARRAY_EACH(row, rows) {
		const bool wanted[] = { [COMPARE_EXACT] = row->exact,
					[COMPARE_LINES] = row->lines,
					[COMPARE_TOKENS] = row->tokens };

		for (enum compare how = 0; how < COUNT_OF(wanted); how++)
			CHECK(expected_matches(how, bytes_of(row->a), bytes_of(row->b)) ==
					      wanted[how] &&
				      expected_matches(how, bytes_of(row->b), bytes_of(row->a)) ==
					      wanted[how],
			      "\"%s\" and \"%s\" in mode %d", row->a, row->b, how);
	}
}

TEST(the_line_that_a_worker_gets_has_no_expected_output)
{
	char *line = arena_printf(
		arena,
		"\xef\xbb\xbf"
		"%s",
		requote("{'code_script': '', 'cases': [{'expected_stdout' : 'se\\\\cret\\u0000'}, {}, "
			"{'expected_stdout_base64': 'c2VjcmV0', 'stdin': 'in'}]}"));
	struct request r;
	size_t size;

	MUST(document_of(line, &r));
	AUTO_FREE char *file = expected_extract(&r, line, &size);
	assert_true(!strstr(line, "cret") && !strstr(line, "c2Vj"));
	MUST(document_of(line, &r));
	assert_true(r.cases.items[0].expected_node && !r.cases.items[1].expected_node);
	assert_string_equal(r.cases.items[2].input.data, "in");

	AUTO_FD int fd = files_seal((struct bytes){ file, size }, err);
	assert_int_equal(expected_check(fd, 0, COMPARE_EXACT, (struct bytes){ "se\\cret", 8 }, err),
			 1);
	assert_int_equal(expected_check(fd, 0, COMPARE_EXACT, bytes_of("se\\cret"), err), 0);
	assert_int_equal(expected_check(fd, 2, COMPARE_EXACT, bytes_of("secret"), err), 1);
}

TEST(placeholders_are_replaced_once_and_a_word_without_its_value_is_left_out)
{
	const char *words[] = { "{file}", "-Xss{stack_kb}k", "{stem}.{stem}{other}{",
				"${memory_mb}" };
	string_list command = { words, COUNT_OF(words) };
	string_list got = language_spec_expand(arena, &command,
					       &(struct language_values){ "{stem}.c", "a", "64" });

	assert_string_equal(text_join(arena, got.items, got.count, " "),
			    "{stem}.c a.a{other}{ $64");
}

/* These requests lack their code, so they are answered without a sandbox. */
TEST(client_answers_each_line_once_however_the_input_is_cut)
{
	enum { LINES = 200 };
	struct pool pool = POOL_INIT;
	const char *input = "";
	struct file_text output;
	int ends[2];

	pool.config.bounds = request_bounds_of(profile_builtin("strict"));
	for (int i = 0; i < LINES; i++)
		input = FORMAT("%s%s{\"id\": %d%s}", input, i ? ONE_OF("\n", "\r\n", "\n \n") : "",
			       i, repeat(" ", random_below(50) ? 0 : 70000));
	MUST(pipe2(ends, O_NONBLOCK));
	AUTO_FD int in_fd = ends[0];
	AUTO_FD int out_fd = memfd_create("answers", 0);
	struct client *client = client_new(in_fd, out_fd, NULL);

	while (!client_is_done(client)) {
		ssize_t put = write(ends[1], input, strnlen(input, 1 + random_below(300)));

		input += put > 0 ? put : 0;
		if (!*input)
			fd_drop(&ends[1]);
		MUST(client_read(client, err));
		while (client_submit(client, &pool))
			;
		MUST(client_write(client, &pool, err));
	}
	client_free(client, &pool);

	lseek(out_fd, 0, SEEK_SET);
	MUST(file_read_fd(arena, out_fd, "answers", 1 << 20, &output, err));
	for (int i = 0; i < LINES; i++)
		CONTAINS("answer", strsep(&output.data, "\n"),
			 FORMAT("{\"id\":%d, && code_script", i));
	assert_string_equal(output.data, "");
}
