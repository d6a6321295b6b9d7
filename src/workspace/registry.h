/*
 * The keepers of one kind, as a directory in the workspace's.  Each has a socket there, to which
 * calls are handed over, and beside it NAME.json, which describes it.
 */
#pragma once

#include "workspace/call.h"

/* Returns a descriptor of the directory `kind`, which is created if it is missing. */
int registry_open(int workspace_fd, const char *kind, struct error *err);

/* Returns a new keeper's listening socket, in place of any that a dead one has left. */
int registry_add(int dir_fd, const char *name, struct error *err);

/* Writes a keeper's description. */
int registry_describe(int dir_fd, const char *name, const struct schema *schema, const void *object,
		      struct error *err);

/* Removes a keeper's socket and description. */
void registry_remove(int dir_fd, const char *name);

/* Returns a connection to a keeper.  Fails with ESRCH, and no useful text, if there is none. */
int registry_connect(int dir_fd, const char *name, struct error *err);

/* Appends the descriptions of the living keepers to `texts`, with numbered names in order. */
int registry_list(struct arena *arena, int dir_fd, string_list *texts, struct error *err);

/* Replies to a call with an object whose one member, `kind`, lists those descriptions. */
int registry_reply(struct call *call, const char *kind, struct error *err);

/* Hands a call over on link_fd, which it takes, and waits until the keeper is done with it. */
int registry_hand_over(struct call *call, int link_fd, struct error *err);
