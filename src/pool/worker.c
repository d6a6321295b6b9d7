#include "pool/worker.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/poll.h"
#include "base/text.h"
#include "pool/answer.h"
#include "pool/template.h"
#include "protocol/message.h"
#include "sandbox/sandbox.h"

enum { QUOTED_BYTES = 400 };

/* A worker's state.  Its descriptors stay open until the process exits. */
struct worker {
	const struct pool_config *config;
	struct arena *arena;
	struct sandbox sandbox;
	int server_fd;
	struct template_link template;
	int ready_fd;                 /* the other end is the interpreter's: see language.h */
	int input_fd, capture_fds[2]; /* memfds for the sandbox's three streams */
	uint64_t memory;              /* the limit in force, in bytes */
};

/*
 * Waits until `fd` is readable.  Fails if the server hangs up or `end_fd` becomes readable first.
 */
static int wait_readable(const struct worker *w, int fd, int end_fd, struct error *err)
{
	/* With no events requested, the server's socket reports only a hangup or an error. */
	struct pollfd pollfds[] = { { w->server_fd }, { fd, POLLIN }, { end_fd, POLLIN } };

	if (poll_until(pollfds, COUNT_OF(pollfds), 0 /* no deadline */) < 0)
		return error_sys(err, "wait");
	if (pollfds[0].revents)
		return error_set(err, EPIPE, "the server has hung up");
	return pollfds[2].revents ? error_set(err, ESRCH, "the sandbox ended while it waited") : 0;
}

static int wait_for_outcome(struct worker *w, struct outcome *outcome, struct error *err)
{
	TRY(wait_readable(w, sandbox_poll_fd(&w->sandbox), -1, err));
	return sandbox_wait(&w->sandbox, outcome, err);
}

static int start_interpreter(struct worker *w, enum language language, struct error *err)
{
	struct sandbox_options options = w->config->sandbox;
	int ends[2];

	w->input_fd = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	w->capture_fds[0] = memfd_create("stdout", MFD_CLOEXEC);
	w->capture_fds[1] = memfd_create("stderr", MFD_CLOEXEC);
	if (w->input_fd < 0 || w->capture_fds[0] < 0 || w->capture_fds[1] < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_sys(err, "make the sandbox's streams");

	AUTO_FD int inner_fd = ends[1];
	w->ready_fd = ends[0];
	language_prepare(w->arena, language, &w->config->preloads, &options);
	options.limits[LIMIT_MEMORY] = limit_text(w->arena, LIMIT_MEMORY, w->memory);
	options.input_fd = &w->input_fd;
	options.capture_fds = w->capture_fds;
	options.extra_fd = &inner_fd;
	options.relay_signals = options.no_digest = true;
	return template_start_sandbox(w->config->rt, &options, &w->template, &w->sandbox, err);
}

/* Returns an error that says why the interpreter has ended before it was ready. */
static int explain_early_end(struct worker *w, struct error *err)
{
	struct outcome outcome = { .result = RESULT_INIT };
	const struct result *result = &outcome.result;
	size_t size;

	TRY(wait_for_outcome(w, &outcome, err));
	TRY(sandbox_destroy(&w->sandbox, err));
	if (result->verdict >= VERDICT_TIMEOUT)
		return error_set(err, ESRCH, "it was killed (%s) before it was ready; preload less",
				 result_verdict_name(result->verdict));

	const char *text = result_read_output(w->arena, w->capture_fds[1], &size);
	while (size && text[size - 1] == '\n')
		size--;

	const char *newline = memrchr(text, '\n', size), *last = newline ? newline + 1 : text;
	return error_set(err, ESRCH, "it ended with status %d before it was ready: %.*s",
			 result->exit_code, QUOTED_BYTES,
			 arena_copy_text(w->arena, last, (size_t)(text + size - last)));
}

static int limit_memory(struct worker *w, uint64_t memory, struct error *err)
{
	if (memory != w->memory)
		TRY(sandbox_limit_memory(&w->sandbox, memory, err));
	w->memory = memory;
	return 0;
}

/* Brings the sandbox to where its interpreter has loaded the preloads and waits for a script. */
static int warm_up(struct worker *w, enum language language, struct error *err)
{
	TRY(start_interpreter(w, language, err));
	TRY(wait_readable(w, w->ready_fd, -1, err));
	if (read(w->ready_fd, &(char){ 0 }, 1) != 1)
		return explain_early_end(w, err);
	TRY(sandbox_hold_run(&w->sandbox, err));

	/* What the preloads have printed is not part of a request's output. */
	ARRAY_EACH(fd, w->capture_fds)
		if (ftruncate(*fd, 0) < 0 || lseek(*fd, 0, SEEK_SET) < 0)
			return error_sys(err, "empty the output");

	/*
	 * Set the default limit now, so that most requests need no change while they wait.  EBUSY
	 * means that the preloads use more, which a request with a higher limit can still accept.
	 */
	int limited = limit_memory(w, w->config->bounds.memory, err);
	return limited == -EBUSY ? 0 : limited;
}

static int receive_request(struct worker *w, struct request *request, struct error *err)
{
	AUTO_MESSAGE(message);
	struct file_text line = { 0 };

	TRY(wait_readable(w, w->server_fd, sandbox_poll_fd(&w->sandbox), err));
	TRY(message_expect(CHANNEL(w->server_fd), MESSAGE_REQUEST, &message, err));
	TRY(message_body(w->arena, &message, &line, err));
	return request_parse(w->arena, &w->config->bounds, line.data, line.size, request, err);
}

/* The sandbox shares the memfd's offset, which pwrite() leaves at 0. */
static int write_input(int input_fd, const char *text, struct error *err)
{
	size_t size = text ? strlen(text) : 0;

	if ((size && pwrite(input_fd, text, size, 0) != (ssize_t)size) ||
	    fcntl(input_fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
		return error_sys(err, "stdin");
	return 0;
}

static int run_request(struct worker *w, const struct request *request, struct outcome *outcome,
		       struct error *err)
{
	if (limit_memory(w, request->memory, err) < 0)
		return error_wrap(err, "memory_limit_mb");
	TRY(files_put(sandbox_home_fd(&w->sandbox), request, err));
	TRY(write_input(w->input_fd, request->input, err));
	TRY(sandbox_begin_run(
		&w->sandbox,
		&(struct run_limits){ request->timeout_ms,
				      profile_limit(&w->sandbox.prep.profile, LIMIT_CPU_TIME, 0) },
		err));

	/* This fails only if the interpreter has just died, which the verdict then shows. */
	send(w->ready_fd, ".", 1, MSG_NOSIGNAL);
	TRY(wait_for_outcome(w, outcome, err));
	return template_check_result(&w->template, &outcome->result, err);
}

static int serve(struct worker *w, enum language language, struct error *err)
{
	struct outcome outcome = { .result = RESULT_INIT };
	struct channel server = { w->server_fd };
	struct request request;

	if (warm_up(w, language, err) < 0)
		return error_wrap(err, "start %s", named_value_name(language_names, language));
	TRY(message_send(server, MESSAGE_READY, 0, -1 /* no fd */, err));
	TRY(receive_request(w, &request, err));
	TRY(run_request(w, &request, &outcome, err));

	struct collection collection =
		files_collect(w->arena, sandbox_home_fd(&w->sandbox), &request);
	const char *line =
		answer_result(w->arena, request.id, &outcome.result, w->capture_fds, &collection);
	return message_send_body(server, MESSAGE_ANSWER, (int32_t)outcome.result.verdict, line,
				 strlen(line), err);
}

void worker_run(const struct pool_config *config, enum language language, int server_fd,
		int keeper_fd)
{
	struct worker w = { config,
			    config->rt->arena,
			    SANDBOX_INIT,
			    server_fd,
			    { keeper_fd, server_fd, .order_fd = -1 } };
	struct error err;

	/* Preloads may need more than the default limit, and still serve requests that raise it. */
	w.memory = config->preloads.count ? config->bounds.max_memory : config->bounds.memory;
	int result = serve(&w, language, &err);
	sandbox_close(&w.sandbox);
	if (result < 0)
		message_send_error(CHANNEL(server_fd), &err);
}
