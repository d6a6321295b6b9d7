/* The socket between a context's keeper and its interpreter.  Nothing here blocks. */
#pragma once

#include "base/poll.h"
#include "workspace/listing.h"

struct cell_channel {
	int fd; /* -1 once the interpreter has closed its end, or has sent too long a line */
	char *outgoing, *incoming;
	size_t sent, queued;
	size_t scanned, received; /* there is no newline before `scanned` */
};

/* Queues a cell: the number of its variables, each variable, and its code. */
void channel_send_cell(struct cell_channel *channel, const string_list *env, const char *code);

/* Adds the socket to `polls`, with a callback that moves its bytes. */
void channel_poll(struct cell_channel *channel, struct poll_set *polls);

/* Returns whether a whole line has come.  Nothing more is read until it is taken. */
bool channel_has_line(struct cell_channel *channel);

/* Decodes that line into `event`, which must be zeroed, and removes it. */
int channel_take_event(struct cell_channel *channel, struct arena *arena, struct cell_event *event,
		       struct error *err);

/* Closes the socket, and drops what is queued. */
void channel_close(struct cell_channel *channel);
