#include "workspace/running.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/fds.h"

enum {
	DEFAULT_OUTPUT_BYTES = 10 << 20, /* as for `sandbox` */
	READ_BYTES = 64 << 10,
	/* More than a terminal holds.  FIONREAD does not count all that is on its way there. */
	TERMINAL_BYTES = 256 << 10,
};

/* Opens a pipe that any user in the workspace can reopen, as through /dev/stdout. */
static int open_stream(int *read_fd, int *write_fd, const int *own_fd, struct error *err)
{
	TRY(fds_open_pipe(read_fd, write_fd, err));
	if (fchmod(*read_fd, 0666) < 0 || fcntl(*own_fd, F_SETFL, O_NONBLOCK) < 0)
		return error_sys(err, "prepare a pipe");
	return 0;
}

static int take_terminal(struct running_command *command, struct error *err)
{
	fd_drop(&command->input_fd);
	fd_drop(&command->streams[0].fd);
	fd_drop(&command->streams[1].fd);
	command->has_terminal = true;
	command->streams[0].fd = fd_take(&command->exec.console_fd);
	command->input_fd = fcntl(command->streams[0].fd, F_DUPFD_CLOEXEC, 0);
	if (command->input_fd < 0 || fcntl(command->input_fd, F_SETFL, O_NONBLOCK) < 0)
		return error_sys(err, "prepare the terminal");
	return 0;
}

int running_start(struct workspace *w, const struct call_args *args, const int *extra_fd,
		  struct running_command *command, struct error *err)
{
	const struct profile *profile = &w->sandbox.prep.profile;
	const struct terminal_size *size = args->terminal;
	AUTO_FD int stdin_fd = -1, stdout_fd = -1, stderr_fd = -1;

	*command = (struct running_command)RUNNING_INIT;
	ARRAY_EACH(stream, command->streams) {
		/* Only the pages that are used take memory. */
		void *ring = mmap(NULL, BACKLOG_BYTES, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (ring == MAP_FAILED)
			return error_sys(err, "make room for the output");
		stream->ring = ring;
	}
	TRY(open_stream(&stdin_fd, &command->input_fd, &command->input_fd, err));
	TRY(open_stream(&command->streams[0].fd, &stdout_fd, &command->streams[0].fd, err));
	TRY(open_stream(&command->streams[1].fd, &stderr_fd, &command->streams[1].fd, err));
	if (!args->keeps_stdin)
		fd_drop(&command->input_fd);

	struct sandbox_exec program = {
		.args = args->args,
		.limits = { .cpu_time_ms =
				    profile_limit(profile, LIMIT_EXEC_CPU_TIME, args->cpu_time_ms),
			    .memory =
				    profile_limit(profile, LIMIT_EXEC_MEMORY, args->memory_bytes) },
		.input_fd = &stdin_fd,
		.output_fds = (int[]){ stdout_fd, stderr_fd },
		.extra_fd = extra_fd,
		.env = args->env,
		.user = args->user,
		.workdir = args->workdir,
		.terminal = size ? &(struct oci_box){ size->rows, size->columns } : NULL,
		.supervised = true,
	};
	TRY(sandbox_exec(&w->sandbox, &program, &command->exec, err));
	return size ? take_terminal(command, err) : 0;
}

int64_t running_deadline(const struct workspace *w, const struct call_args *args)
{
	uint64_t ms = profile_limit(&w->sandbox.prep.profile, LIMIT_EXEC_TIMEOUT, args->timeout_ms);

	return ms ? clock_now_ms() + (int64_t)ms : 0;
}

/* The workspace's own --max-output is the default, and the most, for each command. */
static uint64_t output_limit(const struct workspace *w, const struct call_args *args)
{
	const struct profile *profile = &w->sandbox.prep.profile;
	uint64_t shared = profile_limit(profile, LIMIT_OUTPUT, 0 /* asked */);
	uint64_t asked = (uint64_t)args->max_output_bytes;
	bool chosen = w->config.sandbox.limits[LIMIT_OUTPUT] || shared ||
		      profile_names_limit(profile, LIMIT_OUTPUT) ||
		      profile_names_limit(profile, LIMIT_EXEC_OUTPUT);

	if (args->max_output_bytes < 0)
		return limit_lower(shared, profile->max_limits.of[LIMIT_EXEC_OUTPUT]);
	if (!asked && !chosen && !args->background && !args->terminal)
		asked = DEFAULT_OUTPUT_BYTES;
	return limit_lower(shared, profile_limit(profile, LIMIT_EXEC_OUTPUT, asked));
}

void running_limit_output(const struct workspace *w, const struct call_args *args,
			  struct running_command *command)
{
	uint64_t bytes = args ? output_limit(w, args) : 0;

	command->overflowed = false;
	ARRAY_EACH(stream, command->streams)
		stream->limit = bytes ? stream->total + bytes : NO_OFFSET;
}

static size_t room_in(const struct backlog *stream)
{
	uint64_t kept = stream->needed < stream->total ? stream->total - stream->needed : 0;

	return MIN(MIN(BACKLOG_BYTES - kept, BACKLOG_BYTES - stream->total % BACKLOG_BYTES),
		   READ_BYTES);
}

static void read_stream(struct running_command *command, struct backlog *stream)
{
	char dropped[READ_BYTES];
	bool full = stream->total >= stream->limit;
	ssize_t got = full ? read(stream->fd, dropped, sizeof dropped) :
			     read(stream->fd, stream->ring + stream->total % BACKLOG_BYTES,
				  MIN(room_in(stream), stream->limit - stream->total));

	if (got > 0 && !full) {
		stream->total += (uint64_t)got;
		return;
	}
	command->overflowed |= got > 0;
	if (stream->mark != NO_OFFSET)
		stream->mark = MIN(stream->mark, stream->total);
	if (got == 0 || (got < 0 && errno != EAGAIN)) /* a terminal ends with EIO */
		fd_drop(&stream->fd);
}

static int on_stdout(void *context, void *command, short revents, struct error *err)
{
	(void)context, (void)revents, (void)err;
	read_stream(command, &((struct running_command *)command)->streams[0]);
	return 0;
}

static int on_stderr(void *context, void *command, short revents, struct error *err)
{
	(void)context, (void)revents, (void)err;
	read_stream(command, &((struct running_command *)command)->streams[1]);
	return 0;
}

void running_poll_output(struct running_command *command, struct poll_set *polls)
{
	ARRAY_EACH(stream, command->streams)
		if (room_in(stream))
			poll_set_add(polls, (struct pollfd){ stream->fd, POLLIN },
				     stream == command->streams ? on_stdout : on_stderr, command);
}

void running_mark_output(struct running_command *command)
{
	ARRAY_EACH(stream, command->streams) {
		int unread = 0;

		if (stream->fd >= 0)
			ioctl(stream->fd, FIONREAD, &unread);
		command->overflowed |= stream->total + (uint64_t)unread > stream->limit;
		if (stream->fd >= 0 && command->has_terminal)
			unread = TERMINAL_BYTES;
		stream->mark = MIN(stream->total + (uint64_t)unread, stream->limit);
	}
}

bool running_read_to_marks(struct running_command *command)
{
	bool reached = true;

	ARRAY_EACH(stream, command->streams) {
		while (stream->total < stream->mark && stream->mark != NO_OFFSET && room_in(stream))
			read_stream(command, stream);
		reached &= stream->total >= stream->mark;
	}
	return reached;
}

void running_end_input(struct running_command *command)
{
	/* The first ends an unfinished line, and the second makes read() return 0. */
	static const char end[] = { CEOF, CEOF };

	if (command->has_terminal)
		file_write_all(command->input_fd, end, sizeof end);
	else
		fd_drop(&command->input_fd);
}

int running_reap(struct running_command *command, struct result *result, struct error *err)
{
	struct outcome outcome = { .result = RESULT_INIT };

	running_mark_output(command);
	if (command->overflowed)
		exec_kill(&command->exec, VERDICT_OUTPUT_LIMIT);
	int waited = exec_wait(&command->exec, &outcome, err);

	/* The monitor removes the command's cgroup once this is closed and the cgroup is empty. */
	fd_drop(&command->exec.monitor_fd);
	fd_drop(&command->exec.pidfd);
	*result = outcome.result;
	return waited;
}

void running_close(struct running_command *command)
{
	exec_close(&command->exec);
	fd_drop(&command->input_fd);
	ARRAY_EACH(stream, command->streams) {
		fd_drop(&stream->fd);
		if (stream->ring)
			munmap(stream->ring, BACKLOG_BYTES);
	}
	*command = (struct running_command)RUNNING_INIT;
}
