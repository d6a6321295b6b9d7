/* The calls save and fork, which copy a workspace's files while it is frozen. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/poll.h"
#include "base/text.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "kernel/userns.h"
#include "protocol/message.h"
#include "state/workspaces.h"
#include "workspace/internal.h"

enum { MAX_COPIES = 1024 };

/* A snapshot that has no name yet.  Closing data_fd lets the next sweep remove it. */
struct draft {
	struct arena *arena;
	const char *store, *path;
	int data_fd;
};

static void close_draft(struct draft *draft)
{
	fd_drop(&draft->data_fd);
	snapshot_tidy(draft->arena, draft->store);
}

#define AUTO_DRAFT(name, rt)                                                          \
	__attribute__((cleanup(close_draft))) struct draft name = {                   \
		(rt)->arena, snapshot_dir((rt)->arena, (rt)->rootless), .data_fd = -1 \
	}

static int fill(const struct workspace *w, const struct draft *draft, struct error *err)
{
	struct snapshot_source source = { 0 };

	TRY(userns_own_files(err));
	TRY(sandbox_describe_files(&w->sandbox, &source, err));
	return snapshot_fill(draft->arena, draft->path, draft->data_fd, &source, err);
}

/* Copies the frozen workspace's files, in a child process that may enter a user namespace. */
static int write_draft(const struct call *call, struct draft *draft, struct error *err)
{
	AUTO_FD int near_fd = -1, far_fd = -1, pidfd = -1;
	AUTO_MESSAGE(message);

	TRY(draft->data_fd = snapshot_reserve(draft->arena, draft->store, &draft->path, err));
	TRY(unixsock_pair(&near_fd, &far_fd, err));
	pid_t parent = getpid(), pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, err);
	TRY(pid);
	if (pid == 0) {
		if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != parent)
			_exit(1);
		if (fill(call->workspace, draft, err) < 0)
			message_send_error(CHANNEL(far_fd), err);
		else
			message_send(CHANNEL(far_fd), MESSAGE_READY, 0, -1 /* no fd */, err);
		_exit(0);
	}
	fd_drop(&far_fd);

	struct pollfd fds[] = { { near_fd, POLLIN }, { call->fd, 0 } };
	if (poll_until(fds, COUNT_OF(fds), 0) < 0 || fds[1].revents)
		process_signal(pidfd, SIGKILL, err);
	process_reap(pidfd, err);
	if (message_expect(CHANNEL(near_fd), MESSAGE_READY, &message, err) < 0)
		return error_wrap(err, "copy the workspace's files");
	return 0;
}

static int save(struct call *call, struct error *err)
{
	const struct workspace *w = call->workspace;
	const char *name =
		workspace_snapshot_name(&call->arena, w->config.owner, call->args.snapshot);
	AUTO_DRAFT(draft, w->rt);

	TRY(snapshot_check(draft.store, call->args.snapshot, err));
	TRY(snapshot_check(draft.store, name, err));
	AUTO_FD int lock_fd = freeze_begin(call, err);
	TRY(lock_fd);
	TRY(write_draft(call, &draft, err));
	TRY(freeze_end(call, err));
	return snapshot_name(draft.store, name, draft.path, draft.data_fd, err);
}

int copies_save(struct call *call, struct error *err)
{
	string_list left_out = sandbox_left_out(&call->workspace->sandbox);

	TRY(call_require(call, call->args.snapshot, "snapshot", err));
	TRY(save(call, err));
	LIST_EACH(path, left_out)
		if (!text_starts(*path, "/" SNAPSHOT_OWN_PREFIX))
			TRY(review_send_remark(call, "bind", *path, err));
	return call_succeed(call, err);
}

static struct workspace_config config_of_copies(const struct call *call, const struct draft *draft)
{
	const struct workspace *w = call->workspace;
	struct workspace_config config = w->config;

	config.publish = (string_list){ 0 };
	config.sandbox.original = &w->sandbox;
	config.sandbox.from = basename(draft->path);
	config.sandbox.image_id = w->sandbox.base.image.id;
	if (call_has_key(call, "labels"))
		config.labels = call->args.labels;
	config.expires_in_ms = call->args.expires_in_ms ?: config.expires_in_ms;
	config.on_expiry = call->args.on_expiry ?: config.on_expiry;
	return config;
}

static bool is_cancelled(const struct call *call)
{
	return poll(&(struct pollfd){ call->fd, 0 }, 1, 0) > 0;
}

static int start_copies(const struct call *call, const struct draft *draft,
			const struct workspace_copy *copy, struct error *err)
{
	struct workspace_config config = config_of_copies(call, draft);

	/* Only the overlays are still copied from the workspace itself. */
	if (!sandbox_overlays(&call->workspace->sandbox).count)
		TRY(freeze_end(call, err));
	config.copy = copy;
	LIST_EACH(name, call->args.names) {
		config.name = *name;
		if (call->workspace->start(call->workspace->rt, &config, err) < 0)
			return error_wrap(err, "start the copy \"%s\"", *name);
		if (is_cancelled(call))
			return error_set(err, ECANCELED, "the call was cancelled");
	}
	return 0;
}

static int fork_all(const struct call *call, struct error *err)
{
	AUTO_DRAFT(draft, call->workspace->rt);
	int ends[2];

	AUTO_FD int baseline_fd = freeze_begin(call, err);
	TRY(baseline_fd);
	TRY(write_draft(call, &draft, err));
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_sys(err, "make a pipe");
	AUTO_FD int read_fd = ends[0], commit_fd = ends[1];

	int result =
		start_copies(call, &draft, &(struct workspace_copy){ baseline_fd, read_fd }, err);
	if (result == 0 && write(commit_fd, "", 1) < 0)
		result = error_sys(err, "release the copies");
	fd_drop(&commit_fd);
	freeze_end(call, &(struct error){ 0 });
	while (result < 0 && wait(NULL) > 0) /* for the supervisors of the copies so far to end */
		continue;
	return result;
}

int copies_fork(struct call *call, struct error *err)
{
	TRY(call_require(call, call->args.names.count, "names", err));
	if (call->args.names.count > MAX_COPIES)
		return error_set(err, EINVAL, "a fork makes at most %d copies", MAX_COPIES);
	LIST_EACH(name, call->args.names)
		TRY(workspaces_check_name("workspace", *name, err));
	TRY(fork_all(call, err));
	return call_succeed(call, err);
}
