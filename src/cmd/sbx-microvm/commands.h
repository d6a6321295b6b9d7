/*
 * The VM server's ends of the links to a workspace's commands (protocol/command_link.h).  A link
 * outlasts its command's session, since the host can signal what a command has left running.
 */
#pragma once

#include "microvm/link.h"

enum { MAX_COMMANDS = 4 * LINK_SESSIONS };

struct command {
	uint32_t exec; /* see struct frame_start; 0 if this entry is free */
	int fd;
	struct link *link; /* to the guest */
	bool started, ended;
	bool out_of_memory; /* the guest's memory limit has killed its program */
	bool awaited;       /* the guest has an order to answer */
};

struct commands {
	struct link *link;
	struct command at[MAX_COMMANDS];
};

/* Adds the link to a new exec.  Takes ownership of `fd` on success only. */
int commands_add(struct commands *all, uint32_t exec, int fd, struct error *err);

/*
 * These three pass on what the guest has said of an exec, and ignore one that has no link.
 * `answer` is the payload of FRAME_ANSWER.
 */
void commands_started(struct commands *all, uint32_t exec, int32_t pid);
void commands_ended(struct commands *all, uint32_t exec, const struct frame_exit *exit);
void commands_answer(struct commands *all, uint32_t exec, const void *answer);

/* Adds the links to `set`, whose next run then passes their orders to the guest. */
void commands_watch(struct commands *all, struct poll_set *set);

void commands_close(struct commands *all);
