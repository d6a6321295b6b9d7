/*
 * A call that is being served: one connection of a client, with its arguments.
 *
 * A process hands a call over by connecting to another's socket, and sending the call again with
 * the client's descriptor attached.  That connection is the link, and stays open until the call is
 * over.
 */
#pragma once

#include "base/file.h"
#include "protocol/frame.h"
#include "sandbox/options.h"
#include "workspace/arguments.h"

struct workspace;

/* Start from CALL_INIT.  The call owns its descriptors and its arena. */
struct call {
	int fd;      /* to the client */
	int link_fd; /* to the process that has handed the call over, or -1 */
	struct workspace *workspace;
	struct arena arena;
	struct file_text text; /* the arguments as they came */
	const struct json_node *root;
	struct call_args args;
};

#define CALL_INIT .fd = -1, .link_fd = -1
#define AUTO_CALL __attribute__((cleanup(call_close)))

/* Serves a call.  After a failure, the caller sends the error if call->fd is still open. */
typedef int call_handler(struct call *call, struct error *err);

/* Reads a call from a new connection, which it takes.  After a failure, call->fd can be told so. */
int call_receive(struct call *call, int fd, struct error *err);

/* Does the same in a process that serves only this call, and ends it if that takes a minute. */
int call_receive_in_time(struct call *call, int fd, struct error *err);

/* Returns whether the client gave this key, which tells an empty list from none. */
bool call_has_key(const struct call *call, const char *key);

/* Fails with EINVAL unless `present`, because the call needs `key`. */
int call_require(const struct call *call, bool present, const char *key, struct error *err);

/* Sets the options' network rules to the call's, and erases the headers' values from its text. */
void call_put_network(struct call *call, struct sandbox_options *options);

/* Passes the call on over link_fd, and closes its connection to the client. */
int call_hand_over(struct call *call, int link_fd, struct error *err);

/* Sends a MESSAGE_NOTICE or MESSAGE_REPLY with the writer's text, and frees the writer. */
int call_send(struct call *call, enum message_type type, struct json_writer *out,
	      struct error *err);

/* Sends the reply {}. */
int call_succeed(const struct call *call, struct error *err);

/* Moves a call to a new owner, and leaves `call` closed. */
struct call call_take(struct call *call);

/* Closes the call, and frees its arguments. */
void call_close(struct call *call);
