/* The state of one forwarded TCP connection, shared by tcp.c and the files that it calls. */
#pragma once

#include <sys/queue.h>

#include "cmd/sbx-egress/parse.h"
#include "cmd/sbx-egress/pump.h"
#include "cmd/sbx-egress/route.h"

/* How far the outside end, which leads to the server or proxy, has got. */
enum connection_phase {
	PHASE_WAITING,    /* not started; on ports 80 and 443, the name is checked first */
	PHASE_CONNECTING, /* connect(2) is in progress */
	PHASE_TUNNELING,  /* CONNECT was sent to the proxy, which has yet to reply */
	PHASE_OPEN,
};

/* The size class of a connection's socket buffers: see buffers.h. */
enum tier { TIER_SMALL, TIER_MEDIUM, TIER_LARGE, TIERS };

/* What inspect.c keeps about a connection. */
struct inspection {
	struct parse_state parsed; /* the parser's state after the bytes that it has approved */
	size_t incomplete_size;    /* the byte count that last gave PARSED_INCOMPLETE, or 0 */
	void *undecided;           /* a copy of the bytes that gave PARSED_UNDECIDED, or NULL */
	size_t undecided_size;
	bool in_body;       /* as in struct parse_reply */
	bool awaits_answer; /* the server has yet to accept or decline another protocol */
};

struct connection {
	struct gateway *gateway;
	struct route route;
	enum connection_phase phase;
	int inside_fd, outside_fd;      /* to the workload, and to the server or proxy */
	struct event *inside, *outside; /* watch those two sockets */
	struct event *broker;           /* watches the link to the broker, after a handover */
	struct event *timer; /* limits connecting, and the wait for a whole request head */
	size_t attempts;     /* how many addresses have been tried */
	enum tier tier;
	struct pump up, down; /* from the workload, and to the workload */
	struct inspection inspection;
	TAILQ_ENTRY(connection) link;
};
