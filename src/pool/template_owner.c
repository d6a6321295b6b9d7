#include "pool/template_owner.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/poll.h"
#include "base/text.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "protocol/message.h"
#include "sandbox/nest.h"

enum { MAX_REASON = 400 };

struct owner {
	const struct pool_config *config;
	int workers_fd;
	struct runtime rt; /* with an arena that is freed with each template */
	struct sandbox sandbox;
	int order_fd;       /* -1 unless the template is ready */
	bool is_impossible; /* no template can work with this host or these preloads */
};

static void remove_template(struct owner *o)
{
	fd_drop(&o->order_fd);
	sandbox_close(&o->sandbox);
	o->sandbox = (struct sandbox)SANDBOX_INIT;
	arena_free(o->rt.arena);
}

static int launch_template(struct owner *o, int order_fd, struct error *err)
{
	struct sandbox_options options = o->config->sandbox;
	struct arena *arena = o->rt.arena;

	AUTO_FD int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	AUTO_FD int input_fd = memfd_create("stdin", MFD_CLOEXEC);
	if (null_fd < 0 || input_fd < 0)
		return error_sys(err, "make the template's streams");

	language_prepare_template(arena, &o->config->preloads, &options);
	options.limits[LIMIT_MEMORY] =
		limit_text(arena, LIMIT_MEMORY, o->config->bounds.max_memory);
	options.input_fd = &input_fd;
	options.capture_fds = (int[]){ null_fd, null_fd };
	options.extra_fd = &order_fd;
	options.has_nested = options.no_digest = true;
	TRY(sandbox_create(&o->rt, &options, &o->sandbox, err));
	return sandbox_start(&o->sandbox, err);
}

/* The template sends "." when it is ready, or "!" and the reason why it cannot be forked. */
static int wait_until_ready(const struct owner *o, struct error *err)
{
	struct pollfd pollfds[] = { { o->workers_fd }, { o->order_fd, POLLIN } };
	char packet[MAX_REASON] = "";

	if (poll_until(pollfds, COUNT_OF(pollfds), 0 /* no deadline */) < 0 || pollfds[0].revents ||
	    read(o->order_fd, packet, sizeof packet - 1) <= 0)
		return error_set(err, ESRCH, "the template ended before it was ready");
	if (*packet == '.')
		return 0;
	log_write(LOG_WARNING, "each request starts a new Python, as with --no-fork: %s",
		  text_printable(o->rt.arena, packet + 1));
	return error_set(err, ENOTSUP, "the interpreter cannot be forked");
}

static int start_template(struct owner *o, struct error *err)
{
	AUTO_FD int far_fd = -1;

	TRY(unixsock_pair(&o->order_fd, &far_fd, err));
	TRY(launch_template(o, far_fd, err));
	fd_drop(&far_fd);
	TRY(wait_until_ready(o, err));
	TRY(sandbox_hold_run(&o->sandbox, err));
	return nest_seal_outer(&o->sandbox, err);
}

/* Without its monitor, a template's children cannot join a sandbox. */
static bool is_running(const struct owner *o)
{
	return o->order_fd >= 0 && !poll_readable(o->order_fd, clock_now_ms()) &&
	       !process_wait_until(o->sandbox.handle.monitor.pidfd, clock_now_ms());
}

/* Starts the template unless it is running. */
static int ensure_template(struct owner *o, struct error *err)
{
	if (o->is_impossible)
		return error_set(err, ENOTSUP, "the pool has no template");
	if (is_running(o))
		return 0;

	remove_template(o);
	int result = start_template(o, err);
	if (result < 0) {
		log_write(LOG_INFO, "start the template: %s", err->text);
		o->is_impossible = result == -ENOTSUP;
		remove_template(o);
	}
	return result;
}

static int answer_worker(struct owner *o, struct channel worker, struct error *err)
{
	TRY(ensure_template(o, err));
	TRY(message_send(worker, MESSAGE_READY, (int32_t)o->sandbox.prep.plan.process.creds.uid,
			 o->sandbox.handle.launch.pidfd, err));
	return message_send(worker, MESSAGE_PROCEED, 0, o->order_fd, err);
}

static _Noreturn void be_owner(const struct pool_config *config, int workers_fd)
{
	struct owner o = { config, workers_fd, *config->rt, SANDBOX_INIT, .order_fd = -1 };
	struct error err;

	o.rt.arena = &(struct arena){ 0 };
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "sbx-owner", 0, 0, 0);
	if (fds_close_from(STDERR_FILENO + 1, &workers_fd, 1, &err) < 0)
		_exit(1);
	for (;;) {
		AUTO_MESSAGE(message);

		if (message_expect(CHANNEL(workers_fd), MESSAGE_SPAWN, &message, &err) < 0)
			break;
		if (answer_worker(&o, CHANNEL(message.fd), &err) < 0)
			message_send_error(CHANNEL(message.fd), &err);
	}
	remove_template(&o);
	_exit(0);
}

int template_owner_start(const struct pool_config *config, struct error *err)
{
	AUTO_FD int fd = -1, far_fd = -1;

	TRY(unixsock_pair(&fd, &far_fd, err));
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, NULL /* pidfd */, err);
	if (pid == 0)
		be_owner(config, far_fd);
	return pid < 0 ? pid : fd_take(&fd);
}
