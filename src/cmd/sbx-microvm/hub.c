/* The process that holds the VM: it starts the engines, and relays between clients and guest. */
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
#include "base/text.h"
#include "cmd/sbx-microvm/machine.h"
#include "cmd/sbx-microvm/runner.h"
#include "cmd/sbx-microvm/sessions.h"
#include "kernel/unixsock.h"
#include "microvm/layout.h"
#include "json/read.h"

enum { BOOT_TIMEOUT_S = 180, CLIENT_TIMEOUT_S = 30, LAST_WORDS = 700 };

/* Where each descriptor stands in the poll.  A session has its client, and then its streams. */
enum { AT_LINK, AT_OUTPUT, AT_LISTENER, AT_SESSIONS, PER_SESSION = 1 + LINK_STREAMS };

struct hub {
	struct machine machine;
	struct sessions sessions;
	pid_t files_pid;
	int listener_fd;
	int client_fds[LINK_SESSIONS];
	int output_fd; /* of the engines, whose end is kept to explain a failure */
	char output[LAST_WORDS + 1];
};

/* Returns whether there was any. */
static bool read_output(struct hub *hub)
{
	char fresh[LAST_WORDS];
	ssize_t got = read(hub->output_fd, fresh, sizeof fresh);

	if (got == 0)
		fd_drop(&hub->output_fd);
	if (got <= 0)
		return false;

	size_t length = strlen(hub->output), kept = MIN(length, LAST_WORDS - (size_t)got);
	memmove(hub->output, hub->output + length - kept, kept);
	for (ssize_t i = 0; i < got; i++)
		hub->output[kept++] = (char)((unsigned char)fresh[i] < ' ' ? ' ' : fresh[i]);
	hub->output[kept] = '\0';
	return true;
}

static int boot(struct hub *hub, struct error *err)
{
	struct machine *machine = &hub->machine;
	int64_t deadline_ms = clock_now_ms() + BOOT_TIMEOUT_S * 1000L;
	struct link *link = &hub->sessions.link;

	machine->kvm = access(path_from(machine->arena, machine->dir, MICROVM_KVM), F_OK) == 0;
	TRY(machine_start(machine, err));
	sessions_open(&hub->sessions, machine->link_fd);
	while (!hub->sessions.greeted) {
		TRY(link_flush(link, err));

		struct pollfd fds[] = { { link->fd, POLLIN }, { hub->output_fd, POLLIN } };
		if (clock_now_ms() >= deadline_ms)
			return error_set(err, ETIMEDOUT, "it did not come up in %d s",
					 BOOT_TIMEOUT_S);
		poll(fds, COUNT_OF(fds), clock_timeout(deadline_ms));
		read_output(hub);
		TRY(link_receive(link, err));
	}
	return 0;
}

static int wake(struct hub *hub, struct error *err)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	struct frame_wake wake = { now.tv_sec, now.tv_nsec };
	if (getrandom(wake.seed, sizeof wake.seed, 0) != sizeof wake.seed)
		return error_sys(err, "get randomness for the guest");
	link_send(&hub->sessions.link, (struct frame){ FRAME_WAKE, .size = sizeof wake }, &wake);
	return 0;
}

static void answer(int *client_fd, const struct frame_exit *exit)
{
	if (*client_fd >= 0)
		unixsock_send(*client_fd, exit, sizeof *exit, -1, &(struct error){ 0 });
	fd_drop(client_fd);
}

static struct frame_exit failure(const struct error *err)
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

/* Returns the number of the client's session. */
static int admit(struct hub *hub, int client_fd, struct error *err)
{
	static const struct timeval patience = { CLIENT_TIMEOUT_S };
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_FD int spec_fd = -1, in_fd = -1, out_fd = -1, error_fd = -1;
	struct session_request request;
	int32_t terminal, stream;

	setsockopt(client_fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	TRY(receive_fd(client_fd, &terminal, &spec_fd, err));
	TRY(receive_fd(client_fd, &stream, &in_fd, err));
	TRY(receive_fd(client_fd, &stream, &out_fd, err));
	TRY(receive_fd(client_fd, &stream, &error_fd, err));
	request = (struct session_request){ .fds = { in_fd, out_fd, error_fd },
					    .terminal = terminal };
	TRY(file_read_fd(&arena, spec_fd, "the job", JSON_MAX_BYTES, &request.spec, err));

	int number = sessions_start(&hub->sessions, &request, err);
	if (number >= 0) {
		hub->client_fds[number] = client_fd;
		in_fd = out_fd = error_fd = -1;
	}
	return number;
}

static void admit_exec(struct hub *hub)
{
	int fd = accept4(hub->listener_fd, NULL, NULL, SOCK_CLOEXEC);
	struct error err;

	if (fd >= 0 && admit(hub, fd, &err) < 0) {
		struct frame_exit exit = failure(&err);
		answer(&fd, &exit);
	}
}

static void hear_client(struct hub *hub, unsigned number)
{
	int32_t signal;

	if (recv(hub->client_fds[number], &signal, sizeof signal, 0) != sizeof signal) {
		fd_drop(&hub->client_fds[number]);
		sessions_abandon(&hub->sessions, number);
	} else if (signal == CLIENT_RESIZED) {
		sessions_resize(&hub->sessions, number);
	} else {
		sessions_signal(&hub->sessions, number, signal);
	}
}

/* Returns how many of `fds` are in use. */
static nfds_t fill_poll(const struct hub *hub, struct pollfd *fds)
{
	const struct link *link = &hub->sessions.link;
	nfds_t count = AT_SESSIONS;

	fds[AT_LINK] = (struct pollfd){ link->fd, link_events(link) };
	fds[AT_OUTPUT] = (struct pollfd){ hub->output_fd, POLLIN };
	fds[AT_LISTENER] = (struct pollfd){ hub->listener_fd, POLLIN };
	for (unsigned number = 0; number < LINK_SESSIONS; number++) {
		const struct session *session = &hub->sessions.at[number];
		struct pollfd *own = &fds[AT_SESSIONS + number * PER_SESSION];

		own[0] = (struct pollfd){ hub->client_fds[number], POLLIN };
		for (int i = 0; i < LINK_STREAMS; i++)
			own[1 + i] = session->state ? flow_poll(&session->flows[i]) :
						      (struct pollfd){ -1 };
		if (session->state)
			count = AT_SESSIONS + (number + 1) * PER_SESSION;
	}
	return count;
}

/* Returns whether the session is over. */
static bool serve_session(struct hub *hub, unsigned number, const struct pollfd *own)
{
	for (int i = 0; i < LINK_STREAMS; i++)
		if (own[1 + i].revents)
			flow_pump(&hub->sessions.at[number].flows[i]);
	if (own[0].revents)
		hear_client(hub, number);

	const struct frame_exit *exit = sessions_collect(&hub->sessions, number);
	if (exit)
		answer(&hub->client_fds[number], exit);
	return exit;
}

/* Until the container's first process is over. */
static int relay(struct hub *hub, struct error *err)
{
	struct pollfd fds[AT_SESSIONS + LINK_SESSIONS * PER_SESSION];

	for (;;) {
		TRY(link_flush(&hub->sessions.link, err));
		if (poll(fds, fill_poll(hub, fds), -1) < 0)
			return error_sys(err, "wait for the VM");
		if (fds[AT_OUTPUT].revents)
			read_output(hub);
		if (fds[AT_LINK].revents & ~POLLOUT)
			TRY(link_receive(&hub->sessions.link, err));
		for (unsigned number = LINK_SESSIONS; number--;)
			if (serve_session(hub, number, &fds[AT_SESSIONS + number * PER_SESSION]) &&
			    number == 0)
				return 0;
		if (fds[AT_LISTENER].revents)
			admit_exec(hub);
	}
}

static int open_output(struct hub *hub, struct error *err)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_sys(err, "make a pipe for the engines");
	hub->output_fd = fds[0];
	hub->machine.output_fd = fds[1];
	return 0;
}

static int run(struct hub *hub, struct error *err)
{
	struct machine *machine = &hub->machine;
	AUTO_FD int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct rlimit files;

	/* Signals from the terminal are for the client, and virtiofsd holds a file for each inode.
	 */
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 ||
	    getrlimit(RLIMIT_NOFILE, &files) < 0 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) < 0)
		return error_sys(err, "prepare for the engines");
	for (int fd = 0; fd < LINK_STREAMS; fd++)
		dup2(null_fd, fd);

	TRY(open_output(hub, err));
	TRY(machine->files_fd =
		    runner_serve_files(machine->arena, machine->output_fd, &hub->files_pid, err));
	TRY(runner_confine(err));
	TRY(boot(hub, err));
	machine_release(machine);
	TRY(wake(hub, err));
	TRY(admit(hub, hub->client_fds[0], err));
	return relay(hub, err);
}

/* If the link ended with QEMU, returns whether that or virtiofsd was killed, as for memory. */
static bool was_killed(const struct hub *hub, const struct error *err)
{
	struct backoff backoff = { 0 };
	int status;

	while (err->code == EPIPE && hub->machine.pid > 0 && backoff_wait(&backoff, 2000))
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			if (status == SIGKILL || pid == hub->machine.pid)
				return status == SIGKILL;
	return false;
}

static void explain(struct hub *hub, struct error *err)
{
	/* A guest could keep the pipe full for ever. */
	for (int rounds = 128; rounds-- && read_output(hub);)
		;
	if (err->code == EPROTO)
		error_wrap(err, "the guest broke the protocol");
	else if (*hub->output)
		error_add(err, "its last words: %s", hub->output);
	error_wrap(err, hub->sessions.greeted ? "the microVM failed" : "start the microVM");
}

static struct hub *hub_new(struct arena *arena, const char *dir, uint64_t memory_limit)
{
	struct hub *hub = ARENA_NEW(arena, struct hub);

	hub->machine = (struct machine){ arena, dir, memory_limit, .files_fd = -1 };
	hub->output_fd = -1;
	ARRAY_EACH(fd, hub->client_fds)
		*fd = -1;
	return hub;
}

void hub_main(int client_fd, int listener_fd, uint64_t memory_limit)
{
	struct arena arena = { 0 };
	struct hub *hub = hub_new(&arena, MICROVM_DIR, memory_limit);
	struct error err;

	hub->client_fds[0] = client_fd;
	hub->listener_fd = listener_fd;
	if (run(hub, &err) < 0 && !was_killed(hub, &err)) {
		explain(hub, &err);

		struct frame_exit exit = failure(&err);
		for (unsigned number = LINK_SESSIONS; number--;)
			answer(&hub->client_fds[number], &exit);
	}
	_exit(0);
}

int runner_save(const char *dir, uint64_t memory_limit, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct hub *hub = hub_new(&arena, dir, memory_limit);

	TRY(open_output(hub, err));
	int result = boot(hub, err);
	if (result == 0)
		result = machine_save(&hub->machine, err);
	if (result < 0)
		explain(hub, err);
	machine_release(&hub->machine);
	link_free(&hub->sessions.link);
	return result;
}
