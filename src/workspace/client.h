/* The client's side of a call to a workspace.  The caller must ignore SIGPIPE. */
#pragma once

#include "base/file.h"
#include "prepare/runtime.h"
#include "protocol/frame.h"
#include "workspace/arguments.h"

/* A frame that has come from a workspace. */
struct answer {
	struct arena arena; /* holds the body until the next frame */
	uint32_t type;
	int32_t value;
	struct file_text body;
};

#define AUTO_ANSWER(name) __attribute__((cleanup(answer_free))) struct answer name = { 0 }

/* Returns a connection to a workspace's supervisor.  Fails with ESRCH if there is none. */
int workspace_connect(const struct runtime *rt, const char *name, struct error *err);

/* Connects to args->workspace and sends the call.  Returns the connection. */
int workspace_call(const struct runtime *rt, const struct call_args *args, struct error *err);

/* Waits for the call's next frame.  A MESSAGE_FAILED is returned as the workspace's error. */
int workspace_receive(int fd, struct answer *answer, struct error *err);

/* Sends all that can be read from from_fd as the call's input, and then its end. */
int workspace_send_input(int fd, int from_fd, struct error *err);

/* Makes a call, and waits for its reply.  Skips all frames before that. */
int workspace_ask(const struct runtime *rt, const struct call_args *args, struct answer *reply,
		  struct error *err);

/* Ends a workspace, or removes what its dead supervisor has left. */
int workspace_stop(const struct runtime *rt, const char *name, struct error *err);

/* Decodes the JSON of a notice or reply into `object`, whose strings go into `arena`. */
int answer_decode(struct arena *arena, const struct answer *answer, const struct schema *schema,
		  void *object, struct error *err);

/* Frees the answer's body. */
void answer_free(struct answer *answer);
