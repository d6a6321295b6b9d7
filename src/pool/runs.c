#include "pool/runs.h"

#include <signal.h>
#include <sys/param.h>

#include "base/text.h"
#include "pool/commands.h"
#include "pool/compile.h"
#include "pool/expected.h"

enum { MAX_CASES_BYTES = 64 << 20 }; /* of the output and files that an answer keeps of its cases */

struct runs {
	struct job_sandbox *box;
	struct arena *arena;
	const struct request *request;
	int expected_fd;
	struct answer *answer;
	request_files compiled;
	bool is_compile_error; /* the failure at hand is that the compiler's files cannot be run */
	struct sandbox_options options; /* of the program's cold sandboxes */
	bool has_files;                 /* the open sandbox has the request's files */
	bool traceless;                 /* the cases so far have run under the traceless filter */
};

static bool has_succeeded(const struct result *result)
{
	return result->verdict == VERDICT_EXITED && result->exit_code == 0;
}

static int check_compiled(struct runs *r, const struct collection *made, struct error *err)
{
	const string_list *patterns = &r->request->spec->outputs;

	r->is_compile_error = made->incomplete || (patterns->count && !made->files.count);
	if (!r->is_compile_error)
		return 0;
	if (made->incomplete)
		return error_set(err, EFBIG, "the compiler's files are too large, or too many");
	return error_set(err, ENOENT, "the compiler has made no file that matches %s",
			 text_join(r->arena, patterns->items, patterns->count, " or "));
}

static int put_files(struct runs *r, struct error *err)
{
	int home_fd = sandbox_home_fd(&r->box->sandbox);

	TRY(files_put(home_fd, r->request, err));
	int result = files_put_compiled(home_fd, &r->compiled, err);
	r->is_compile_error = result == -ENOSPC;
	r->has_files = true;
	return result;
}

/* Runs the program once, in the open sandbox or else in a new one. */
static int run_program(struct runs *r, struct job_run *asked, struct result *result,
		       struct error *err)
{
	const struct request *request = r->request;
	struct job_sandbox *box = r->box;

	if (!box->is_open) {
		r->has_files = false;
		TRY(request->language == LANGUAGE_NONE ?
			    job_sandbox_open_cold(box, r->options, err) :
			    job_sandbox_open_warm(box, request->language, err));
	}
	if (box->is_warm && job_sandbox_limit_memory(box, request->memory, err) < 0)
		return error_wrap(err, "memory_limit_mb");
	if (!r->has_files)
		TRY(put_files(r, err));

	asked->limits = (struct run_limits){ request->timeout_ms, request->cpu_time_ms };
	int ran = job_sandbox_run(box, asked, result, err);
	/* A source can make Go or Rust write a library in place of a program. */
	r->is_compile_error = ran == -ENOEXEC && r->compiled.count;
	return ran;
}

static void collect(struct runs *r, size_t max_bytes, struct finished_run *run)
{
	run->collection = files_collect(r->arena, sandbox_home_fd(&r->box->sandbox),
					r->request->script.name, &r->request->collect, max_bytes);
	r->answer->bytes += run->collection.bytes;
}

/* Returns how many more bytes the answer keeps.  One case always has room for all its output. */
static size_t room_left(const struct runs *r)
{
	uint64_t each = profile_limit(&r->box->sandbox.prep.profile, LIMIT_OUTPUT, 0 /* asked */);
	size_t room = each ? MAX(MAX_CASES_BYTES, 2 * each) : SIZE_MAX;

	return room - MIN(room, r->answer->bytes);
}

/* Compares a case's whole output with what it expects, and keeps what the answer has room for. */
static int finish_case(struct runs *r, size_t index, struct finished_run *run, struct error *err)
{
	const struct request *request = r->request;
	AUTO_ARENA struct arena scratch = { 0 };
	struct bytes whole[2];

	TRY(job_sandbox_take_output(r->box, &scratch, whole, err));
	run->passed.set = request->cases.items[index].expected_node;
	if (run->passed.set && has_succeeded(&run->result)) {
		int same = expected_check(r->expected_fd, index, request->compare, whole[0], err);
		TRY(same);
		run->passed.value = same;
	}

	for (int i = 0; i < 2; i++) {
		size_t size = MIN(whole[i].size, room_left(r));

		run->output[i] = (struct bytes){ arena_copy(r->arena, whole[i].data, size), size };
		run->truncated |= size < whole[i].size;
		r->answer->bytes += size;
	}
	collect(r, MIN(FILES_MAX_BYTES, room_left(r)), run);
	return 0;
}

static int run_case(struct runs *r, size_t index, struct finished_run *run, struct error *err)
{
	bool last = index + 1 == r->request->cases.count;
	struct job_run asked = { r->request->cases.items[index].input, .is_case = true,
				 .traceless = r->traceless && !last };

	TRY(run_program(r, &asked, &run->result, err));
	if (asked.traceless && run->result.signal == SIGSYS) {
		AUTO_ARENA struct arena scratch = { 0 };
		struct bytes discarded[2];

		TRY(job_sandbox_take_output(r->box, &scratch, discarded, err));
		if (!run->result.repeatable)
			job_sandbox_close(r->box);
		r->traceless = asked.traceless = false;
		TRY(run_program(r, &asked, &run->result, err));
	}
	TRY(finish_case(r, index, run, err));
	if (!run->result.repeatable && !last)
		job_sandbox_close(r->box);
	return 0;
}

/* Adds a case to the request's own result, which ends as the first case that did not succeed. */
static void add_to_summary(struct result *summary, const struct result *result)
{
	if (has_succeeded(summary)) {
		summary->verdict = result->verdict;
		summary->exit_code = result->exit_code;
		summary->signal = result->signal;
	}
	summary->wall_us += result->wall_us;
	summary->cpu_us += result->cpu_us;
	summary->peak_memory = MAX(summary->peak_memory, result->peak_memory);
	summary->limits_hit |= result->limits_hit;
}

static int run_cases(struct runs *r, struct error *err)
{
	const struct request *request = r->request;
	struct result *summary = &r->answer->run.result;

	*summary = (struct result){ VERDICT_EXITED };
	r->traceless = request->language == LANGUAGE_NONE && !request->spec->leaves_traces;
	for (size_t i = 0; i < request->cases.count; i++) {
		struct finished_run *run = LIST_PUSH(r->arena, &r->answer->cases);

		TRY(run_case(r, i, run, err));
		add_to_summary(summary, &run->result);
		if (request->stop_on_failure &&
		    !(run->passed.set ? run->passed.value : has_succeeded(&run->result)))
			break;
	}
	return 0;
}

static int run_once(struct runs *r, struct error *err)
{
	struct finished_run *run = &r->answer->run;

	TRY(run_program(r, &(struct job_run){ r->request->input }, &run->result, err));
	TRY(job_sandbox_take_output(r->box, r->arena, run->output, err));
	r->answer->bytes += run->output[0].size + run->output[1].size;
	collect(r, FILES_MAX_BYTES, run);
	return 0;
}

/* Gives the answer the verdict compile_error, with `message` as its stderr. */
static void set_compile_error(struct answer *answer, const char *message)
{
	answer->cases.count = 0;
	answer->run = (struct finished_run){
		.result = { VERDICT_COMPILE_ERROR, answer->compile->result.exit_code ?: 1 },
		.output[1] = { message, strlen(message) },
	};
}

static int compile_and_run(struct runs *r, struct error *err)
{
	const struct request *request = r->request;
	struct answer *answer = r->answer;

	if (request->spec->compile.count) {
		struct finished_run *run = answer->compile =
			ARENA_NEW(r->arena, struct finished_run);
		struct collection made = { 0 };

		if (compile_request(r->box, request, run, &made, err) < 0)
			return error_wrap(err, "compile %s", request->spec->key);
		answer->bytes += run->output[0].size + run->output[1].size;
		if (!has_succeeded(&run->result)) {
			set_compile_error(answer, "");
			return 0;
		}
		TRY(check_compiled(r, &made, err));
		r->compiled = made.files;
	}
	if (request->language == LANGUAGE_NONE)
		r->options = commands_for_program(r->box->config, request);
	return request->has_cases ? run_cases(r, err) : run_once(r, err);
}

int runs_perform(struct job_sandbox *box, const struct request *request, int expected_fd,
		 struct answer *answer, struct error *err)
{
	struct runs r = { box, box->config->rt->arena, request, expected_fd, answer };
	int result = compile_and_run(&r, err);

	if (result == 0 || !r.is_compile_error)
		return result;
	set_compile_error(answer, text_printable(r.arena, err->text));
	return 0;
}
