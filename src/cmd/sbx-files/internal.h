/*
 * What the files of sbx-files share.  The program serves one call of docs/workspace-protocol.md
 * about a file or a port.  It runs inside the workspace as one of its users, so the kernel decides
 * what a path may reach.  Its stdin and stdout carry the client's frames.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "protocol/frame.h"

/* The start of an upload's temporary name.  "new-" follows if no file is being replaced. */
#define UPLOAD_PREFIX ".sbx-upload-"

struct task {
	struct arena *arena;
	const char *path, *target; /* `path` is absolute */
	int64_t number;            /* the call's mode, depth, port or `recursive`; or NO_NUMBER */
	int64_t modified_ms;       /* or 0 */
};

#define NO_NUMBER INT64_MIN

/* Serves a call, and sends its reply. */
typedef int operation(const struct task *task, struct error *err);

operation content_read, content_write;
operation tree_stat, tree_list, tree_make_directory, tree_make_link, tree_move, tree_remove;
operation watch_run;

/* Creates the missing directories above `path`. */
int tree_make_parents(struct arena *arena, const char *path, struct error *err);

/* answer.c */

/* Returns bytes as a JSON string, with its quotes. */
const char *answer_quote(struct arena *arena, const char *text);

/* Sends a MESSAGE_NOTICE or MESSAGE_REPLY whose body is `json`. */
int answer_send(enum message_type type, const char *json, struct error *err);

/* Sends the entry of the file `path`, which has the status `st`, and is found at `access_path`. */
int answer_entry(enum message_type type, const char *path, const char *access_path,
		 const struct stat *st, struct error *err);

/* Replies with the entry of `path`, whose last component is not followed. */
int answer_with_entry(const char *path, struct error *err);
