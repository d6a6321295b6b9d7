/*
 * The host's record of what runs in the guest, and the only reader of the guest's frames.  Any
 * frame that an honest guest would not send at that moment is an error, and ends the VM.
 */
#pragma once

#include "base/file.h"
#include "microvm/flow.h"

enum session_state {
	SESSION_FREE,
	SESSION_RUNNING,
	SESSION_ENDED, /* its output may still be on its way to the reader */
};

struct session {
	enum session_state state;
	struct flow flows[LINK_STREAMS];
	struct frame_exit exit;
};

struct sessions {
	struct link link;
	bool greeted;
	struct session at[LINK_SESSIONS];
};

struct session_request {
	struct file_text spec;
	int fds[LINK_STREAMS];
	bool terminal;
};

/* Takes the descriptor of the guest's port, and asks whether the guest is there. */
void sessions_open(struct sessions *all, int fd);

/* Takes the request's descriptors and returns the new session's number, or leaves them. */
int sessions_start(struct sessions *all, const struct session_request *request, struct error *err);

void sessions_signal(struct sessions *all, unsigned number, int signal);

/* Passes the size of the session's terminal on. */
void sessions_resize(struct sessions *all, unsigned number);

/* Kills the process, and drops what it still writes. */
void sessions_abandon(struct sessions *all, unsigned number);

/* Once a session has ended and its output is written: frees it, and returns how it ended. */
const struct frame_exit *sessions_collect(struct sessions *all, unsigned number);

void sessions_close(struct sessions *all);
