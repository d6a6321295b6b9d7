/*
 * The VM server: starts QEMU and virtiofsd (the backends), and relays between its clients and the
 * guest.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/poll.h"
#include "base/text.h"
#include "cmd/sbx-microvm/internal.h"
#include "cmd/sbx-microvm/machine.h"
#include "cmd/sbx-microvm/sessions.h"
#include "kernel/unixsock.h"
#include "microvm/layout.h"
#include "json/read.h"

enum { BOOT_TIMEOUT_S = 180, CLIENT_TIMEOUT_S = 30, OUTPUT_TAIL_BYTES = 700 };

struct server {
	struct machine machine;
	struct sessions sessions;
	pid_t virtiofsd_pid;
	int listener_fd;
	int client_fds[LINK_SESSIONS];
	int output_fd;                      /* the pipe with the backends' output */
	char output[OUTPUT_TAIL_BYTES + 1]; /* the end of that output, for error messages */
};

/* Appends the backends' new output to server->output.  Returns whether there was any. */
static bool read_output(struct server *server)
{
	char chunk[OUTPUT_TAIL_BYTES];
	ssize_t got = read(server->output_fd, chunk, sizeof chunk);

	if (got == 0)
		fd_drop(&server->output_fd);
	if (got <= 0)
		return false;

	size_t length = strlen(server->output), kept = MIN(length, OUTPUT_TAIL_BYTES - (size_t)got);
	memmove(server->output, server->output + length - kept, kept);
	for (ssize_t i = 0; i < got; i++)
		server->output[kept++] = (char)((unsigned char)chunk[i] < ' ' ? ' ' : chunk[i]);
	server->output[kept] = '\0';
	return true;
}

/* Starts the VM, and waits for the guest's FRAME_HELLO. */
static int boot(struct server *server, struct error *err)
{
	struct machine *machine = &server->machine;
	int64_t deadline_ms = clock_now_ms() + BOOT_TIMEOUT_S * 1000L;
	struct link *link = &server->sessions.link;

	machine->kvm = access(path_from(machine->arena, machine->dir, MICROVM_KVM), F_OK) == 0;
	TRY(machine_start(machine, err));
	sessions_open(&server->sessions, machine->link_fd);
	while (!server->sessions.got_hello) {
		TRY(link_flush(link, err));

		struct pollfd fds[] = { { link->fd, POLLIN }, { server->output_fd, POLLIN } };
		if (clock_now_ms() >= deadline_ms)
			return error_set(err, ETIMEDOUT, "it did not come up in %d s",
					 BOOT_TIMEOUT_S);
		poll_until(fds, COUNT_OF(fds), deadline_ms);
		read_output(server);
		TRY(link_receive(link, err));
	}
	return 0;
}

static int send_wake(struct server *server, struct error *err)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	struct frame_wake wake = { now.tv_sec, now.tv_nsec,
				   .cpus = server->machine.needs.cpus ?: server->machine.cpus,
				   .network = server->machine.needs.network };
	if (getrandom(wake.seed, sizeof wake.seed, 0) != sizeof wake.seed)
		return error_sys(err, "get randomness for the guest");
	link_send(&server->sessions.link, (struct frame){ FRAME_WAKE, .size = sizeof wake }, &wake);
	return 0;
}

static void reply_and_close(int *client_fd, const struct frame_exit *exit)
{
	if (*client_fd >= 0)
		unixsock_send(*client_fd, exit, sizeof *exit, -1 /* no fd */, &(struct error){ 0 });
	fd_drop(client_fd);
}

static struct frame_exit exit_from_error(const struct error *err)
{
	struct frame_exit exit = { RUNNER_NO_BACKEND };

	snprintf(exit.text, sizeof exit.text, "%s", err->text);
	return exit;
}

static int receive_fd(int client_fd, int32_t *value, int *fd, struct error *err)
{
	ssize_t got = unixsock_receive(client_fd, value, sizeof *value, fd, err);

	if (got != sizeof *value || *fd < 0)
		return error_set(err, EPROTO, "the request did not reach the VM");
	return 0;
}

/* Reads a client's request and starts its process.  Returns the session's number. */
static int start_session(struct server *server, int client_fd, struct error *err)
{
	static const struct timeval timeout = { CLIENT_TIMEOUT_S };
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_FD int spec_fd = -1, in_fd = -1, out_fd = -1, error_fd = -1;
	AUTO_FD int extra_fd = -1, link_fd = -1;
	struct session_request request;
	int32_t flags, stream;

	setsockopt(client_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
	TRY(receive_fd(client_fd, &flags, &spec_fd, err));
	TRY(receive_fd(client_fd, &stream, &in_fd, err));
	TRY(receive_fd(client_fd, &stream, &out_fd, err));
	TRY(receive_fd(client_fd, &stream, &error_fd, err));
	if (flags & CLIENT_EXTRA)
		TRY(receive_fd(client_fd, &stream, &extra_fd, err));
	if (flags & CLIENT_LINK)
		TRY(receive_fd(client_fd, &stream, &link_fd, err));
	request = (struct session_request){ .fds = { in_fd, out_fd, error_fd },
					    .extra_fd = extra_fd < 0 ? NULL : &extra_fd,
					    .link_fd = link_fd < 0 ? NULL : &link_fd,
					    .terminal = flags & CLIENT_TERMINAL };
	TRY(file_read_fd(&arena, spec_fd, "the runner spec", JSON_MAX_BYTES, &request.spec, err));

	int number = sessions_start(&server->sessions, &request, err);
	if (number >= 0) {
		server->client_fds[number] = client_fd;
		in_fd = out_fd = error_fd = extra_fd = link_fd = -1; /* the session owns them */
	}
	return number;
}

static int limit_memory(struct server *server, uint32_t pages, struct error *err)
{
	if (!server->machine.needs.memory_limit ||
	    !machine_can_hold(&server->machine, (uint64_t)pages * LINK_PAGE_BYTES))
		return error_set(
			err, ERANGE,
			"the VM is too small for that, or was started with no limit; create "
			"the container again with the new one");
	link_send(&server->sessions.link, (struct frame){ FRAME_LIMIT, .value = pages }, NULL);
	return 0;
}

/* Takes a new client's request.  Returns 1 if its reply is to come when a process has ended. */
static int take_request(struct server *server, int client_fd, struct error *err)
{
	struct limit_request request;

	if (poll_readable(client_fd, clock_now_ms() + CLIENT_TIMEOUT_S * 1000L) &&
	    recv(client_fd, &request, sizeof request, MSG_PEEK) == sizeof request &&
	    recv(client_fd, &request, sizeof request, 0) == sizeof request)
		return limit_memory(server, request.pages, err);
	TRY(start_session(server, client_fd, err));
	return 1;
}

/* The on_*() functions are poll callbacks, whose context is the server. */
static int on_listener(void *context, void *item, short revents, struct error *err)
{
	struct server *server = context;
	int fd = accept4(server->listener_fd, NULL, NULL, SOCK_CLOEXEC);

	(void)item, (void)revents;
	int taken = fd < 0 ? 1 : take_request(server, fd, err);
	if (taken <= 0) {
		struct frame_exit exit = taken ? exit_from_error(err) : (struct frame_exit){ 0 };
		reply_and_close(&fd, &exit);
	}
	return 0; /* a refused exec does not end the VM */
}

/*
 * Forwards one packet of a client.  If the client has disconnected, kills its process.  `item`
 * points into server->client_fds.
 */
static int on_client(void *context, void *item, short revents, struct error *err)
{
	struct server *server = context;
	int *fd = item;
	unsigned number = (unsigned)(fd - server->client_fds);
	int32_t signal;

	(void)revents, (void)err;
	if (recv(*fd, &signal, sizeof signal, 0) != sizeof signal) {
		fd_drop(fd);
		sessions_abandon(&server->sessions, number);
	} else if (signal == CLIENT_RESIZED) {
		sessions_resize(&server->sessions, number);
	} else {
		sessions_signal(&server->sessions, number, signal);
	}
	return 0;
}

static int on_output(void *context, void *item, short revents, struct error *err)
{
	(void)item, (void)revents, (void)err;
	read_output(context);
	return 0;
}

static void watch_all(struct server *server, struct poll_set *set)
{
	poll_set_add(set, (struct pollfd){ server->output_fd, POLLIN }, on_output, NULL);
	link_watch(&server->sessions.link, set);
	for (unsigned number = LINK_SESSIONS; number--;) {
		struct session *session = &server->sessions.at[number];
		int *client_fd = &server->client_fds[number];

		if (session->state == SESSION_FREE)
			continue;
		ARRAY_EACH(flow, session->flows)
			flow_watch(flow, set);
		poll_set_add(set, (struct pollfd){ *client_fd, POLLIN }, on_client, client_fd);
	}
	commands_watch(&server->sessions.commands, set);
	poll_set_add(set, (struct pollfd){ server->listener_fd, POLLIN }, on_listener, NULL);
}

/* Relays until the container's first process has ended. */
static int relay(struct server *server, struct error *err)
{
	struct poll_set set = { server->machine.arena };

	for (;;) {
		TRY(link_flush(&server->sessions.link, err));
		watch_all(server, &set);
		TRY(poll_set_run(&set, 0 /* no deadline */, server, err));

		/* Session 0 comes last, since the jail ends when its client has the reply. */
		for (unsigned number = LINK_SESSIONS; number--;) {
			const struct frame_exit *exit = sessions_collect(&server->sessions, number);

			if (exit)
				reply_and_close(&server->client_fds[number], exit);
			if (exit && number == 0)
				return 0;
		}
	}
}

static int open_output(struct server *server, struct error *err)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_sys(err, "make a pipe for the backends");
	server->output_fd = fds[0];
	server->machine.output_fd = fds[1];
	return 0;
}

static int run(struct server *server, struct error *err)
{
	struct machine *machine = &server->machine;
	AUTO_FD int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct rlimit files;

	/*
	 * Start a new session, since the terminal's signals are for the client.  Raise the limit of
	 * open files, since virtiofsd keeps a descriptor for each inode.
	 */
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 ||
	    getrlimit(RLIMIT_NOFILE, &files) < 0 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) < 0)
		return error_sys(err, "prepare for the backends");
	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		dup2(null_fd, fd);

	TRY(open_output(server, err));
	TRY(machine->virtiofsd_fd = backend_start_virtiofsd(machine->arena, machine->output_fd,
							    &server->virtiofsd_pid, err));
	TRY(drop_privileges(err));
	TRY(boot(server, err));
	machine_release(machine);
	TRY(send_wake(server, err));
	TRY(start_session(server, server->client_fds[0], err));
	return relay(server, err);
}

/* Returns whether the link broke because QEMU or virtiofsd got SIGKILL, as from the OOM killer. */
static bool was_killed(const struct server *server, const struct error *err)
{
	struct backoff backoff = { 0 };
	int status;

	while (err->code == EPIPE && server->machine.pid > 0 && backoff_wait(&backoff, 2000))
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			if (status == SIGKILL || pid == server->machine.pid)
				return status == SIGKILL;
	return false;
}

static void add_error_context(struct server *server, struct error *err)
{
	/* Bound the reads, since a guest could keep the pipe full for ever. */
	for (int rounds = 128; rounds-- && read_output(server);)
		;
	if (err->code == EPROTO)
		error_wrap(err, "the guest broke the protocol");
	else if (*server->output)
		error_add(err, "its last words: %s", server->output);
	error_wrap(err, server->sessions.got_hello ? "the microVM failed" : "start the microVM");
}

static struct server *server_new(struct arena *arena, const char *dir, struct machine_needs needs)
{
	struct server *server = ARENA_NEW(arena, struct server);

	server->machine = (struct machine){ arena, dir, needs, .virtiofsd_fd = -1 };
	server->output_fd = -1;
	ARRAY_EACH(fd, server->client_fds)
		*fd = -1;
	return server;
}

void vm_server_main(int client_fd, int listener_fd, struct machine_needs needs)
{
	struct arena arena = { 0 };
	struct server *server = server_new(&arena, MICROVM_DIR, needs);
	struct error err;

	server->client_fds[0] = client_fd;
	server->listener_fd = listener_fd;
	if (run(server, &err) < 0 && !was_killed(server, &err)) {
		add_error_context(server, &err);

		struct frame_exit exit = exit_from_error(&err);
		for (unsigned number = LINK_SESSIONS; number--;)
			reply_and_close(&server->client_fds[number], &exit);
	}
	_exit(0);
}

int vm_boot_and_save(const char *dir, struct machine_needs needs, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct server *server = server_new(&arena, dir, needs);

	TRY(open_output(server, err));
	int result = boot(server, err);
	if (result == 0)
		result = machine_save(&server->machine, err);
	if (result < 0)
		add_error_context(server, err);
	machine_release(&server->machine);
	link_free(&server->sessions.link);
	return result;
}
