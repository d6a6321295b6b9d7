/* Start and end.  The one argument, if any, is the path of the workload's resolv.conf. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cmd/sbx-egress/gateway.h"
#include "kernel/process.h"
#include "json/document.h"

enum { GRACE_STEP_US = 1000 };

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
 * Not exit(), which lookups that are still under way would race with.  The reader ends at the
 * hang-up if it is sound, and by the signal if it is not.
 */
void gateway_exit(struct gateway *g, int status)
{
	close(GATEWAY_MONITOR_FD);
	if (g->reader_pidfd > 0) {
		shutdown(g->reader_fd, SHUT_RDWR);
		process_signal(g->reader_pidfd, SIGKILL, &(struct error){ 0 });
	}
	while (wait(NULL) > 0)
		;
	_exit(status);
}

static void on_loss(int fd, short what, void *gateway)
{
	(void)fd;
	(void)what;
	gateway_exit(gateway, 1);
}

static void on_init_end(int fd, short what, void *gateway)
{
	(void)fd;
	(void)what;
	event_base_loopbreak(((struct gateway *)gateway)->events);
}

static int start(struct gateway *g, const char *resolver_config, struct error *err)
{
	struct egress egress = { 0 };
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	TRY(reader_start(g, err));
	TRY(document_load(&g->arena, "-", &egress_schema, &egress, err));
	TRY(egress_compile(&g->arena, &egress, &g->rules, err));
	g->events = event_base_new();
	if (!g->events || !(event_base_get_features(g->events) & EV_FEATURE_ET))
		return error_set(err, ENOTSUP, "libevent cannot use epoll");

	TRY(inside_open(g, err));
	dns_read_search_domains(g, resolver_config);
	/* In this order, since without root we could not kill a reader that still has it. */
	TRY(reader_await(g, err));
	TRY(confine_user(err));
	if (g->rules.proxy_host && names_look_up(g->rules.proxy_host, &g->proxy) != ns_r_noerror)
		return error_set(err, EHOSTUNREACH, "the proxy's name, %s, does not resolve",
				 g->rules.proxy_host);
	TRY(names_start(g, err));

	/* Neither says anything unasked, so what can be read is their end. */
	gateway_watch(g, g->reader_fd, EV_READ, on_loss, g);
	gateway_watch(g, GATEWAY_MONITOR_FD, EV_READ, on_loss, g);
	return 0;
}

/* A program may write its last bytes and exit, as it could on any other network. */
static void wind_down(struct gateway *g)
{
	int64_t deadline_ms = clock_now_ms() + GATEWAY_GRACE_MS;

	do {
		event_base_loopexit(g->events, &(struct timeval){ 0, GRACE_STEP_US });
		event_base_dispatch(g->events);
	} while (streams_end(false) && clock_now_ms() < deadline_ms);
	refusals_read(g->refusals_fd, EV_READ, g);
	streams_end(true);
	datagrams_end();
}

int main(int argc, char **argv)
{
	static struct gateway g;
	struct error err = { 0 };

	if (fcntl(GATEWAY_MONITOR_FD, F_GETFD) < 0) {
		fputs("sbx-egress: only sbx-runtime runs this, for a profile's network rules\n",
		      stderr);
		return 2;
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN); /* children leave no zombies, and wait() waits for them all */
	int result = start(&g, argc > 1 ? argv[1] : NULL, &err);
	if (gateway_send_ready(GATEWAY_READY_FD, result < 0 ? &err : NULL, &(struct error){ 0 }) <
		    0 ||
	    result < 0)
		gateway_exit(&g, 1);
	close(GATEWAY_READY_FD);

	struct event *init_end = gateway_watch(&g, GATEWAY_INIT_FD, EV_READ, on_init_end, &g);
	event_base_dispatch(g.events);
	event_free(init_end);
	wind_down(&g);
	gateway_exit(&g, 0);
}
