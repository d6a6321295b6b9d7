#include "cmd/sbx-egress/rules.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/names.h"
#include "cmd/sbx-egress/refusals.h"
#include "cmd/sbx-egress/tcp.h"
#include "cmd/sbx-egress/udp.h"

static struct event *runtime_event;

static int replace_rules(struct gateway *g, const struct message *message, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct egress *egress = ARENA_NEW(&arena, struct egress);
	struct egress_rules rules;

	TRY(message_object(&arena, message, &egress_schema, egress, err));
	TRY(egress_compile(&arena, egress, &rules, err));
	/* The reason for a refusal that is still queued comes from the earlier rules. */
	refusals_read(g->refusals_fd, EV_READ, g);

	struct arena earlier = g->rules_arena;
	g->rules_arena = arena;
	arena = earlier;
	g->rules = rules;
	names_expire_all();
	tcp_close_refused();
	udp_close_refused(g);
	return 0;
}

static void on_message(int fd, short what, void *gateway)
{
	AUTO_MESSAGE(message);
	struct error err;

	(void)what;
	if (message_receive(CHANNEL(fd), &message, &err) < 0 || message.type == MESSAGE_END) {
		event_free(runtime_event);
		close(fd);
	} else if (message.type == MESSAGE_UDP_SOCKET && message.fd >= 0) {
		udp_serve(gateway, fd_take(&message.fd));
	} else if (message.type == MESSAGE_RULES) {
		gateway_send_ready(fd, replace_rules(gateway, &message, &err) < 0 ? &err : NULL,
				   &(struct error){ 0 });
	}
}

void rules_accept_changes(struct gateway *g)
{
	/* A duplicate, because members.c closes the original when the first container leaves. */
	int fd = dup(GATEWAY_READY_FD);

	if (fd < 0)
		abort();
	runtime_event = gateway_watch(g, fd, EV_READ, on_message, g);
}
