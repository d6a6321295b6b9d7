#include "cmd/sbx-egress/gateway.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "kernel/process.h"

void *gateway_allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		abort();
	return memory;
}

struct event *gateway_watch(struct gateway *g, int fd, short what, event_callback_fn callback,
			    void *context)
{
	struct event *event =
		event_new(g->events, fd, (short)(what | EV_PERSIST), callback, context);

	if (!event || event_add(event, NULL) < 0)
		abort();
	return event;
}

/*
 * Uses _exit(), because exit() would race with lookup threads that are still running.  A working
 * parser exits when its socket is shut down.  The kernel kills a parser that is stuck.
 */
void gateway_exit(struct gateway *g, int status)
{
	if (g->parser_pidfd > 0) { /* 0 until the parser has been forked */
		shutdown(g->parser_fd, SHUT_RDWR);
		if (!process_wait_until(g->parser_pidfd, clock_now_ms() + GATEWAY_GRACE_MS))
			_exit(status);
	}
	while (wait(NULL) > 0)
		;
	_exit(status);
}
