/* The guest's end of the link: it starts what the host asks for, and carries its streams. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/cleanup.h"
#include "cmd/sbx-microvm-init/guest.h"
#include "kernel/fds.h"
#include "microvm/flow.h"

enum { AT_LINK, AT_CHILDREN, AT_FLOWS };

struct task {
	bool used;
	pid_t pid; /* 0 once it has ended */
	unsigned exec;
	struct flow flows[LINK_STREAMS];
	struct frame_exit exit;
};

struct guest {
	struct link link;
	int children_fd, console_fd;
	struct file_text spec;
	struct workload workload;
	struct task tasks[LINK_SESSIONS];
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

/* Makes our standard streams the far ends of pipes, for a process to inherit. */
static int lend_streams(struct task *task, bool merged, struct error *err)
{
	for (int i = 0; i < LINK_STREAMS - merged; i++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_sys(err, "make a pipe");
		task->flows[i].fd = ends[i == STDIN_FILENO];
		fcntl(task->flows[i].fd, F_SETFL, O_NONBLOCK);
		dup2(ends[i != STDIN_FILENO], i);
		close(ends[i != STDIN_FILENO]);
	}
	if (merged)
		dup2(STDOUT_FILENO, STDERR_FILENO);
	return fds_share_streams(err);
}

static void use_terminal(struct task *task, int master_fd)
{
	ARRAY_EACH(flow, task->flows)
		flow_close(flow);
	fcntl(master_fd, F_SETFL, O_NONBLOCK);
	task->flows[STDIN_FILENO].fd = fcntl(master_fd, F_DUPFD_CLOEXEC, 0);
	task->flows[STDOUT_FILENO].fd = master_fd;
}

static void start(struct guest *guest, const struct frame *frame, const void *size)
{
	struct task *task = &guest->tasks[frame->session];
	struct workload_process process = { guest->spec, .console_fd = -1 };
	struct error err;

	memcpy(&process.size, size, sizeof process.size);
	*task = (struct task){ .used = true };
	for (unsigned i = 0; i < LINK_STREAMS; i++)
		task->flows[i] =
			flow_open(&guest->link, frame->session, i, i ? FLOW_SOURCE : FLOW_SINK, -1);

	if (lend_streams(task, frame->value, &err) < 0 ||
	    workload_start(&guest->workload, &process, &err) < 0) {
		task->exit.code = !process.cannot_run ? RUNNER_NO_BACKEND :
				  err.code == ENOENT  ? RUNNER_NOT_FOUND :
							RUNNER_NOT_EXECUTABLE;
		snprintf(task->exit.text, sizeof task->exit.text, "%s", err.text);
	}
	for (int fd = 0; fd < LINK_STREAMS; fd++)
		dup2(guest->console_fd, fd);
	if (process.console_fd >= 0)
		use_terminal(task, process.console_fd);
	task->pid = process.pid;
	task->exec = process.exec;
	guest->spec.size = 0;
}

static int obey(void *context, const struct frame *frame, const void *payload, struct error *err)
{
	struct guest *guest = context;
	struct task *task = &guest->tasks[frame->session];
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
		start(guest, frame, payload);
		return 0;
	case FRAME_SIGNAL:
		/* Only the death of its stand-in brings a kill, which takes the children too. */
		if (task->used && task->exec && frame->value == SIGKILL)
			workload_end_exec(task->exec, true);
		else if (task->pid)
			kill(task->pid, (int)frame->value);
		return 0;
	case FRAME_RESIZE:
		if (task->used)
			ioctl(task->flows[STDOUT_FILENO].fd, TIOCSWINSZ, payload);
		return 0;
	default:
		/* The host may not have heard of the end yet. */
		return task->used ? flow_accept(&task->flows[frame->stream], frame, payload, err) :
				    0;
	}
}

static void reap(struct guest *guest)
{
	struct signalfd_siginfo info;
	int status;

	if (read(guest->children_fd, &info, sizeof info) < 0)
		return;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		ARRAY_EACH(task, guest->tasks) {
			if (task->pid != pid)
				continue;
			task->pid = 0;
			if (task == guest->tasks) {
				status = workload_status(&guest->workload, status);
				task->exit.hits = workload_hits(&guest->workload);
			}
			task->exit.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
			task->exit.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
		}
	}
}

/* Reports the end of a process once all that it wrote has been sent. */
static void conclude(struct guest *guest, struct task *task)
{
	struct frame frame = { FRAME_EXIT, 0, (uint16_t)(task - guest->tasks),
			       .size = offsetof(struct frame_exit, text) +
				       strlen(task->exit.text) };

	flow_close(&task->flows[STDIN_FILENO]);
	flow_drain(&task->flows[STDOUT_FILENO]);
	flow_drain(&task->flows[STDERR_FILENO]);
	if (task->flows[STDOUT_FILENO].fd >= 0 || task->flows[STDERR_FILENO].fd >= 0)
		return;
	link_send(&guest->link, frame, &task->exit);
	task->used = false;
	if (task->exec)
		workload_end_exec(task->exec, false);
}

static int serve_once(struct guest *guest, struct error *err)
{
	struct pollfd fds[AT_FLOWS + LINK_SESSIONS * LINK_STREAMS];
	struct flow *flows[COUNT_OF(fds)];
	nfds_t count = AT_FLOWS;

	ARRAY_EACH(task, guest->tasks) {
		if (task->used && !task->pid)
			conclude(guest, task);
		for (int i = 0; task->used && i < LINK_STREAMS; i++) {
			flows[count] = &task->flows[i];
			fds[count++] = flow_poll(&task->flows[i]);
		}
	}
	fds[AT_LINK] = (struct pollfd){ guest->link.fd, link_events(&guest->link) };
	fds[AT_CHILDREN] = (struct pollfd){ guest->children_fd, POLLIN };
	if (poll(fds, count, -1) < 0)
		return error_sys(err, "wait for the host");

	for (nfds_t i = AT_FLOWS; i < count; i++)
		if (fds[i].revents)
			flow_pump(flows[i]);
	if (fds[AT_CHILDREN].revents)
		reap(guest);
	if (fds[AT_LINK].revents & ~POLLOUT)
		TRY(link_receive(&guest->link, err));
	return link_flush(&guest->link, err);
}

static int serve(struct guest *guest, struct error *err)
{
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	guest->children_fd = signalfd(-1, &children, SFD_CLOEXEC);
	guest->console_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (guest->children_fd < 0 || guest->console_fd < 0)
		return error_sys(err, "start");

	guest->workload.notices_fd = -1;
	guest->link.handle = obey;
	guest->link.context = guest;
	TRY(guest->link.fd = guest_boot(err));
	for (;;)
		TRY(serve_once(guest, err));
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

	/* The end of pid 1 would bury this under a panic.  QEMU exits in place of a reboot. */
	fprintf(stderr, "%s\n", err.text);
	tcdrain(STDERR_FILENO);
	return reboot(RB_AUTOBOOT);
}
