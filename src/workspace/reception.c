#include "workspace/reception.h"

#include <fcntl.h>
#include <libgen.h>
#include <sha2.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "protocol/message.h"
#include "storage/snapshot.h"
#include "workspace/client.h"

struct visit {
	const struct ceiling *ceiling;
	const char *owner; /* names this server in descriptions, and starts its snapshots' names */
	struct call call;
};

static int list_workspaces(struct visit *v, struct error *err)
{
	descriptions all = { 0 }, own = { 0 };

	TRY(description_list(v->ceiling->rt, &all, err));
	LIST_EACH(description, all)
		if (text_equal(description->owner, v->owner))
			*LIST_PUSH(&v->call.arena, &own) = *description;

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	description_put_list(out, "workspaces", &own);
	json_close_object(out);
	return call_send(&v->call, MESSAGE_REPLY, out, err);
}

static const char *store_of(const struct visit *v)
{
	return snapshot_dir(v->ceiling->rt->arena, v->ceiling->rt->rootless);
}

/* Returns the name in the store of a snapshot that a client names. */
static const char *stored_name(struct visit *v, const char *name)
{
	return workspace_snapshot_name(&v->call.arena, v->owner, name);
}

static int list_snapshots(struct visit *v, struct error *err)
{
	const char *prefix = stored_name(v, "");
	snapshots found = { 0 };

	TRY(snapshot_list(&v->call.arena, store_of(v), &found, err));

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	json_open_array(out, "snapshots");
	LIST_EACH(snapshot, found) {
		if (!text_starts(snapshot->name, prefix))
			continue;
		json_open_object(out, NULL);
		json_put_string(out, "name", snapshot->name + strlen(prefix));
		json_put_unsigned(out, "bytes", snapshot->bytes);
		json_put_string(out, "created", snapshot->created);
		json_close_object(out);
	}
	json_close_array(out);
	json_close_object(out);
	return call_send(&v->call, MESSAGE_REPLY, out, err);
}

static int remove_snapshot(struct visit *v, struct error *err)
{
	const char *name = v->call.args.snapshot;

	TRY(call_require(&v->call, name, "snapshot", err));
	int result = snapshot_remove(&v->call.arena, store_of(v), stored_name(v, name), err);
	if (result == -ENOENT)
		return error_set(err, ENOENT, "there is no snapshot \"%.200s\"", name);
	return result < 0 ? result : call_succeed(&v->call, err);
}

static int start(struct visit *v, struct error *err)
{
	const struct call_args *args = &v->call.args;
	const struct runtime *rt = v->ceiling->rt;
	struct workspace_config config = {
		.name = args->workspace,
		.labels = args->labels,
		.expires_in_ms = args->expires_in_ms,
		.on_expiry = args->on_expiry,
		.owner = v->owner,
		.owner_limit = v->ceiling->max_workspaces,
	};
	struct description description = { 0 };

	TRY(ceiling_for_start(v->ceiling, v->owner, &v->call, &config.sandbox, err));
	TRY(workspace_start(rt, &config, err));
	TRY(description_load(rt, config.name, &description, err));

	struct json_writer *out = json_begin(JSON_COMPACT);
	json_open_object(out, NULL);
	description_put(out, &description);
	json_close_object(out);
	return call_send(&v->call, MESSAGE_REPLY, out, err);
}

/* Checks and rewrites a call about one of the server's workspaces, and hands it over. */
static int forward(struct visit *v, struct error *err)
{
	const struct runtime *rt = v->ceiling->rt;
	struct call *call = &v->call;
	struct call_args *args = &call->args;
	struct description description = { 0 };

	TRY(call_require(call, args->workspace, "workspace", err));
	TRY(description_load(rt, args->workspace, &description, err));
	if (!text_equal(description.owner, v->owner))
		return error_set(err, ESRCH, "the workspace \"%s\" does not exist",
				 args->workspace);
	if (text_equal(args->op, "stop") && description.state == WORKSPACE_STOPPED) {
		TRY(workspace_stop(rt, args->workspace, err));
		return call_succeed(call, err);
	}

	TRY(ceiling_for_call(v->ceiling, call, err));
	/* Encoding drops an empty "labels", so the calls that have that key go on as they came. */
	if (!text_has_word("update fork", args->op)) {
		call->text.data =
			schema_to_text(&call->arena, &call_args_schema, args, JSON_COMPACT);
		call->text.size = strlen(call->text.data);
	}
	AUTO_FD int link_fd = workspace_connect(rt, args->workspace, err);
	TRY(link_fd);
	return call_hand_over(call, link_fd, err);
}

static int serve(struct visit *v, int fd, struct error *err)
{
	static const struct {
		const char *op;
		int (*handle)(struct visit *v, struct error *err);
	} own_calls[] = {
		{ "start", start },
		{ "list", list_workspaces },
		{ "snapshots", list_snapshots },
		{ "remove_snapshot", remove_snapshot },
	};

	fcntl(fd, F_SETFL, 0); /* the server's own clients are non-blocking */
	TRY(call_receive_in_time(&v->call, fd, err));
	ARRAY_EACH(row, own_calls)
		if (text_equal(row->op, v->call.args.op))
			return row->handle(v, err);
	return forward(v, err);
}

static _Noreturn void be_reception(const struct ceiling *ceiling, const char *owner, int server_fd)
{
	struct error err;

	if (fds_close_from(STDERR_FILENO + 1, &server_fd, 1, &err) < 0 ||
	    fds_open_null(STDIN_FILENO, &err) < 0 || fds_open_null(STDOUT_FILENO, &err) < 0)
		_exit(1);
	setsid();
	prctl(PR_SET_NAME, "sbx-reception", 0, 0, 0);
	signal(SIGCHLD, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	for (;;) {
		AUTO_MESSAGE(connection);

		if (message_expect(CHANNEL(server_fd), MESSAGE_PROCEED, &connection, &err) < 0)
			_exit(0);
		pid_t pid = process_fork(0, -1 /* cgroup_fd */, NULL /* pidfd */, &err);
		if (pid < 0)
			frame_write_error(connection.fd, &err);
		if (pid != 0)
			continue;

		struct visit v = { ceiling, owner, { CALL_INIT } };
		close(server_fd);
		signal(SIGCHLD, SIG_DFL);
		if (serve(&v, connection.fd, &err) < 0)
			frame_write_error(v.call.fd, &err);
		_exit(0);
	}
}

/* Returns a name that is the same for each server at this path. */
static const char *owner_at(struct arena *arena, const char *path)
{
	AUTO_FREE char *dir = realpath(dirname(arena_printf(arena, "%s", path)), NULL);
	const char *whole = path_from(arena, dir ?: "", basename(arena_printf(arena, "%s", path)));
	char hash[SHA256_DIGEST_STRING_LENGTH];

	return arena_printf(arena, WORKSPACE_OWNER_PREFIX "%.12s",
			    SHA256Data((const uint8_t *)whole, strlen(whole), hash));
}

int reception_start(const struct ceiling *ceiling, const char *socket_path,
		    struct reception *reception, struct error *err)
{
	const char *owner = owner_at(ceiling->rt->arena, socket_path);
	AUTO_FD int near_fd = -1, far_fd = -1;

	TRY(ceiling_check(ceiling, err));
	TRY(unixsock_pair(&near_fd, &far_fd, err));
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &reception->pidfd, err);
	TRY(pid);
	if (pid == 0)
		be_reception(ceiling, owner, far_fd);
	reception->fd = fd_take(&near_fd);
	return 0;
}

void reception_stop(struct reception *reception)
{
	enum { STOP_TIMEOUT_MS = 5000 };

	shutdown(reception->fd, SHUT_RDWR); /* also where a child has inherited the socket */
	process_reap_by(reception->pidfd, clock_now_ms() + STOP_TIMEOUT_MS);
	fd_drop(&reception->fd);
	fd_drop(&reception->pidfd);
}
