/*
 * The host's table of sessions, each a process in the guest.  This is the only code that handles
 * the guest's frames.  The guest is not trusted: any frame that the protocol forbids at that moment
 * is an error, and ends the VM.
 */
#pragma once

#include "base/file.h"
#include "cmd/sbx-microvm/commands.h"
#include "microvm/flow.h"

enum session_state {
	SESSION_FREE,
	SESSION_RUNNING,
	SESSION_LEFT,  /* see FRAME_LEFT */
	SESSION_ENDED, /* the process has exited, but its output may still be buffered */
};

struct session {
	enum session_state state;
	struct flow flows[LINK_STREAMS];
	struct frame_exit exit;
	struct flow_marks marks; /* the end of the program's own output, once it has ended */
	uint32_t exec;           /* see struct frame_start */
	bool started, collected; /* FRAME_STARTED has come; `exit` has been handed out */
};

struct sessions {
	struct link link;
	bool got_hello;   /* the guest has answered with the right LINK_VERSION */
	uint32_t started; /* how many sessions there have been */
	struct session at[LINK_SESSIONS];
	struct commands commands;
};

struct session_request {
	struct file_text spec; /* the runner spec, as JSON */
	int fds[STANDARD_STREAMS];
	const int *extra_fd; /* the process's descriptor 3, or NULL */
	const int *link_fd;  /* of a supervised exec (protocol/command_link.h), or NULL */
	bool terminal;
};

/* Initialises `all`, takes ownership of `fd`, the guest's port, and queues a FRAME_HELLO. */
void sessions_open(struct sessions *all, int fd);

/*
 * Asks the guest to start a process, and returns the new session's number.  Takes ownership of the
 * request's descriptors on success only.
 */
int sessions_start(struct sessions *all, const struct session_request *request, struct error *err);

/* Sends a signal to the session's process, if it is still running. */
void sessions_signal(struct sessions *all, unsigned number, int signal);

/* Sends the current size of the session's terminal to the guest. */
void sessions_resize(struct sessions *all, unsigned number);

/* Kills the session's process, and discards the rest of its output. */
void sessions_abandon(struct sessions *all, unsigned number);

/*
 * Returns how a session's program ended, once and only when all its output is written, and
 * otherwise NULL.  Frees a session that has no more to carry.
 */
const struct frame_exit *sessions_collect(struct sessions *all, unsigned number);

/* Closes the link and the descriptors of all sessions. */
void sessions_close(struct sessions *all);
