/*
 * The host's table of sessions, each a process in the guest.  This is the only code that handles
 * the guest's frames.  The guest is not trusted: any frame that the protocol forbids at that moment
 * is an error, and ends the VM.
 */
#pragma once

#include "base/file.h"
#include "microvm/flow.h"

enum session_state {
	SESSION_FREE,
	SESSION_RUNNING,
	SESSION_ENDED, /* the process has exited, but its output may still be buffered */
};

struct session {
	enum session_state state;
	struct flow flows[LINK_STREAMS];
	struct frame_exit exit;
};

struct sessions {
	struct link link;
	bool got_hello; /* the guest has answered with the right LINK_VERSION */
	struct session at[LINK_SESSIONS];
};

struct session_request {
	struct file_text spec; /* the runner spec, as JSON */
	int fds[LINK_STREAMS];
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
 * Frees a session that has ended and whose output is all written, and returns how it ended.
 * Returns NULL for any other session.
 */
const struct frame_exit *sessions_collect(struct sessions *all, unsigned number);

/* Closes the link and the descriptors of all sessions. */
void sessions_close(struct sessions *all);
