/* The stand-in, in the jail, for one process in the guest. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "cmd/sbx-microvm/runner.h"
#include "kernel/unixsock.h"

/* If the hub has gone, its last word says why. */
static void tell(int hub_fd, int32_t value, int passed_fd)
{
	unixsock_send(hub_fd, &value, sizeof value, passed_fd, &(struct error){ 0 });
}

static void pass_signal(int hub_fd, int signal_fd, bool terminal)
{
	struct signalfd_siginfo info;

	if (read(signal_fd, &info, sizeof info) != sizeof info)
		return;
	if (info.ssi_signo == SIGWINCH && terminal)
		tell(hub_fd, CLIENT_RESIZED, -1);
	else if (info.ssi_signo != SIGCHLD || info.ssi_code <= SI_USER) /* else it is about ours */
		tell(hub_fd, (int32_t)info.ssi_signo, -1);
}

static int await_exit(int hub_fd, bool terminal, struct frame_exit *exit, struct error *err)
{
	AUTO_FD int passed_fd = -1;
	sigset_t all;

	sigfillset(&all);
	AUTO_FD int signal_fd = signalfd(-1, &all, SFD_CLOEXEC);
	if (signal_fd < 0)
		return error_sys(err, "watch for signals");
	for (struct pollfd fds[] = { { hub_fd, POLLIN }, { signal_fd, POLLIN } };
	     !fds[0].revents;) {
		if (poll(fds, COUNT_OF(fds), -1) < 0)
			return error_sys(err, "wait for the VM");
		if (fds[1].revents)
			pass_signal(hub_fd, signal_fd, terminal);
	}

	/* The hub leaves without a word only if it is killed, and the VM goes with it. */
	if (unixsock_receive(hub_fd, exit, sizeof *exit, &passed_fd, err) != sizeof *exit)
		*exit = (struct frame_exit){ .signal = SIGKILL };
	exit->text[LINK_MAX_TEXT] = '\0';
	return 0;
}

/* An emulated guest reads slowly, so it gets only what it will use. */
static int write_job(struct arena *arena, const struct runner_spec *job, struct error *err)
{
	struct runner_spec brief = *job;

	brief.config.os.seccomp = NULL; /* it is among the compiled filters */
	brief.config.annotations = (pair_list){ 0 };
	brief.config.hooks = (struct oci_hooks){ 0 };

	const char *text = schema_to_text(arena, &runner_spec_schema, &brief, JSON_COMPACT);
	AUTO_FD int fd = memfd_create("job", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_sys(err, "write the guest's job");
	return fd_take(&fd);
}

int client_attend(struct arena *arena, int hub_fd, const struct runner_spec *job,
		  struct frame_exit *exit, struct error *err)
{
	bool terminal = job->config.process->terminal;
	struct termios cooked, raw;

	AUTO_FD int job_fd = write_job(arena, job, err);
	TRY(job_fd);

	/* Echo and line editing are the business of the terminal in the guest. */
	if (terminal) {
		if (tcgetattr(STDIN_FILENO, &cooked) < 0)
			return error_sys(err, "use the terminal");
		raw = cooked;
		cfmakeraw(&raw);
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	}
	tell(hub_fd, terminal, job_fd);
	for (int fd = 0; fd < LINK_STREAMS; fd++)
		tell(hub_fd, fd, fd);

	int result = await_exit(hub_fd, terminal, exit, err);
	if (terminal)
		tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
	return result;
}
