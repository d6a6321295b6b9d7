#include "pool/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cgroup/stats.h"
#include "container/monitor_client.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "pool/answer.h"
#include "protocol/notice.h"

enum { QUOTED_BYTES = 400 };

/* Its descriptors last as long as its process. */
struct worker {
	struct attendant attendant;
	const struct recipe *recipe;
	struct arena *arena;
	struct container *container;
	int server_fd, gate_fd, monitor_fd, home_fd, stream_fds[2];
	uint64_t memory; /* the limit in force */
	bool parked;
	struct error failure; /* why it could not attend to the end */
};

int worker_send_text(int fd, const void *packet, size_t packet_size, const char *text, size_t size,
		     struct error *err)
{
	AUTO_FD int text_fd = memfd_create("line", MFD_CLOEXEC);

	if (text_fd < 0 || file_write_all(text_fd, text, size) < 0 ||
	    lseek(text_fd, 0, SEEK_SET) < 0)
		return error_sys(err, "pass a line on");
	return unixsock_send(fd, packet, packet_size, text_fd, err);
}

/* Waits for word on `fd`, unless the server or the process behind end_fd goes first. */
static int await_word(const struct worker *w, int fd, int end_fd, struct error *err)
{
	struct pollfd pollfds[] = { { w->server_fd }, { fd, POLLIN }, { end_fd, POLLIN } };

	if (TEMP_FAILURE_RETRY(poll(pollfds, COUNT_OF(pollfds), -1)) < 0)
		return error_sys(err, "wait");
	if (pollfds[0].revents)
		return error_set(err, EPIPE, "the server has hung up");
	return pollfds[2].revents ? error_set(err, ESRCH, "the sandbox ended while it waited") : 0;
}

static int hear_monitor(const struct worker *w, void *data, size_t size, struct error *err)
{
	TRY(await_word(w, w->monitor_fd, -1, err));
	if (recv(w->monitor_fd, data, size, 0) != (ssize_t)size)
		return error_set(err, ECHILD, "the sandbox or its monitor was killed from outside");
	return 0;
}

static int limit_memory(struct worker *w, uint64_t memory, struct error *err)
{
	struct oci_resources asked = { .memory.limit = { true, (int64_t)memory } };

	if (memory == w->memory)
		return 0;

	/* Left to the kernel, this is a refusal on cgroup v1 and a kill on v2. */
	const struct cgroup *cgroup = &w->container->record.cgroup;
	uint64_t cache = cgroup_stat(cgroup, CGROUP_MEMORY_CACHE);
	if (cgroup_stat(cgroup, CGROUP_MEMORY_USAGE) > memory + cache)
		return error_set(err, EBUSY, "the interpreter and its preloads take more already");
	TRY(container_update(w->container, &asked, err));
	w->memory = memory;
	return 0;
}

static int park(struct worker *w, struct error *err)
{
	const struct request_bounds *bounds = &w->recipe->bounds;
	struct notice notice = { NOTICE_PARKED };

	TRY(await_word(w, w->gate_fd, -1, err));
	if (read(w->gate_fd, &(char){ 0 }, 1) != 1) {
		/* It is on its way out, and a kill would hide its own status. */
		await_word(w, -1, w->container->pidfd, err);
		return error_set(err, ESRCH, "it ended before it was ready");
	}
	TRY(w->monitor_fd = oversight_connect(w->container, err));
	TRY(unixsock_send(w->monitor_fd, &notice, sizeof notice, -1, err));
	TRY(hear_monitor(w, &notice, sizeof notice, err));

	/* What the preloads printed is no part of a request's output. */
	ARRAY_EACH(fd, w->stream_fds)
		if (ftruncate(*fd, 0) < 0 || lseek(*fd, 0, SEEK_SET) < 0)
			return error_sys(err, "empty the output");

	/* Most requests then need no change. */
	int limited = limit_memory(w, bounds->memory, err);
	if (limited != -EBUSY)
		TRY(limited);
	w->parked = true;
	return unixsock_send(w->server_fd, &(struct worker_message){ WORKER_READY },
			     sizeof(struct worker_message), -1, err);
}

static int receive_request(struct worker *w, struct request *request, struct error *err)
{
	AUTO_FD int line_fd = -1;
	struct file_text line;

	TRY(await_word(w, w->server_fd, w->container->pidfd, err));
	TRY((int)unixsock_receive(w->server_fd, &(char){ 0 }, 1, &line_fd, err));
	TRY(file_read_fd(w->arena, line_fd, "the request", REQUEST_MAX_BYTES, &line, err));
	return request_parse(w->arena, &w->recipe->bounds, line.data, line.size, request, err);
}

/* The sandbox shares the file's offset, which so stays at 0. */
static int put_input(const char *text, struct error *err)
{
	size_t size = text ? strlen(text) : 0;

	if ((size && pwrite(STDIN_FILENO, text, size, 0) != (ssize_t)size) ||
	    fcntl(STDIN_FILENO, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
		return error_sys(err, "stdin");
	return 0;
}

static int resume(struct worker *w, const struct request *request, struct error *err)
{
	if (limit_memory(w, request->memory, err) < 0)
		return error_wrap(err, "memory_limit_mb");
	TRY(files_put(w->home_fd, request, err));
	TRY(put_input(request->input, err));

	struct notice notice = {
		.type = NOTICE_RESUMED,
		.timeout_ms = request->timeout_ms,
		.parked_cpu_us = cgroup_stat(&w->container->record.cgroup, CGROUP_CPU_TOTAL_US),
		.resumed_us = clock_now_us(),
	};
	TRY(unixsock_send(w->monitor_fd, &notice, sizeof notice, -1, err));
	/* If it has just died, the verdict says so. */
	send(w->gate_fd, ".", 1, MSG_NOSIGNAL);
	return 0;
}

static int serve(struct worker *w, struct error *err)
{
	struct request request;
	struct result result;

	TRY(park(w, err));
	TRY(receive_request(w, &request, err));
	TRY(resume(w, &request, err));
	TRY(hear_monitor(w, &result, sizeof result, err));

	struct collection collection = files_collect(w->arena, w->home_fd, &request);
	const char *line = answer_result(w->arena, request.id, &result, w->stream_fds, &collection);
	struct worker_message message = { WORKER_ANSWERED, result.verdict };
	return worker_send_text(w->server_fd, &message, sizeof message, line, strlen(line), err);
}

static void attend(struct attendant *self, struct container *c, const struct launch *launch)
{
	struct worker *w = (struct worker *)self;
	struct error err;

	close(LANGUAGE_READY_FD);
	w->container = c;
	w->home_fd = launch->scratch_fds[0];
	if (serve(w, &err) < 0) {
		w->failure = err;
		process_signal(c->pidfd, SIGKILL, &err);
	}
}

static int open_descriptors(struct worker *w, struct error *err)
{
	int gate[2];

	/* Those that we replace are open, so these get other numbers. */
	AUTO_FD int input_fd = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	w->stream_fds[0] = memfd_create("stdout", MFD_CLOEXEC);
	w->stream_fds[1] = memfd_create("stderr", MFD_CLOEXEC);
	if (input_fd < 0 || w->stream_fds[0] < 0 || w->stream_fds[1] < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return error_sys(err, "make the sandbox's streams");

	AUTO_FD int inner_fd = gate[1];
	w->gate_fd = gate[0];
	if (dup2(input_fd, STDIN_FILENO) < 0 || dup2(inner_fd, LANGUAGE_READY_FD) < 0)
		return error_sys(err, "make the sandbox's streams");
	return 0;
}

static int explain_early_end(const struct worker *w, const struct result *result, struct error *err)
{
	size_t size;
	const char *text = answer_read_stream(w->arena, w->stream_fds[1], &size);

	if (result->verdict >= VERDICT_TIMEOUT)
		return error_set(err, ESRCH, "it was killed (%s) before it was ready; preload less",
				 result_verdict_name(result->verdict));

	while (size && text[size - 1] == '\n')
		size--;
	const char *newline = memrchr(text, '\n', size), *last = newline ? newline + 1 : text;
	return error_set(err, ESRCH, "it ended with status %d before it was ready: %.*s",
			 result->exit_code, QUOTED_BYTES,
			 arena_strndup(w->arena, last, (size_t)(text + size - last)));
}

static int run(struct worker *w, enum language language, struct error *err)
{
	const struct recipe *recipe = w->recipe;
	struct sandbox sandbox = recipe->sandbox;
	struct sandbox_run run = { .outcome.result = RESULT_INIT };

	TRY(open_descriptors(w, err));
	language_prepare(w->arena, language, &recipe->preloads, &sandbox);
	sandbox.capture_fds = w->stream_fds;
	sandbox.attendant = &w->attendant;
	sandbox.limits[LIMIT_MEMORY] = limit_text(w->arena, LIMIT_MEMORY, w->memory);

	int result = sandbox_run(recipe->rt, &sandbox, &run, err);
	if (result < 0 && run.outcome.cannot_run)
		err->code = ENOEXEC;
	if (result == 0 && w->failure.code)
		*err = w->failure;
	if (result == 0 && w->failure.code == ESRCH && !w->parked)
		explain_early_end(w, &run.outcome.result, err);
	if (result == 0 && !w->failure.code)
		return 0;
	return w->parked ? -err->code :
			   error_wrap(err, "start %s", named_value_name(language_names, language));
}

void worker_run(const struct recipe *recipe, enum language language, int server_fd)
{
	/* Preloads may take more than the usual limit, for requests that raise it. */
	struct worker w = { .attendant = { attend },
			    .recipe = recipe,
			    .arena = recipe->rt->arena,
			    .server_fd = server_fd,
			    .memory = recipe->preloads.count ? recipe->bounds.max_memory :
							       recipe->bounds.memory };
	struct worker_message message = { WORKER_FAILED };

	if (run(&w, language, &message.error) < 0)
		unixsock_send(server_fd, &message, sizeof message, -1, &(struct error){ 0 });
}
