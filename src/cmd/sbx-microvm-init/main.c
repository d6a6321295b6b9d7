/*
 * The guest's end of the link to the host (microvm/link.h): starts the processes that the host asks
 * for, and carries their streams.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/cleanup.h"
#include "cgroup/stats.h"
#include "cmd/sbx-microvm-init/internal.h"
#include "kernel/fds.h"
#include "microvm/flow.h"

/* One process that the host has asked for. */
struct session {
	bool used;
	pid_t pid;          /* 0 once the process has exited */
	uint32_t exec;      /* see struct frame_start */
	uint64_t oom_kills; /* the container's count when the process started */
	struct flow flows[LINK_STREAMS];
	struct frame_exit exit;

	bool may_leave;          /* its output outlasts the process: see FRAME_LEFT */
	bool has_left;           /* that frame has been sent */
	struct flow_marks marks; /* the end of the process's own output */
};

struct guest {
	struct link link;
	int children_fd, console_fd;
	struct file_text spec; /* the FRAME_SPEC pieces received so far */
	struct workload workload;
	struct session sessions[LINK_SESSIONS];
};

static void add_to_spec(struct file_text *spec, const void *piece, size_t size)
{
	spec->data = realloc(spec->data, spec->size + size + 1);
	if (!spec->data)
		abort();
	memcpy(spec->data + spec->size, piece, size);
	spec->size += size;
	spec->data[spec->size] = '\0';
}

/*
 * Redirects init's own standard streams to new pipes, for the next process to inherit.  The
 * session's flows get the other ends.  With `merged`, stderr shares the pipe of stdout.
 */
static int redirect_streams(struct session *session, bool merged, struct error *err)
{
	int pipes = merged ? STANDARD_STREAMS - 1 : STANDARD_STREAMS;

	for (int i = 0; i < pipes; i++) {
		int own_end = i == STDIN_FILENO ? 1 : 0, process_end = 1 - own_end;
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_sys(err, "make a pipe");
		session->flows[i].fd = ends[own_end];
		fcntl(session->flows[i].fd, F_SETFL, O_NONBLOCK);
		dup2(ends[process_end], i);
		close(ends[process_end]);
	}
	if (merged)
		dup2(STDOUT_FILENO, STDERR_FILENO);
	return fds_prepare_streams(err);
}

static void use_terminal(struct session *session, int master_fd)
{
	for (int i = 0; i < STANDARD_STREAMS; i++)
		flow_close(&session->flows[i]);
	session->may_leave = false; /* the terminal hangs up when the process ends */
	fcntl(master_fd, F_SETFL, O_NONBLOCK);
	session->flows[STDIN_FILENO].fd = fcntl(master_fd, F_DUPFD_CLOEXEC, 0);
	session->flows[STDOUT_FILENO].fd = master_fd;
}

/* Opens the socket that is to be the process's descriptor 3, and gives the flows its other end. */
static int open_extra(struct session *session, int *process_fd, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_sys(err, "make a socket");
	flow_open_extra(session->flows, true /* in_guest */, ends[0]);
	*process_fd = ends[1];
	return 0;
}

static uint64_t count_oom_kills(const struct guest *guest)
{
	return guest->workload.pid ? cgroup_stat(&guest->workload.cgroup, CGROUP_OOM_KILLS) : 0;
}

static void start_session(struct guest *guest, const struct frame *frame, const void *payload)
{
	struct session *session = &guest->sessions[frame->session];
	struct frame_start start;
	struct error err;

	memcpy(&start, payload, sizeof start);
	*session = (struct session){ .used = true,
				     .exec = start.exec,
				     .oom_kills = count_oom_kills(guest),
				     .may_leave = start.supervised };
	for (unsigned i = 0; i < LINK_STREAMS; i++)
		session->flows[i] = flow_open(&guest->link, frame->session, i,
					      link_is_input(i) ? FLOW_SINK : FLOW_SOURCE, -1);

	struct workload_process process = { guest->spec, start.size, start.exec, .extra_fd = -1,
					    .console_fd = -1 };
	if (redirect_streams(session, start.merged, &err) < 0 ||
	    (start.extra && open_extra(session, &process.extra_fd, &err) < 0) ||
	    workload_start(&guest->workload, &process, &err) < 0) {
		if (process.cannot_run)
			session->exit.code =
				err.code == ENOENT ? RUNNER_NOT_FOUND : RUNNER_NOT_EXECUTABLE;
		else
			session->exit.code = RUNNER_NO_BACKEND;
		snprintf(session->exit.text, sizeof session->exit.text, "%s", err.text);
		session->may_leave = false;
	} else {
		link_send(&guest->link,
			  (struct frame){ FRAME_STARTED, 0, frame->session,
					  (uint32_t)process.inner_pid },
			  NULL);
	}
	fd_drop(&process.extra_fd);
	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		dup2(guest->console_fd, fd);
	if (process.console_fd >= 0)
		use_terminal(session, process.console_fd);
	session->pid = process.pid;
	guest->spec.size = 0;
}

static int carry_out(struct guest *guest, const struct frame_order *order, struct error *err)
{
	int signal = order->signal.signal;

	if (order->signal.all)
		return workload_signal_exec(&guest->workload, order->exec, signal, err);
	ARRAY_EACH(session, guest->sessions)
		if (session->pid && session->exec == order->exec)
			return kill(-session->pid, signal) < 0 ? -errno : 0;
	return -ESRCH;
}

static void answer_order(struct guest *guest, const void *payload)
{
	struct frame_order order;

	memcpy(&order, payload, sizeof order);
	int32_t code = -carry_out(guest, &order, &(struct error){ 0 });
	link_send(&guest->link,
		  (struct frame){ FRAME_ANSWER, .value = order.exec, .size = sizeof code }, &code);
}

static int handle_frame(void *context, const struct frame *frame, const void *payload,
			struct error *err)
{
	struct guest *guest = context;
	struct session *session = &guest->sessions[frame->session];
	struct frame_wake wake;

	switch (frame->type) {
	case FRAME_HELLO:
		link_send(&guest->link, (struct frame){ FRAME_HELLO, .size = strlen(LINK_VERSION) },
			  LINK_VERSION);
		return 0;
	case FRAME_WAKE:
		memcpy(&wake, payload, sizeof wake);
		return guest_wake(&wake, err);
	case FRAME_SPEC:
		add_to_spec(&guest->spec, payload, frame->size);
		return 0;
	case FRAME_START:
		start_session(guest, frame, payload);
		return 0;
	case FRAME_SIGNAL:
		/*
		 * SIGKILL cannot be forwarded, so it means that the exec's runner has died.  Kill
		 * the exec's descendants too.
		 */
		if (session->used && session->exec && frame->value == SIGKILL)
			workload_signal_exec(&guest->workload, session->exec, SIGKILL, err);
		else if (session->pid)
			kill(session->pid, (int)frame->value);
		return 0;
	case FRAME_LIMIT:
		return workload_limit_memory(frame->value, err);
	case FRAME_ORDER:
		answer_order(guest, payload);
		return 0;
	case FRAME_RESIZE:
		if (session->used)
			ioctl(session->flows[STDOUT_FILENO].fd, TIOCSWINSZ, payload);
		return 0;
	default:
		/* The host may send frames for a session before it gets the FRAME_EXIT. */
		return session->used ?
			       flow_accept(&session->flows[frame->stream], frame, payload, err) :
			       0;
	}
}

static void record_exit(struct guest *guest, struct session *session, int status)
{
	if (!session->exec) {
		workload_read_notices(&guest->workload);
		if (guest->workload.status >= 0)
			status = guest->workload.status;
		session->exit.hits = workload_hits(&guest->workload);
	} else if (status == SIGKILL && count_oom_kills(guest) > session->oom_kills) {
		session->exit.hits = EXIT_HIT_MEMORY;
	}
	session->pid = 0;
	session->exit.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	session->exit.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	session->marks = flow_mark(&session->flows[STDOUT_FILENO]);
}

/* A poll callback that reaps children, and records how each session's process ended. */
static int on_children(void *context, void *item, short revents, struct error *err)
{
	struct guest *guest = context;
	struct signalfd_siginfo info;
	int status;

	(void)item, (void)revents, (void)err;
	if (read(guest->children_fd, &info, sizeof info) < 0)
		return 0;
	/* A stop is collected too, so that a later launch does not continue that process. */
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
		ARRAY_EACH(session, guest->sessions)
			if (session->pid == pid && !WIFSTOPPED(status))
				record_exit(guest, session, status);
	return 0;
}

/*
 * A poll callback that reads the reaper's messages.  The result need not wait for the reaper's own
 * exit, in which the kernel removes the container's mounts.
 */
static int on_notices(void *context, void *item, short revents, struct error *err)
{
	struct guest *guest = context;
	struct workload *workload = &guest->workload;
	struct session *first = &guest->sessions[0];

	(void)item, (void)err;
	workload_read_notices(workload);
	if (revents & POLLHUP)
		fd_drop(&workload->notices_fd);
	if (first->pid && workload_is_over(workload))
		record_exit(guest, first, workload->status);
	return 0;
}

static void send_exit(struct guest *guest, struct session *session, enum frame_type type)
{
	size_t size = offsetof(struct frame_exit, text) + strlen(session->exit.text);

	link_send(&guest->link,
		  (struct frame){ type, 0, (uint16_t)(session - guest->sessions), .size = size },
		  &session->exit);
}

/* Sends the remaining output of a process that has exited, and then says how it ended. */
static void report_exit(struct guest *guest, struct session *session)
{
	struct flow *output = &session->flows[STDOUT_FILENO],
		    *extra = &session->flows[EXTRA_OUTPUT];

	flow_close(&session->flows[STDIN_FILENO]);
	flow_close(&session->flows[EXTRA_INPUT]);
	if (!session->may_leave) {
		flow_drain(&output[0]);
		flow_drain(&output[1]);
	}
	if (!flow_reached(output, session->marks))
		return;
	flow_drain(extra);
	if (extra->fd >= 0)
		return;

	if (output[0].fd < 0 && output[1].fd < 0) {
		send_exit(guest, session, FRAME_EXIT);
		session->used = false;
		workload_remove_execs();
	} else if (session->may_leave && !session->has_left) {
		send_exit(guest, session, FRAME_LEFT);
		session->has_left = true;
	}
}

static int serve_once(struct guest *guest, struct poll_set *set, struct error *err)
{
	ARRAY_EACH(session, guest->sessions) {
		if (session->used && !session->pid)
			report_exit(guest, session);
		for (int i = 0; session->used && i < LINK_STREAMS; i++)
			flow_watch(&session->flows[i], set);
	}
	poll_set_add(set, (struct pollfd){ guest->children_fd, POLLIN }, on_children, NULL);
	poll_set_add(set, (struct pollfd){ guest->workload.notices_fd, POLLIN }, on_notices, NULL);
	link_watch(&guest->link, set);
	TRY(poll_set_run(set, 0 /* no deadline */, guest, err));
	return link_flush(&guest->link, err);
}

static int serve(struct guest *guest, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct poll_set set = { &arena };
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	guest->children_fd = signalfd(-1, &children, SFD_CLOEXEC);
	guest->console_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (guest->children_fd < 0 || guest->console_fd < 0)
		return error_sys(err, "start");

	guest->workload.notices_fd = guest->workload.status = -1;
	guest->link.handle = handle_frame;
	guest->link.context = guest;
	TRY(guest->link.fd = guest_boot(err));
	for (;;)
		TRY(serve_once(guest, &set, err));
}

int main(void)
{
	static struct guest guest;
	struct error err;

	if (getpid() != 1) {
		fputs("sbx-microvm-init is the first process of a microVM\n", stderr);
		return 2;
	}
	serve(&guest, &err);

	/*
	 * Reboot, which makes QEMU exit.  If pid 1 exited, a kernel panic would bury the message.
	 */
	fprintf(stderr, "%s\n", err.text);
	tcdrain(STDERR_FILENO);
	return reboot(RB_AUTOBOOT);
}
