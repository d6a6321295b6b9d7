#include "kernel/relay.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "base/poll.h"
#include "kernel/forwarder.h"
#include "kernel/process.h"

/* Enough reads to empty a terminal.  Output beyond that is from a process that is still running. */
enum { MAX_DRAIN_READS = 256 };

static sigset_t held_signals(void)
{
	sigset_t held;

	/*
	 * SIGTTIN and SIGTTOU must still stop the caller if it uses its terminal from the
	 * background.
	 */
	sigfillset(&held);
	sigdelset(&held, SIGTTIN);
	sigdelset(&held, SIGTTOU);
	return held;
}

void relay_hold_signals(void)
{
	sigset_t held = held_signals();
	sigprocmask(SIG_BLOCK, &held, NULL);
}

void relay_release_signals(void)
{
	sigset_t held = held_signals();

	/* Pending signals were meant for the container, so discard them. */
	while (sigtimedwait(&held, NULL, &(struct timespec){ 0 }) > 0)
		;
	sigprocmask(SIG_UNBLOCK, &held, NULL);
}

void relay_copy_size(int console_fd)
{
	struct winsize size;

	for (int fd = 0; fd < 3; fd++)
		if (ioctl(fd, TIOCGWINSZ, &size) == 0 && ioctl(console_fd, TIOCSWINSZ, &size) == 0)
			return;
}

int relay_match_newlines(int console_fd, struct error *err)
{
	struct termios modes;

	if (isatty(STDOUT_FILENO))
		return 0;
	if (tcgetattr(console_fd, &modes) < 0)
		return error_sys(err, "read the terminal's modes");
	modes.c_oflag &= ~(tcflag_t)ONLCR;
	if (tcsetattr(console_fd, TCSANOW, &modes) < 0)
		return error_sys(err, "set the terminal's modes");
	return 0;
}

bool relay_make_raw(struct termios *before)
{
	if (tcgetattr(STDIN_FILENO, before) < 0)
		return false;

	struct termios raw = *before;
	cfmakeraw(&raw);
	/* In a pipeline, a later command writes plain LF to this terminal. */
	if (!isatty(STDOUT_FILENO))
		raw.c_oflag = before->c_oflag;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	return true;
}

int relay_read_signal(int signal_fd, int console_fd)
{
	struct signalfd_siginfo info;

	if (read(signal_fd, &info, sizeof info) != sizeof info)
		return 0;
	if (info.ssi_signo == SIGWINCH && console_fd >= 0) {
		relay_copy_size(console_fd);
		return 0;
	}
	return info.ssi_signo == SIGCHLD || info.ssi_signo == SIGPIPE ? 0 : (int)info.ssi_signo;
}

/*
 * Queues the EOF character twice, since a terminal cannot be half closed.  The first ends an
 * unfinished line, and the second makes read() return 0.
 */
static void queue_end_of_file(struct forwarder *input)
{
	input->data[0] = input->data[1] = CEOF;
	input->start = 0;
	input->end = 2;
}

/* Moves input to the terminal, given what poll() reported for forwarder_pollfd(input). */
static void step_input(struct forwarder *input, const struct pollfd *ready, int console_fd)
{
	/* The container has closed its terminal, so stop forwarding input. */
	if (ready->revents & POLLHUP && ready->fd == console_fd) {
		*input = (struct forwarder){ .from_fd = -1, .to_fd = -1 };
		return;
	}
	forwarder_step(input);
	if (ready->fd == STDIN_FILENO && input->from_fd < 0)
		queue_end_of_file(input);
}

static int relay(int pidfd, int console_fd, int monitor_fd, int signal_fd,
		 const struct relay_watch *watch, struct error *err)
{
	enum { CHILD, SIGNALS, INPUT, OUTPUT, MONITOR, WATCH };
	AUTO_ARENA struct arena arena = { 0 };
	size_t size = console_fd < 0 ? 0 : FORWARDER_BUFFER;
	struct forwarder input = { console_fd < 0 ? -1 : STDIN_FILENO, console_fd,
				   arena_alloc(&arena, 1, size) };
	struct forwarder output = { console_fd, STDOUT_FILENO, arena_alloc(&arena, 1, size) };

	for (;;) {
		struct pollfd fds[] = {
			[CHILD] = { pidfd, POLLIN },
			[SIGNALS] = { signal_fd, POLLIN },
			[INPUT] = forwarder_pollfd(&input),
			[OUTPUT] = forwarder_pollfd(&output),
			[MONITOR] = { monitor_fd, POLLIN },
			[WATCH] = { watch ? watch->fd : -1, POLLIN },
		};

		if (poll_until(fds, COUNT_OF(fds), 0 /* no deadline */) < 0)
			return error_sys(err, "wait for the container");
		if (watch && fds[WATCH].revents)
			watch->on_readable(watch->context);
		if (fds[CHILD].revents)
			break;

		int signal = fds[SIGNALS].revents ? relay_read_signal(signal_fd, console_fd) : 0;
		if (signal)
			process_signal(pidfd, signal, &(struct error){ 0 });
		if (fds[INPUT].revents)
			step_input(&input, &fds[INPUT], console_fd);
		if (fds[OUTPUT].revents)
			forwarder_step(&output);
		/* The monitor has died, so nothing enforces the container's limits any more. */
		if (fds[MONITOR].revents) {
			process_signal(pidfd, SIGKILL, err);
			monitor_fd = -1;
		}
	}
	forwarder_drain(&output, MAX_DRAIN_READS);
	return process_wait(pidfd, err);
}

int relay_wait(int pidfd, int console_fd, int monitor_fd, const struct relay_watch *watch,
	       struct error *err)
{
	sigset_t held = held_signals();
	struct termios before;

	AUTO_FD int signal_fd = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signal_fd < 0 || (console_fd >= 0 && fcntl(console_fd, F_SETFL, O_NONBLOCK) < 0))
		return error_sys(err, "wait for the container");

	bool on_terminal = console_fd >= 0 && relay_make_raw(&before);
	int status = relay(pidfd, console_fd, monitor_fd, signal_fd, watch, err);
	if (on_terminal)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &before);
	return status;
}
