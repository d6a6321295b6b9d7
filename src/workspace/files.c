/*
 * Calls about files and ports.  sbx-files serves each inside the workspace, and this side only
 * carries its frames.  That program gets pipes and never the client's socket, since a socket of the
 * host's network namespace would be a way out.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "base/text.h"
#include "kernel/duplex.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "workspace/internal.h"

enum {
	BULK_PIPE_BYTES = 1 << 20,
	EXIT_TIMEOUT_MS = 5000,     /* for the program, once its pipes are closed */
	CONNECT_TIMEOUT_MS = 30000, /* for a port inside to accept */
};

/* A running sbx-files. */
struct server {
	struct exec_handle exec;
	int to_fd, from_fd; /* the pipes to its stdin and from its stdout */
};

static int check_arguments(const struct call *call, struct error *err)
{
	const struct call_args *args = &call->args;

	if (text_equal(args->op, "connect"))
		return call_require(call, args->port, "port", err);
	TRY(call_require(call, args->path, "path", err));
	return call_require(call, args->target || !text_has_word("move make_link", args->op),
			    "target", err);
}

/* Returns the one number that a call can have, as sbx-files takes it. */
static const char *number_of(struct arena *arena, const struct call_args *args)
{
	if (text_equal(args->op, "connect"))
		return arena_printf(arena, "%u", args->port);
	if (text_equal(args->op, "list_files"))
		return arena_printf(arena, "%" PRId64, args->depth ?: 1);
	if (text_equal(args->op, "watch"))
		return args->recursive ? "1" : "";
	return args->mode.set ? arena_printf(arena, "%u", args->mode.value) : "";
}

static bool is_relative(const char *path)
{
	return path && *path != '/';
}

static int start(struct workspace *w, const struct call_args *args, struct server *server,
		 struct error *err)
{
	struct arena *arena = w->rt->arena;
	const char *words[] = { FILES_PROGRAM,
				args->op,
				args->path ?: "",
				args->target ?: "",
				number_of(arena, args),
				arena_printf(arena, "%" PRId64, args->modified_ms),
				NULL };
	AUTO_FD int input_fd = -1, output_fd = -1;

	TRY(fds_open_pipe(&input_fd, &server->to_fd, err));
	TRY(fds_open_pipe(&server->from_fd, &output_fd, err));
	if (text_has_word("read_file write_file", args->op)) /* a smaller pipe is only slower */
		fcntl(*args->op == 'r' ? output_fd : input_fd, F_SETPIPE_SZ, BULK_PIPE_BYTES);

	struct sandbox_exec program = {
		.args = { words, COUNT_OF(words) - 1 },
		.input_fd = &input_fd,
		.output_fds = (int[]){ output_fd, output_fd },
		.user = args->user,
		/* Unless a path needs it, do without the working directory, which may be gone. */
		.workdir = is_relative(args->path) || is_relative(args->target) ? NULL : "/",
		.supervised = true,
	};
	return sandbox_exec(&w->sandbox, &program, &server->exec, err);
}

static void finish(struct server *server)
{
	struct error ignored;

	fd_drop(&server->to_fd);
	fd_drop(&server->from_fd);
	if (server->exec.pidfd >= 0) {
		if (!process_wait_until(server->exec.pidfd, clock_now_ms() + EXIT_TIMEOUT_MS))
			exec_kill(&server->exec, 0 /* not for a limit */);
		process_wait(server->exec.pidfd, &ignored);
	}
	exec_close(&server->exec);
}

#define AUTO_SERVER(name) \
	__attribute__((cleanup(finish))) struct server name = { EXEC_INIT, -1, -1 }

int files_serve(struct call *call, struct error *err)
{
	AUTO_SERVER(server);

	TRY(check_arguments(call, err));
	TRY(start(call->workspace, &call->args, &server, err));
	duplex_run(call->fd, &server.to_fd, &server.from_fd);
	fd_drop(&call->fd);
	return 0;
}

void files_tunnel(struct workspace *w, int socket_fd, uint32_t port)
{
	AUTO_SERVER(server);
	struct frame_header header;
	char reply[sizeof "{}" - 1];
	struct error err;

	/* The reply is not for a TCP client, which sees a failure as a closed connection. */
	if (w->description.state == WORKSPACE_RUNNING &&
	    start(w, &(struct call_args){ "connect", .port = port }, &server, &err) == 0 &&
	    poll_readable(server.from_fd, clock_now_ms() + CONNECT_TIMEOUT_MS) &&
	    frame_read_header(server.from_fd, &header, &err) == 0 &&
	    frame_read_bytes(server.from_fd, reply, sizeof reply, &err) == 0)
		duplex_run(socket_fd, &server.to_fd, &server.from_fd);
	close(socket_fd);
}
