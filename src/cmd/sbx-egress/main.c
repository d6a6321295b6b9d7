/*
 * Starts the gateway, runs its event loop until its last container has ended, and shuts it down.
 * The optional argument is the path of the workload's resolv.conf.  gateway.h has the overview.
 *
 * With the argument GATEWAY_UPDATE_OPTION, the program only adapts the sealed network to new rules.
 * A running gateway has given up the privileges for that.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/sbx-egress/dns.h"
#include "cmd/sbx-egress/gateway.h"
#include "cmd/sbx-egress/inside.h"
#include "cmd/sbx-egress/members.h"
#include "cmd/sbx-egress/names.h"
#include "cmd/sbx-egress/parser.h"
#include "cmd/sbx-egress/proxy.h"
#include "cmd/sbx-egress/refusals.h"
#include "cmd/sbx-egress/rules.h"
#include "cmd/sbx-egress/tcp.h"
#include "cmd/sbx-egress/udp.h"
#include "seccomp/confine.h"
#include "json/document.h"

enum { GRACE_STEP_US = 1000 };

static void on_parser_exit(int fd, short what, void *gateway)
{
	(void)fd;
	(void)what;
	gateway_exit(gateway, 1);
}

static void report_queued_refusals(struct gateway *g)
{
	refusals_read(g->refusals_fd, EV_READ, g);
}

static int read_rules(struct gateway *g, struct egress *egress, struct error *err)
{
	TRY(document_load(&g->rules_arena, "-" /* stdin */, &egress_schema, egress, err));
	return egress_compile(&g->rules_arena, egress, &g->rules, err);
}

static int update_network(struct gateway *g, struct error *err)
{
	TRY(read_rules(g, &(struct egress){ 0 }, err));
	return inside_update(g, err);
}

static int start(struct gateway *g, const char *resolver_config, struct error *err)
{
	struct egress egress = { 0 };
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	TRY(parser_start(g, err));
	TRY(read_rules(g, &egress, err));
	TRY(proxy_read_password(g, egress.proxy_password_file, err));
	g->events = event_base_new();
	if (!g->events || !(event_base_get_features(g->events) & EV_FEATURE_ET))
		return error_set(err, ENOTSUP, "libevent cannot use epoll");

	TRY(inside_open(g, err));
	dns_read_search_domains(g, resolver_config);
	TRY(confine_apart(getpid(), err));
	TRY(parser_wait_ready(g, err));
	if (g->rules.proxy_host &&
	    names_lookup_blocking(g->rules.proxy_host, &g->proxy) != ns_r_noerror)
		return error_set(err, EHOSTUNREACH, "the proxy's name, %s, does not resolve",
				 g->rules.proxy_host);
	TRY(names_start(g, err));

	/* The parser sends nothing unasked, so a readable socket means an exit. */
	gateway_watch(g, g->parser_fd, EV_READ, on_parser_exit, g);
	return 0;
}

/*
 * Keeps forwarding for up to GATEWAY_GRACE_MS, then closes everything.  A program may write its
 * last bytes and exit at once, and on any other network they would still be delivered.
 */
static void flush_and_close(struct gateway *g)
{
	int64_t deadline_ms = clock_now_ms() + GATEWAY_GRACE_MS;

	do {
		event_base_loopexit(g->events, &(struct timeval){ 0, GRACE_STEP_US });
		event_base_dispatch(g->events);
	} while (tcp_close_finished(false /* all */) && clock_now_ms() < deadline_ms);
	report_queued_refusals(g);
	tcp_close_finished(true /* all */);
	udp_close_all();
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
	signal(SIGCHLD, SIG_IGN); /* no zombies, and wait() blocks until every child has exited */
	const char *argument = argc > 1 ? argv[1] : NULL;
	bool updates = text_equal(argument, GATEWAY_UPDATE_OPTION);
	int result = updates ? update_network(&g, &err) : start(&g, argument, &err);
	const struct error *failure = result < 0 ? &err : NULL;
	if (gateway_send_ready(GATEWAY_READY_FD, failure, &(struct error){ 0 }) < 0 || failure)
		gateway_exit(&g, 1);
	if (updates)
		gateway_exit(&g, 0);

	rules_accept_changes(&g);
	members_start(&g, report_queued_refusals);
	event_base_dispatch(g.events);
	flush_and_close(&g);
	members_close();
	gateway_exit(&g, 0);
}
