/* Requests, their answers, and the lines that carry them. */
#include <fcntl.h>
#include <resolv.h>
#include <sys/mman.h>

#undef REFUSED /* an answer in DNS */

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pool/client.h"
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
