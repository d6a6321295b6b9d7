/*
 * A call that a keeper serves, whose client is sent a command's output and may send it input.
 * Nothing here blocks, so one slow client holds up no other.
 */
#pragma once

#include "workspace/running.h"

struct viewer {
	TAILQ_ENTRY(viewer) link;
	struct call call;
	struct running_command *command;

	/* Frames that are waiting to be sent. */
	char *outbox;
	size_t sent, queued;

	uint64_t offsets[2]; /* in each stream, of the next byte to send */
	uint64_t ends[2];    /* where to stop, or NO_OFFSET */
	bool follows;        /* the ends are set when the program has exited */
	bool saw_end;        /* the ends take in all output from before that exit */

	/* The client's input: the frame that is being read, and bytes that wait for the command. */
	bool takes_input;
	struct frame_header header;
	size_t header_size, body_left;
	char *inbox;
	size_t passed, received;
	bool input_complete; /* the client has sent its empty frame */

	bool answered; /* the last frame is queued */
	bool gone;     /* the client has closed the connection */
};

TAILQ_HEAD(viewers, viewer);

/* Takes a call, and appends it to `list` as a viewer that is sent nothing yet. */
struct viewer *viewer_add(struct viewers *list, struct call *call, struct running_command *command);

/* Accepts a call that is handed over on listen_fd, as viewer_add() does.  Returns NULL if none. */
struct viewer *viewer_accept(struct viewers *list, int listen_fd, struct running_command *command);

/* Queues a MESSAGE_NOTICE or MESSAGE_REPLY with the writer's text, and frees the writer. */
void viewer_send(struct viewer *viewer, enum message_type type, struct json_writer *out);

/* Queues the reply {} if `result` is not negative, and otherwise the error. */
void viewer_finish(struct viewer *viewer, int result, const struct error *err);

/* Sends what is queued, and then output.  Returns whether all up to `ends` has been queued. */
bool viewer_advance(struct viewer *viewer);

/*
 * Reads and sends the command's output as far as its marks, losing none.  Returns whether all of
 * that has been sent, and otherwise must be called again when the client has read some.
 */
bool viewer_pass_to_marks(struct viewer *viewer);

/* Adds what the viewer waits for to `polls`, with callbacks that move its input. */
void viewer_poll(struct viewer *viewer, struct poll_set *polls);

/* Returns whether nothing more is to be sent to the client. */
bool viewer_is_done(const struct viewer *viewer);

/* Closes the call, and removes the viewer from `list`. */
void viewer_remove(struct viewers *list, struct viewer *viewer);
