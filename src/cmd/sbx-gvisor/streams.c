/* Between the jail's streams and those that runsc is given. */
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/cleanup.h"
#include "cmd/sbx-gvisor/gvisor.h"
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
		streams->near_fds[i] = ends[i == STDIN_FILENO];
		streams->far_fds[i] = ends[i != STDIN_FILENO];
	}

	/* After 2>&1 they share one pipe, and so keep their order. */
	if (fds_outputs_are_one() &&
	    dup3(streams->far_fds[STDOUT_FILENO], streams->far_fds[STDERR_FILENO], O_CLOEXEC) < 0)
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

static void interrupt(int signal)
{
	(void)signal;
}

/* The inner terminal does the editing and the signals, so ours passes every byte. */
static void pass_every_byte(int master_fd)
{
	struct termios modes;

	relay_copy_size(master_fd);
	if (tcgetattr(STDIN_FILENO, &modes) == 0) {
		cfmakeraw(&modes);
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	}
}

static int take_signals(void)
{
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	sigprocmask(SIG_SETMASK, &all, NULL);
	return signalfd(-1, &all, SFD_CLOEXEC);
}

int gvisor_relay(struct gvisor_streams *streams, bool terminal, int pidfd,
		 void (*pass_on)(const void *context, int signal), const void *context,
		 struct error *err)
{
	static char buffers[3][FORWARDER_BUFFER];
	struct forwarder ways[] = { { STDIN_FILENO, streams->near_fds[0], buffers[0] },
				    { streams->near_fds[1], STDOUT_FILENO, buffers[1] },
				    { streams->near_fds[2], STDERR_FILENO, buffers[2] } };
	struct signalfd_siginfo info;

	AUTO_FD int signal_fd = take_signals();
	if (signal_fd < 0)
		return error_sys(err, "wait for signals");
	ARRAY_EACH(fd, streams->near_fds)
		fcntl(*fd, F_SETFL, O_NONBLOCK);
	if (terminal)
		pass_every_byte(streams->near_fds[0]);

	for (;;) {
		struct pollfd pollfds[] = { forwarder_pollfd(&ways[0]),
					    forwarder_pollfd(&ways[1]),
					    forwarder_pollfd(&ways[2]),
					    { signal_fd, POLLIN },
					    { pidfd, POLLIN } };

		if (poll(pollfds, COUNT_OF(pollfds), -1) < 0 && errno != EINTR)
			return error_sys(err, "wait for gVisor");
		if (pollfds[4].revents)
			break;
		for (size_t i = 0; i < COUNT_OF(ways); i++)
			if (pollfds[i].revents)
				forwarder_step_briefly(&ways[i]);
		if (ways[0].from_fd < 0 && ways[0].start == ways[0].end && !terminal)
			fd_drop(&ways[0].to_fd);

		if (!pollfds[3].revents || read(signal_fd, &info, sizeof info) != sizeof info)
			continue;
		if (info.ssi_signo == SIGWINCH && terminal)
			relay_copy_size(streams->near_fds[0]);
		else if (info.ssi_signo != SIGCHLD && info.ssi_signo != SIGPIPE)
			pass_on(context, (int)info.ssi_signo);
	}
	forwarder_drain(&ways[1], FORWARDER_DRAIN_READS);
	forwarder_drain(&ways[2], FORWARDER_DRAIN_READS);
	return 0;
}
