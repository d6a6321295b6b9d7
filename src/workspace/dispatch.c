/* The table of the calls that a workspace answers. */
#include "base/cleanup.h"
#include "base/text.h"
#include "workspace/internal.h"

enum {
	IN_SUPERVISOR = 1 << 0, /* the handler changes the supervisor's state, and must not block */
	RUNS_PROGRAM = 1 << 1,  /* the call is refused while the workspace is paused or full */
};

static const struct operation {
	const char *names;
	call_handler *handle;
	unsigned traits;
} operations[] = {
	{ "status", control_status },
	{ "pause", control_pause, IN_SUPERVISOR },
	{ "resume", control_resume, IN_SUPERVISOR },
	{ "update", control_update, IN_SUPERVISOR },
	{ "network", control_network, IN_SUPERVISOR },
	{ "stop", control_stop, IN_SUPERVISOR },
	{ "diff", review_diff },
	{ "apply", review_apply },
	{ "save", copies_save },
	{ "fork", copies_fork },
	{ "exec", keeper_exec, RUNS_PROGRAM },
	{ "processes", keeper_list },
	{ "attach input signal resize forget", keeper_forward },
	{ "cell open_context restart_context", context_serve, RUNS_PROGRAM },
	{ "close_context", context_serve },
	{ "contexts", context_list },
	{ "read_file write_file stat list_files make_directory make_link move remove watch connect",
	  files_serve, RUNS_PROGRAM },
};

static const struct operation *find_operation(const char *name)
{
	ARRAY_EACH(operation, operations)
		if (text_has_word(operation->names, name))
			return operation;
	return NULL;
}

static int check_can_run(const struct workspace *w, struct error *err)
{
	if (w->description.state == WORKSPACE_PAUSED)
		return error_set(err, EBUSY, "the workspace \"%s\" is paused; resume it first",
				 w->config.name);
	if (w->child_count >= WORKSPACE_MAX_CHILDREN)
		return error_set(err, EAGAIN,
				 "the workspace has its limit of %d calls and commands; end some",
				 WORKSPACE_MAX_CHILDREN);
	return freeze_wait(w, err);
}

static int serve(struct call *call, int fd, int link_fd, struct error *err)
{
	int received = call_receive_in_time(call, fd, err);

	fd_drop(&call->link_fd); /* `serve` does not wait for the end */
	call->link_fd = link_fd;
	TRY(received);

	const struct operation *operation = find_operation(call->args.op);
	if (!operation)
		return error_set(
			err, EOPNOTSUPP,
			"the workspace does not know the call \"%.64s\"; if it was started "
			"before an upgrade, start it again",
			call->args.op);
	if (operation->traits & IN_SUPERVISOR)
		return call_hand_over(call, link_fd, err);
	if (operation->traits & RUNS_PROGRAM)
		TRY(check_can_run(call->workspace, err));
	return operation->handle(call, err);
}

void dispatch_in_child(struct workspace *w, int fd, int link_fd)
{
	AUTO_CALL struct call call = { CALL_INIT, .workspace = w };
	struct error err;

	if (serve(&call, fd, link_fd, &err) < 0 && call.fd >= 0)
		frame_write_error(call.fd, &err);
}

void dispatch_in_supervisor(struct workspace *w, int link_fd)
{
	AUTO_CALL struct call call = { CALL_INIT, .workspace = w };
	struct error err;

	/* Usually no call comes, and the link has only been closed. */
	if (call_receive(&call, link_fd, &err) < 0)
		return;

	const struct operation *operation = find_operation(call.args.op);
	int result = w->ending && operation->handle != control_stop ?
			     error_set(&err, ESRCH, "the workspace has ended") :
			     operation->handle(&call, &err);
	if (result < 0)
		frame_write_error(call.fd, &err);
}
