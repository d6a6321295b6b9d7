/* The life of a supervisor's process: how it is forked, makes its sandbox, and cleans up. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/fds.h"
#include "kernel/libexec.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "protocol/message.h"
#include "state/store.h"
#include "state/workspaces.h"
#include "workspace/internal.h"
#include "workspace/interpreter.h"

/*
 * Takes one of the owner's places for workspaces.  A place is a lock on one byte of a file, so it
 * is given up when the supervisor ends.  The search starts at random, so that it is usually short.
 */
static int take_owners_place(const struct workspace *w, struct error *err)
{
	const struct workspace_config *config = &w->config;
	uint32_t first = 0;

	AUTO_FD int dir_fd = file_open_private_dir(w->rt->shared_dir, err);
	TRY(dir_fd);
	int fd = openat(dir_fd, config->owner, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0 || getrandom(&first, sizeof first, GRND_INSECURE) < 0)
		return error_sys(err, "count the server's workspaces");
	for (uint64_t i = 0; i < config->owner_limit; i++) {
		struct flock byte = { F_WRLCK, SEEK_SET, (off_t)((first + i) % config->owner_limit),
				      1 };

		if (fcntl(fd, F_OFD_SETLK, &byte) == 0)
			return 0;
	}
	return error_set(err, EAGAIN,
			 "the server has its limit of %u workspaces; stop one, or raise its "
			 "--max-workspaces",
			 config->owner_limit);
}

static int wait_for_backend(int ready_fd, struct error *err)
{
	enum { START_TIMEOUT_MS = 120000 };

	if (poll_readable(ready_fd, clock_now_ms() + START_TIMEOUT_MS) &&
	    read(ready_fd, &(char){ 0 }, 1) == 1)
		return 0;
	return error_set(
		err, ECHILD,
		"the backend ended before it was ready; `sbx-runtime sandbox` with the same options shows why");
}

static int create_sandbox(struct workspace *w, struct error *err)
{
	struct arena *arena = w->rt->arena;
	struct sandbox_options options = w->config.sandbox;
	const char *files_program = libexec_path(arena, "sbx-files");

	if (access(files_program, X_OK) < 0) {
		error_sys(err, "run %s", files_program);
		return error_add(err, "install it with the runtime");
	}
	options.idle = options.changes_network = true;
	interpreter_add_files(arena, &options.own_files);
	*LIST_PUSH(arena, &options.own_programs) = (struct pair){ files_program, FILES_PROGRAM };

	AUTO_FD int ready_fd = -1, far_fd = -1;
	TRY(fds_open_pipe(&ready_fd, &far_fd, err));
	options.extra_fd = &far_fd;
	TRY(sandbox_create(w->rt, &options, &w->sandbox, err));
	fd_drop(&far_fd);
	TRY(sandbox_start(&w->sandbox, err));
	return w->sandbox.prep.profile.isolation ? wait_for_backend(ready_fd, err) : 0;
}

static int open_to_calls(struct workspace *w, struct error *err)
{
	const struct record *record = &w->sandbox.handle.container.record;
	struct description *description = &w->description;
	struct arena *arena = w->rt->arena;

	AUTO_FREE char *all = realpath(workspaces_dir(arena, w->rt->root), NULL);
	if (!all)
		return error_sys(err, "find the workspace's directory");
	description->name = w->config.name;
	description->created = record->created;
	description->container = w->sandbox.id;
	description->socket = arena_printf(arena, "%s/%s/" WORKSPACE_SOCKET, all, w->config.name);
	description->workdir = record->config.process->cwd;
	description->owner = w->config.owner;
	description->labels = w->config.labels;
	control_set_expiry(w, w->config.expires_in_ms);

	TRY(w->listen_fd =
		    unixsock_listen(w->dir_fd, WORKSPACE_SOCKET, SOCK_STREAM | SOCK_NONBLOCK, err));
	return description_save(w->dir_fd, description, err);
}

/* Closes the caller's descriptors, but for ready_fd and those that a copy is made from. */
static int close_inherited(const struct workspace *w, int ready_fd, struct error *err)
{
	const struct workspace_copy *copy = w->config.copy;
	sandbox_fd_list kept = { 0 };

	if (copy) {
		kept = sandbox_fds_for_copy(w->config.sandbox.original);
		*LIST_PUSH(w->rt->arena, &kept) = copy->baseline_fd;
		*LIST_PUSH(w->rt->arena, &kept) = copy->commit_fd;
	}
	*LIST_PUSH(w->rt->arena, &kept) = ready_fd;
	return fds_close_from(STDERR_FILENO + 1, kept.items, kept.count, err);
}

/* In a copy: closes those descriptors, and returns whether all its siblings have started too. */
static bool await_commit(const struct workspace_config *config)
{
	sandbox_fd_list fds = sandbox_fds_for_copy(config->sandbox.original);
	struct pollfd commit = { config->copy->commit_fd, POLLIN };

	LIST_EACH(fd, fds)
		close(*fd);
	close(config->copy->baseline_fd);
	poll_until(&commit, 1, 0 /* no deadline */);
	close(commit.fd);
	return commit.revents & POLLIN;
}

/* stderr stays the caller's until the end, for warnings and for the progress of a pull. */
static int set_up(struct workspace *w, int ready_fd, int *all_fd, struct error *err)
{
	TRY(close_inherited(w, ready_fd, err));
	TRY(fds_open_null(STDIN_FILENO, err));
	TRY(fds_open_null(STDOUT_FILENO, err));

	TRY(workspaces_check_name("workspace", w->config.name, err));
	TRY(*all_fd = file_open_private_dir(workspaces_dir(w->rt->arena, w->rt->root), err));
	TRY(w->dir_fd = workspaces_claim(*all_fd, w->config.name, err));
	if (w->config.owner)
		TRY(take_owners_place(w, err));
	/* The files of variables may be gone by the time that a copy is made from the config. */
	TRY(sandbox_read_env_files(w->rt->arena, &w->config.sandbox, err));
	TRY(create_sandbox(w, err));
	TRY(review_record(w, err));
	TRY(publish_listen(w, err));
	TRY(open_to_calls(w, err));
	TRY(fds_open_null(STDERR_FILENO, err));
	/* This fails if the caller has died, and then nobody knows of the workspace. */
	return message_send(CHANNEL(ready_fd), MESSAGE_READY, 0, -1 /* no fd */, err);
}

static _Noreturn void be_supervisor(const struct runtime *rt, const struct workspace_config *config,
				    int ready_fd)
{
	struct workspace w = { rt, *config, SANDBOX_INIT, .dir_fd = -1, .listen_fd = -1 };
	struct error err, ending_err;
	int all_fd = -1;

	setsid();
	prctl(PR_SET_NAME, "sbx-workspace", 0, 0, 0);
	process_reset_signals();
	signal(SIGPIPE, SIG_IGN);
	TAILQ_INIT(&w.children);
	w.start = workspace_start;

	bool started = set_up(&w, ready_fd, &all_fd, &err) == 0;
	if (started) {
		fd_drop(&ready_fd);
		if (!config->copy || await_commit(config))
			supervisor_run(&w);
	}

	int result = supervisor_end(&w, &ending_err);
	/* Removes the snapshot that copies have shared, or one that a killed call has left. */
	if (config->copy || w.was_frozen)
		snapshot_tidy(rt->arena, snapshot_dir(rt->arena, rt->rootless));
	if (w.dir_fd >= 0 && result == 0)
		result = store_remove(all_fd, config->name, w.dir_fd, &ending_err);

	/* Give the name, the ports and the owner's place up before anyone learns of the end. */
	*LIST_PUSH(rt->arena, &w.stopper_fds) = ready_fd;
	fds_close_from(STDERR_FILENO + 1, w.stopper_fds.items, w.stopper_fds.count,
		       &(struct error){ 0 });
	w.stopper_fds.count--;
	if (!started)
		message_send_error(CHANNEL(ready_fd), &err);
	LIST_EACH(fd, w.stopper_fds)
		if (result == 0)
			call_succeed(&(struct call){ *fd }, &err);
		else
			frame_write_error(*fd, &ending_err);
	_exit(0);
}

int workspace_start(const struct runtime *rt, const struct workspace_config *config,
		    struct error *err)
{
	AUTO_FD int near_fd = -1, far_fd = -1, pidfd = -1;
	AUTO_MESSAGE(message);

	TRY(unixsock_pair(&near_fd, &far_fd, err));
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &pidfd, err);
	TRY(pid);
	if (pid == 0)
		be_supervisor(rt, config, far_fd);
	fd_drop(&far_fd);

	if (message_expect(CHANNEL(near_fd), MESSAGE_READY, &message, err) == 0)
		return 0;
	process_reap(pidfd, &(struct error){ 0 });
	return -err->code;
}
