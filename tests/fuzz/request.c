/* A pool's input: the stream as lines, each line as a request, and the answer that refuses it. */
#include <unistd.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "fuzz.h"
#include "pool/answer.h"
#include "pool/client.h"

static void check_path(const char *path)
{
	CHECK(*path && text_equal(path_clean(arena, path) + 1, path), "the path %s", path);
}

static void check_request(const struct request_bounds *bounds, const char *line, size_t size)
{
	struct request request;

	if (request_parse(arena, bounds, arena_copy(arena, line, size), size, &request, err) < 0) {
		CHECK(text_starts(err->text, "column "), "no place is named: %s", err->text);
	} else {
		CHECK(request.script.data && request.language < LANGUAGES && request.timeout_ms &&
			      request.timeout_ms <= bounds->max_timeout_ms && request.memory &&
			      request.memory <= bounds->max_memory,
		      "out of bounds");
		LIST_EACH(file, request.files)
			check_path(file->name);
		LIST_EACH(pattern, request.collect)
			check_path(*pattern);
	}

	const struct json_node *first =
		fuzz_expect_json(answer_error(arena, request.id, err->text, true))->child;
	CHECK(!request.id == !text_equal(first->key, "id"), "the id is lost");
	CHECK(!request.id || request.id->type == JSON_NUMBER ||
		      text_equal(first->text, request.id->text),
	      "the id became %s", first->text);
}

/* With no sandbox, a good request waits, so it is forgotten at once. */
static size_t count_jobs(struct pool *pool, const char *data, size_t size, size_t piece)
{
	int ends[2];
	size_t jobs = 0;

	MUST(pipe(ends));
	AUTO_FD int in_fd = ends[0], out_fd = ends[1];
	struct client *client = client_new(in_fd, -1, NULL);
	while (!client_is_done(client)) {
		size_t sent = size < piece ? size : piece;

		if (sent)
			MUST(write(out_fd, data, sent));
		else
			fd_drop(&out_fd);
		data += sent;
		size -= sent;
		MUST(client_read(client, err));
		while (client_submit(client, pool)) {
			struct job *job = TAILQ_FIRST(&client->jobs);

			if (!job)
				continue;
			jobs++;
			TAILQ_REMOVE(&client->jobs, job, in_client);
			pool_free_job(pool, job);
		}
	}
	client_free(client, pool);
	return jobs;
}

void fuzz_one(const char *data, size_t size)
{
	struct pool pool = { .config.bounds = request_bounds_of(profile_builtin("strict")) };
	size_t lines = 0;

	for (const char *line = data, *end; line < data + size; line = end + 1) {
		end = memchr(line, '\n', (size_t)(data + size - line)) ?: data + size;
		size_t length = (size_t)(end - line);
		const char *text = arena_copy_text(arena, line, length);
		size_t mark = text_starts(text, "\xef\xbb\xbf") ? 3 : 0;

		lines += mark + strspn(text + mark, " \t\r") < length;
		check_request(&pool.config.bounds, line, length);
	}

	TAILQ_INIT(&pool.queue);
	size_t jobs = count_jobs(&pool, data, size, size / 3 + 1);
	CHECK(jobs == lines, "%zu lines gave %zu answers", lines, jobs);
}
