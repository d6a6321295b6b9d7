#include "pool/template.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/poll.h"
#include "kernel/unixsock.h"
#include "protocol/message.h"
#include "sandbox/nest.h"

/* Gets the template from its owner, and stores `nest` and link->order_fd. */
static int ask_owner(struct template_link *link, struct plan_nest *nest, struct error *err)
{
	AUTO_FD int fd = -1, far_fd = -1;
	AUTO_MESSAGE(message);

	TRY(unixsock_pair(&fd, &far_fd, err));
	TRY(message_send(CHANNEL(link->owner_fd), MESSAGE_SPAWN, 0, far_fd, err));
	fd_drop(&far_fd);

	struct pollfd pollfds[] = { { link->cancel_fd }, { fd, POLLIN } };
	if (poll_until(pollfds, COUNT_OF(pollfds), 0 /* no deadline */) < 0 || pollfds[0].revents)
		return error_set(err, ECANCELED, "the wait for the template was cancelled");
	TRY(message_expect(CHANNEL(fd), MESSAGE_READY, &message, err));
	*nest = (struct plan_nest){ fd_take(&message.fd), (uid_t)message.value };
	TRY(message_expect(CHANNEL(fd), MESSAGE_PROCEED, &message, err));
	link->order_fd = fd_take(&message.fd);
	return 0;
}

static int start_forked(const struct runtime *rt, struct sandbox_options options,
			struct template_link *link, struct sandbox *sandbox, struct error *err)
{
	struct plan_nest *nest = ARENA_NEW(rt->arena, struct plan_nest);

	nest->pidfd = -1;
	int result = ask_owner(link, nest, err);
	AUTO_FD int pidfd = nest->pidfd;
	TRY(result);

	options.nest = nest;
	options.own_files = (plan_files){ 0 }; /* only a new interpreter reads them */
	TRY(sandbox_create(rt, &options, sandbox, err));
	TRY(sandbox_start(sandbox, err));
	return nest_fork_command(sandbox, link->order_fd, err);
}

int template_fork(const struct runtime *rt, struct sandbox_options options,
		  struct template_link *link, struct sandbox *sandbox, struct error *err)
{
	if (link->owner_fd < 0)
		return 0;

	int result = start_forked(rt, options, link, sandbox, err);
	if (result == 0 || result == -ECANCELED)
		return result ?: 1;
	log_write(LOG_DEBUG, "cannot fork the interpreter: %s", err->text);
	fd_drop(&link->order_fd);
	sandbox_close(sandbox);
	*sandbox = (struct sandbox)SANDBOX_INIT;
	return 0;
}

int template_check_result(const struct template_link *link, const struct result *result,
			  struct error *err)
{
	if (link->order_fd < 0 || result->verdict != VERDICT_SIGNALED ||
	    result->signal != SIGKILL || nest_outer_answers(link->order_fd))
		return 0;
	return error_set(err, ECHILD, "the template was killed, and so the program was too");
}
