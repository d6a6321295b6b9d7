/* What the files of this directory share.  workspace.h names the processes. */
#pragma once

#include <sys/queue.h>

#include "sandbox/sandbox.h"
#include "workspace/call.h"
#include "workspace/workspace.h"

/* The runtime's own files in a workspace. */
#define FILES_PROGRAM "/.sbx-files"

/* In the workspace's directory: sbx-review's record of the host's files, and freeze.c's lock. */
#define BASELINE_FILE "baseline"

/* A supervisor refuses new work at this many children, each a call or a keeper. */
enum { WORKSPACE_MAX_CHILDREN = 1024 };

/* A process that the supervisor has forked for a connection. */
struct child_process {
	TAILQ_ENTRY(child_process) link;
	int pidfd;    /* -1 once it is reaped */
	int link_fd;  /* open for as long as its client is connected; carries calls handed back */
	bool freezes; /* its call keeps the workspace frozen */
};

/* The supervisor's state.  Each child has a copy of it, as it was when the client connected. */
struct workspace {
	const struct runtime *rt;
	struct workspace_config config;
	struct sandbox sandbox;
	struct description description;
	int dir_fd;                /* the workspace's directory, from workspaces_claim() */
	int listen_fd;             /* WORKSPACE_SOCKET */
	LIST(int) port_fds;        /* a listening socket for each of description.published */
	struct arena labels_arena; /* holds the labels, once a call has changed them */
	struct arena rules_arena;  /* the same for the network rules in config.sandbox */

	TAILQ_HEAD(, child_process) children;
	size_t child_count;
	uint64_t serial; /* counts the children, and so gives a command its id */

	int freezers;               /* how many children keep the workspace frozen */
	bool was_frozen;            /* some child has done so */
	string_list stopped;        /* the pids, inside, that sigstop_all() has stopped */
	struct arena stopped_arena; /* holds that list */

	/* workspace_start(), for `fork`.  A direct call would make a circle of files. */
	__typeof__(workspace_start) *start;

	int64_t quiet_since_ms; /* when the last client left */
	int64_t expiry_ms;      /* a deadline, or 0 */
	bool ending;
	LIST(int) stopper_fds; /* the clients that wait for the end */
};

/* supervisor.c */

/* Serves calls until the workspace is stopped, expires, is idle for too long, or init ends. */
void supervisor_run(struct workspace *w);

/* Kills and removes the sandbox, and then the supervisor's children. */
int supervisor_end(struct workspace *w, struct error *err);

/* dispatch.c */

/* In a child: serves the call on the connection `fd`.  Takes that and the supervisor's link. */
void dispatch_in_child(struct workspace *w, int fd, int link_fd);

/* In the supervisor: serves a call that a child has handed back over `link_fd`, which it takes. */
void dispatch_in_supervisor(struct workspace *w, int link_fd);

/* control.c */

call_handler control_status;                                              /* runs in a child */
call_handler control_pause, control_resume, control_update, control_stop; /* in the supervisor */
call_handler control_network; /* in the supervisor too */

/* Makes the workspace expire after `ms`, or never if that is 0 or less. */
void control_set_expiry(struct workspace *w, int64_t ms);

/* Pauses or ends a workspace that has expired. */
void control_expire(struct workspace *w);

/* freeze.c */

/* In the supervisor: freezes the cgroup if `paused` or a call needs that, or else thaws it. */
int freeze_update(const struct workspace *w, bool paused, struct error *err);

/*
 * In the supervisor, when a child's link is readable: serves a request to freeze or thaw, and
 * returns true.  For anything else it ends that child's freeze, reads nothing, and returns false.
 */
bool freeze_serve(struct workspace *w, struct child_process *child);

/*
 * Waits for its turn, and freezes the workspace until freeze_end() or the end of the call.  Returns
 * a descriptor of BASELINE_FILE, whose lock is that turn.
 */
int freeze_begin(const struct call *call, struct error *err);

/* Lets the workspace run again, unless it is paused.  May be called twice. */
int freeze_end(const struct call *call, struct error *err);

/* Waits for the call that kept the workspace frozen when this child was forked, if there is one. */
int freeze_wait(const struct workspace *w, struct error *err);

/* sigstop.c */

/* Stops every process but init, and returns when they have stopped. */
int sigstop_all(struct workspace *w, struct error *err);

/* Continues the processes that sigstop_all() has stopped, but none that was stopped before. */
int sigstop_continue(struct workspace *w, struct error *err);

/* review.c */

call_handler review_diff, review_apply;

/* Writes BASELINE_FILE for a new workspace, if it has overlays. */
int review_record(const struct workspace *w, struct error *err);

/* Sends the notice that `path` is left out for `reason`, or has a conflict if that is NULL. */
int review_send_remark(struct call *call, const char *reason, const char *path, struct error *err);

/* copies.c */

call_handler copies_save, copies_fork;

/* keeper.c */

call_handler keeper_exec, keeper_list;
call_handler keeper_forward; /* hands a call about a process over to its keeper */

/* context.c */

call_handler context_serve, context_list;

/* files.c */

call_handler files_serve; /* any call about a file or a port */

/* Carries an accepted TCP connection to a port in the workspace, until it ends. */
void files_tunnel(struct workspace *w, int socket_fd, uint32_t port);

/* publish.c */

/* Listens on the host's ports of config.publish, and fills in port_fds and the description. */
int publish_listen(struct workspace *w, struct error *err);
