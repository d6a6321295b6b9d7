#include "pool/job_sandbox.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "base/text.h"
#include "cgroup/peak.h"
#include "cgroup/stats.h"
#include "isolation/isolation.h"
#include "pool/files.h"
#include "protocol/message.h"

enum {
	QUOTED_BYTES = 400,
	LIMIT_MARGIN = 1 << 20,   /* bytes: a peak this close to a memory limit has reached it */
	CHARGE_BATCH = 256 << 10, /* the kernel charges a cgroup for this many bytes at a time */
};

/*
 * Waits until `fd` is readable.  Fails if the server hangs up first or, if the sandbox is `warm`,
 * if the sandbox or its gateway ends first.
 */
static int wait_readable(const struct job_sandbox *box, int fd, bool warm, struct error *err)
{
	/* With no events requested, the server's socket reports only a hangup or an error. */
	struct pollfd pollfds[] = { { box->server_fd },
				    { fd, POLLIN },
				    { warm ? sandbox_poll_fd(&box->sandbox) : -1, POLLIN },
				    { warm ? sandbox_gateway_fd(&box->sandbox) : -1, POLLIN } };

	if (poll_until(pollfds, COUNT_OF(pollfds), 0 /* no deadline */) < 0)
		return error_sys(err, "wait");
	if (pollfds[0].revents)
		return error_set(err, EPIPE, "the server has hung up");
	if (pollfds[2].revents)
		return error_set(err, ESRCH, "the sandbox ended while it waited");
	return pollfds[3].revents ? error_set(err, ESRCH, "the sandbox's gateway has died") : 0;
}

int job_sandbox_wait_for_server(const struct job_sandbox *box, struct error *err)
{
	return wait_readable(box, box->server_fd, box->is_open, err);
}

static int wait_for_result(struct job_sandbox *box, struct result *result, struct error *err)
{
	struct outcome outcome = { .result = RESULT_INIT };

	TRY(wait_readable(box, sandbox_poll_fd(&box->sandbox), false /* warm */, err));
	box->rt.arena = box->config->rt->arena; /* the result outlasts the sandbox */
	int waited = sandbox_wait(&box->sandbox, &outcome, err);
	box->rt.arena = &box->arena;
	*result = outcome.result;
	return waited;
}

/*
 * Creates the streams, and puts them in `options`.  *inner_fd is the command's end of control_fd.
 */
static int open_streams(struct job_sandbox *box, bool warm, int *inner_fd,
			struct sandbox_options *options, struct error *err)
{
	int ends[2];

	*box = (struct job_sandbox){
		box->config,
		box->server_fd,
		box->owner_fd,
		.is_open = true,
		.is_warm = warm,
		.rt = *box->config->rt,
		.sandbox = SANDBOX_INIT,
		.template = { box->owner_fd, box->server_fd, .order_fd = -1 },
		.control_fd = -1,
		.input_fd = memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING),
		.capture_fds = { memfd_create("stdout", MFD_CLOEXEC),
				 memfd_create("stderr", MFD_CLOEXEC) },
	};
	box->rt.arena = &box->arena;
	if (box->input_fd < 0 || box->capture_fds[0] < 0 || box->capture_fds[1] < 0 ||
	    socketpair(AF_UNIX, (warm ? SOCK_STREAM : SOCK_SEQPACKET) | SOCK_CLOEXEC, 0, ends) < 0)
		return error_sys(err, "make the sandbox's streams");

	box->control_fd = ends[0];
	*inner_fd = ends[1];
	options->input_fd = &box->input_fd;
	options->capture_fds = box->capture_fds;
	options->extra_fd = inner_fd;
	options->relay_signals = options->no_digest = true;
	return 0;
}

static int start_interpreter(struct job_sandbox *box, enum language language, struct error *err)
{
	const struct pool_config *config = box->config;
	struct sandbox_options options = config->sandbox;
	AUTO_FD int inner_fd = -1;

	TRY(open_streams(box, true /* warm */, &inner_fd, &options, err));
	options.env.capacity = 0; /* the list is the pool's */
	language_prepare(&box->arena, language, &config->preloads, &options);

	box->memory = config->bounds.memory;
	options.limits[LIMIT_MEMORY] = limit_text(&box->arena, LIMIT_MEMORY, box->memory);
	int forked = template_fork(&box->rt, options, &box->template, &box->sandbox, err);
	if (forked)
		return MIN(forked, 0);

	/*
	 * Preloads may need more than the default limit, and still serve requests that raise it.  A
	 * VM cannot grow.
	 */
	if (config->preloads.count || isolation_owns_memory(config->sandbox.profile))
		box->memory = config->bounds.max_memory;
	options.limits[LIMIT_MEMORY] = limit_text(&box->arena, LIMIT_MEMORY, box->memory);
	TRY(sandbox_create(&box->rt, &options, &box->sandbox, err));
	return sandbox_start(&box->sandbox, err);
}

/* Returns an error that says why the interpreter has ended before it was ready. */
static int explain_early_end(struct job_sandbox *box, struct error *err)
{
	struct result result;
	size_t size;

	TRY(wait_for_result(box, &result, err));
	TRY(sandbox_destroy(&box->sandbox, err));
	if (result.verdict >= VERDICT_TIMEOUT)
		return error_set(err, ESRCH, "it was killed (%s) before it was ready; preload less",
				 result_verdict_name(result.verdict));

	const char *text = result_read_output(&box->arena, box->capture_fds[1], &size);
	while (size && text[size - 1] == '\n')
		size--;

	const char *newline = memrchr(text, '\n', size), *last = newline ? newline + 1 : text;
	return error_set(err, ESRCH, "it ended with status %d before it was ready: %.*s",
			 result.exit_code, QUOTED_BYTES,
			 arena_copy_text(&box->arena, last, (size_t)(text + size - last)));
}

int job_sandbox_limit_memory(struct job_sandbox *box, uint64_t bytes, struct error *err)
{
	if (bytes != box->memory)
		TRY(sandbox_limit_memory(&box->sandbox, bytes, err));
	box->memory = bytes;
	return 0;
}

/*
 * Waits until the backend has forgotten the files that the interpreter has looked at, since a
 * request may replace those of a snapshot, an image or a preload.
 */
static void wait_out_file_cache(const struct pool_config *config)
{
	int ms = isolation_file_cache_ms(config->sandbox.profile);

	if (ms && (config->sandbox.from || config->sandbox.image || config->preloads.count))
		poll_until(NULL, 0, clock_now_ms() + ms);
}

static int warm_up(struct job_sandbox *box, enum language language, struct error *err)
{
	struct bytes discarded[2];

	TRY(start_interpreter(box, language, err));
	TRY(wait_readable(box, box->control_fd, false /* warm */, err));
	if (read(box->control_fd, &(char){ 0 }, 1) != 1)
		return explain_early_end(box, err);
	TRY(sandbox_hold_run(&box->sandbox, err));
	wait_out_file_cache(box->config);
	/* What the preloads have printed is not part of a request's output. */
	TRY(job_sandbox_take_output(box, &box->arena, discarded, err));

	/*
	 * Set the default limit now, so that most requests need no change while they wait.  EBUSY
	 * means that the preloads use more, which a request with a higher limit can still accept.
	 */
	int limited = job_sandbox_limit_memory(box, box->config->bounds.memory, err);
	return limited == -EBUSY ? 0 : limited;
}

int job_sandbox_open_warm(struct job_sandbox *box, enum language language, struct error *err)
{
	if (warm_up(box, language, err) < 0)
		return error_wrap(err, "start %s", named_value_name(language_names, language));
	return 0;
}

int job_sandbox_open_cold(struct job_sandbox *box, struct sandbox_options options,
			  struct error *err)
{
	AUTO_FD int inner_fd = -1;

	TRY(open_streams(box, false /* warm */, &inner_fd, &options, err));
	options.repeats = true;
	options.pins_late = false;
	TRY(sandbox_create(&box->rt, &options, &box->sandbox, err));
	return sandbox_start(&box->sandbox, err);
}

static int start_run(struct job_sandbox *box, const struct job_run *run, struct error *err)
{
	AUTO_FD int input_fd = box->is_warm ? -1 : files_seal(run->input, err);

	if ((box->is_warm ? files_fill_and_seal(box->input_fd, run->input, err) : input_fd) < 0)
		return error_wrap(err, "stdin");
	TRY(sandbox_begin_run(&box->sandbox, &run->limits, err));
	if (!box->is_warm)
		return message_send(CHANNEL(box->control_fd), MESSAGE_RUN, run->traceless, input_fd,
				    err);

	/* This fails only if the interpreter has just died, which the verdict then shows. */
	send(box->control_fd, run->is_case ? "b" : ".", 1, MSG_NOSIGNAL);
	return 0;
}

/* Fails if a cold sandbox could not execute its command.  The program never has that socket. */
static int check_executed(const struct job_sandbox *box, struct error *err)
{
	AUTO_MESSAGE(message);

	if (box->is_warm || !poll_readable(box->control_fd, clock_now_ms()))
		return 0;
	return message_receive(CHANNEL(box->control_fd), &message, err);
}

/* Fails if a process was killed for lack of memory while the sandbox was below its own limit. */
static int check_oom_kills(const struct cgroup *cgroup, const struct result *result,
			   struct error *err)
{
	if (result->verdict != VERDICT_MEMORY_LIMIT && !(result->limits_hit & HIT_MEMORY))
		return 0;

	uint64_t peak = result->peak_memory; /* 0 where the kernel does not keep it */
	if (!peak || peak + LIMIT_MARGIN >= cgroup_stat(cgroup, CGROUP_MEMORY_LIMIT))
		return 0;
	return error_set(
		err, ENOMEM,
		"the program was killed below its own memory limit, because the host or the "
		"pool's cgroup ran out of memory; send it again, or lower --jobs");
}

int job_sandbox_run(struct job_sandbox *box, const struct job_run *run, struct result *result,
		    struct error *err)
{
	const struct cgroup *cgroup = &box->sandbox.handle.container.record.cgroup;
	AUTO_FD int peak_fd = run->is_case ? cgroup_restart_peak(cgroup) : -1;
	uint64_t before = peak_fd >= 0 ? cgroup_read_peak(peak_fd) :
			  run->is_case ? cgroup_stat(cgroup, CGROUP_MEMORY_USAGE) :
					 0;
	struct job_run asked = *run;

	/* Where the peak cannot be restarted, only a sandbox's first run can be measured. */
	asked.traceless &= peak_fd >= 0;
	asked.traceless &=
		!box->sandbox.prep.plan.jail; /* a backend cannot run under that filter */
	TRY(start_run(box, &asked, err));
	TRY(wait_for_result(box, result, err));
	if (!result->repeatable)
		TRY(check_executed(box, err));
	TRY(template_check_result(&box->template, result, err));
	TRY(check_oom_kills(cgroup, result, err));

	uint64_t peak = peak_fd >= 0 ? cgroup_read_peak(peak_fd) : result->peak_memory;
	if (run->is_case && peak)
		result->peak_memory = MAX(peak, before + CHARGE_BATCH) - before;
	return 0;
}

int job_sandbox_take_output(struct job_sandbox *box, struct arena *arena,
			    struct bytes output[static 2], struct error *err)
{
	for (int i = 0; i < 2; i++) {
		int fd = box->capture_fds[i];
		off_t size = lseek(fd, 0, SEEK_CUR); /* the monitor shares the offset */
		struct file_text text = { "" };

		if (size && (lseek(fd, 0, SEEK_SET) < 0 ||
			     file_read_fd(arena, fd, "the output", (size_t)size, &text, err) < 0 ||
			     ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0))
			return error_sys(err, "take the output");
		output[i] = (struct bytes){ text.data, text.size };
	}
	return 0;
}

void job_sandbox_close(struct job_sandbox *box)
{
	if (!box->is_open)
		return;
	box->is_open = false;
	sandbox_close(&box->sandbox);
	fd_drop(&box->template.order_fd);
	fd_drop(&box->control_fd);
	fd_drop(&box->input_fd);
	ARRAY_EACH(fd, box->capture_fds)
		fd_drop(fd);
	arena_free(&box->arena);
}
