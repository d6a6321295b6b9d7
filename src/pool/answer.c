#include "pool/answer.h"

#include <fcntl.h>
#include <resolv.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "protocol/message.h"

enum {
	MIB = 1 << 20,
	LONG_ANSWER_BYTES = MIB,
	CASE_BYTES = 256, /* about what a case without output takes in an answer */
};

static void put_base64(struct json_writer *out, const char *key, struct bytes bytes)
{
	AUTO_ARENA struct arena arena = { 0 };
	size_t room = howmany(bytes.size, 3) * 4 + 1; /* with a NUL */
	char *text = arena_alloc(&arena, 1, room);

	b64_ntop((const unsigned char *)bytes.data, bytes.size, text, room);
	json_put_string(out, key, text);
}

static void put_text(struct json_writer *out, const char *key, struct bytes bytes)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = text_valid(&arena, bytes.data, &bytes.size);

	json_put_bytes(out, key, text, bytes.size);
}

/* Writes the members of a run, into an object that the caller has opened. */
static void put_run(struct json_writer *out, const struct finished_run *run, bool base64)
{
	for (int i = 0; i < 2; i++) {
		put_text(out, i ? "stderr" : "stdout",
			 base64 ? (struct bytes){ 0 } : run->output[i]);
		if (base64)
			put_base64(out, i ? "stderr_base64" : "stdout_base64", run->output[i]);
	}
	if (run->truncated)
		json_put_bool(out, "output_incomplete", true);
	result_put(out, &run->result);

	json_open_object(out, "files");
	LIST_EACH(file, run->collection.files)
		put_base64(out, file->name, (struct bytes){ file->data, file->size });
	json_close_object(out);
	if (run->collection.incomplete)
		json_put_bool(out, "files_incomplete", true);
	if (run->passed.set)
		json_put_bool(out, "passed", run->passed.value);
}

static void open_answer(struct json_writer *out, const struct json_node *id)
{
	json_open_object(out, NULL);
	if (id && id->type == JSON_NUMBER)
		json_put_signed(out, "id", strtoll(id->text, NULL, 10));
	else if (id)
		json_put_string(out, "id", id->text);
}

static void put_cases(struct json_writer *out, const struct answer *answer, bool base64)
{
	uint64_t passed = 0;

	LIST_EACH(run, answer->cases)
		passed += run->passed.value;
	json_put_unsigned(out, "passed", passed);
	json_open_array(out, "cases");
	LIST_EACH(run, answer->cases) {
		json_open_object(out, NULL);
		put_run(out, run, base64);
		json_close_object(out);
	}
	json_close_array(out);
}

/* Writes the answer's line to `file`, which may be NULL after a failure, and closes the file. */
static int write_answer(FILE *file, const struct request *request, const struct answer *answer,
			struct error *err)
{
	if (!file)
		return error_sys(err, "write the answer");

	struct json_writer *out = json_begin_file(file);
	open_answer(out, request->id);
	put_run(out, &answer->run, request->output_base64);
	if (answer->compile) {
		json_open_object(out, "compile");
		put_run(out, answer->compile, false /* base64 */);
		json_close_object(out);
	}
	if (request->has_cases)
		put_cases(out, answer, request->output_base64);
	json_close_object(out);
	json_finish_file(out, file);

	bool failed = ferror(file);
	return fclose(file) != 0 || failed ? error_sys(err, "write the answer") : 0;
}

bool answer_is_long(const struct answer *answer)
{
	return answer->bytes + answer->cases.count * CASE_BYTES > LONG_ANSWER_BYTES;
}

static int send_long(int server_fd, const struct request *request, size_t line_size,
		     const struct answer *answer, struct error *err)
{
	/* The worker has the request's line, the parsed request, and a MiB of its own. */
	size_t held = answer->bytes + answer->cases.count * CASE_BYTES + 2 * line_size + MIB;
	int32_t value = (int32_t)(howmany(held, MIB) * VERDICTS + answer->run.result.verdict);
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_sys(err, "write the answer");
	AUTO_FD int read_fd = ends[0], write_fd = ends[1];
	TRY(message_send(CHANNEL(server_fd), MESSAGE_LONG_ANSWER, value, read_fd, err));
	fd_drop(&read_fd);
	signal(SIGPIPE, SIG_IGN); /* the client may leave */
	return write_answer(fdopen(fd_take(&write_fd), "w"), request, answer, err);
}

int answer_send(int server_fd, const struct request *request, size_t line_size,
		const struct answer *answer, struct error *err)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (answer_is_long(answer))
		return send_long(server_fd, request, line_size, answer, err);
	TRY(write_answer(open_memstream(&line, &size), request, answer, err));
	return message_send_body(CHANNEL(server_fd), MESSAGE_ANSWER,
				 (int32_t)answer->run.result.verdict, line, size, err);
}

const char *answer_error(struct arena *arena, const struct json_node *id, const char *cause,
			 bool invalid)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	open_answer(out, id);
	put_run(out, &(struct finished_run){ RESULT_INIT }, false /* base64 */);
	put_text(out, "error", (struct bytes){ cause, strlen(cause) });
	if (invalid)
		json_put_bool(out, "invalid_request", true);
	json_close_object(out);
	return json_finish(out, arena);
}
