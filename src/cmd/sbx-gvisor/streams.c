/* Creates the streams that runsc is given, and copies data between them and our own. */
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/poll.h"
#include "cmd/sbx-gvisor/internal.h"
#include "kernel/fds.h"
#include "kernel/forwarder.h"
#include "kernel/pty.h"
#include "kernel/relay.h"

int gvisor_open_pipes(struct gvisor_streams *streams, struct error *err)
{
	for (int i = 0; i < 3; i++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_sys(err, "make a pipe");
		bool runsc_reads = i == STDIN_FILENO;
		streams->runner_fds[i] = runsc_reads ? ends[1] : ends[0];
		streams->runsc_fds[i] = runsc_reads ? ends[0] : ends[1];
	}

	/* If stdout and stderr are one file (2>&1), one pipe keeps their output in order. */
	if (fds_stdout_is_stderr() && dup3(streams->runsc_fds[STDOUT_FILENO],
					   streams->runsc_fds[STDERR_FILENO], O_CLOEXEC) < 0)
		return error_sys(err, "join the streams");
	return 0;
}

int gvisor_open_terminal(struct gvisor_streams *streams, struct error *err)
{
	AUTO_FD int pts_fd = open("/dev/pts", O_PATH | O_CLOEXEC);
	struct winsize size = { 0 };
	int peer_fd = -1;

	ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
	int master_fd = pty_open(pts_fd, &size, &peer_fd, err);
	TRY(master_fd);
	*streams = (struct gvisor_streams){ { master_fd, dup(master_fd), -1 },
					    { peer_fd, dup(peer_fd), dup(peer_fd) } };
	return 0;
}

static void on_alarm(int signal)
{
	(void)signal;
}

/* Returns a signalfd for all signals but SIGALRM, which interrupts forwarder_step_briefly(). */
static int open_signal_fd(void)
{
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	sigprocmask(SIG_SETMASK, &all, NULL);
	return signalfd(-1, &all, SFD_CLOEXEC);
}

int gvisor_relay(struct gvisor_streams *streams, bool terminal, int end_fd,
		 void (*forward)(const void *context, int signal), const void *context,
		 struct error *err)
{
	enum { SIGNALS = 3, RUNSC }; /* the poll entries after those of the three streams */
	int input_fd = streams->runner_fds[0] < 0 ? -1 : STDIN_FILENO;
	static char buffers[3][FORWARDER_BUFFER];
	struct forwarder forwarders[] = { { input_fd, streams->runner_fds[0], buffers[0] },
					  { streams->runner_fds[1], STDOUT_FILENO, buffers[1] },
					  { streams->runner_fds[2], STDERR_FILENO, buffers[2] } };
	int console_fd = terminal ? streams->runner_fds[0] : -1;

	AUTO_FD int signal_fd = open_signal_fd();
	if (signal_fd < 0)
		return error_sys(err, "wait for signals");
	ARRAY_EACH(fd, streams->runner_fds)
		fcntl(*fd, F_SETFL, O_NONBLOCK);
	if (terminal) {
		/* The inner terminal does the line editing and raises the signals. */
		relay_copy_size(console_fd);
		relay_make_raw(&(struct termios){ 0 });
	}

	for (;;) {
		struct pollfd fds[] = {
			forwarder_pollfd(&forwarders[0]), forwarder_pollfd(&forwarders[1]),
			forwarder_pollfd(&forwarders[2]), [SIGNALS] = { signal_fd, POLLIN },
			[RUNSC] = { end_fd, POLLIN },
		};

		if (poll_until(fds, COUNT_OF(fds), 0 /* no deadline */) < 0)
			return error_sys(err, "wait for gVisor");
		if (fds[RUNSC].revents)
			break;
		for (size_t i = 0; i < COUNT_OF(forwarders); i++)
			if (fds[i].revents)
				forwarder_step_briefly(&forwarders[i]);

		/* Pass the end of stdin on by closing the pipe, once all input is written. */
		struct forwarder *input = &forwarders[STDIN_FILENO];
		if (input->from_fd < 0 && input->start == input->end && !terminal)
			fd_drop(&input->to_fd);

		int signal = fds[SIGNALS].revents ? relay_read_signal(signal_fd, console_fd) : 0;
		if (signal)
			forward(context, signal);
	}
	forwarder_drain(&forwarders[1], FORWARDER_DRAIN_READS);
	forwarder_drain(&forwarders[2], FORWARDER_DRAIN_READS);
	return 0;
}
