/* A client of the VM server.  It represents one guest process on the host: see internal.h. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/poll.h"
#include "cmd/sbx-microvm/internal.h"
#include "kernel/relay.h"
#include "kernel/unixsock.h"

/* Ignores errors: if the server has exited, its reply gives the reason. */
static void send_packet(int server_fd, int32_t value, int passed_fd)
{
	unixsock_send(server_fd, &value, sizeof value, passed_fd, &(struct error){ 0 });
}

/* Passes a descriptor to the server and closes it, unless it is -1. */
static void hand_over(int server_fd, int *fd)
{
	if (*fd >= 0)
		send_packet(server_fd, 0, *fd);
	fd_drop(fd);
}

/* Forwards one signal, unless it is the kernel's SIGCHLD about the runner's own child. */
static void forward_signal(int server_fd, int signal_fd, bool terminal)
{
	struct signalfd_siginfo info;

	if (read(signal_fd, &info, sizeof info) != sizeof info)
		return;
	bool sent_by_process = info.ssi_code <= SI_USER; /* the kernel's own codes are positive */
	if (info.ssi_signo == SIGWINCH && terminal)
		send_packet(server_fd, CLIENT_RESIZED, -1);
	else if (info.ssi_signo != SIGCHLD || sent_by_process)
		send_packet(server_fd, (int32_t)info.ssi_signo, -1);
}

static int wait_for_exit(int server_fd, bool terminal, struct frame_exit *exit, struct error *err)
{
	AUTO_FD int passed_fd = -1;
	sigset_t all;

	sigfillset(&all);
	AUTO_FD int signal_fd = signalfd(-1, &all, SFD_CLOEXEC);
	if (signal_fd < 0)
		return error_sys(err, "watch for signals");
	for (struct pollfd fds[] = { { server_fd, POLLIN }, { signal_fd, POLLIN } };
	     !fds[0].revents;) {
		if (poll_until(fds, COUNT_OF(fds), 0 /* no deadline */) < 0)
			return error_sys(err, "wait for the VM");
		if (fds[1].revents)
			forward_signal(server_fd, signal_fd, terminal);
	}

	/* No reply means that the server was killed, which kills the VM too. */
	if (unixsock_receive(server_fd, exit, sizeof *exit, &passed_fd, err) != sizeof *exit)
		*exit = (struct frame_exit){ .signal = SIGKILL };
	exit->text[LINK_MAX_TEXT] = '\0';
	return 0;
}

/*
 * Returns a memfd with the runner spec for the guest.  Parts that the guest does not use are left
 * out, since an emulated guest parses slowly.
 */
static int write_guest_spec(struct arena *arena, const struct runner_spec *spec, struct error *err)
{
	struct runner_spec trimmed = *spec;

	trimmed.config.os.seccomp = NULL; /* already compiled into `filters` */
	trimmed.config.annotations = (pair_list){ 0 };
	trimmed.config.hooks = (struct oci_hooks){ 0 };

	const char *text = schema_to_text(arena, &runner_spec_schema, &trimmed, JSON_COMPACT);
	AUTO_FD int fd = memfd_create("runner-spec", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, text, strlen(text)) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_sys(err, "write the guest's runner spec");
	return fd_take(&fd);
}

int vm_client_run(struct arena *arena, int server_fd, const struct runner_spec *spec,
		  struct frame_exit *exit, struct error *err)
{
	AUTO_FD int link_fd = spec->exec ? spec->extra_fd : -1;
	AUTO_FD int extra_fd = spec->exec ? -1 : spec->extra_fd;
	bool terminal = spec->config.process->terminal;
	bool is_supervised = link_fd >= 0; /* its errors then go to the link, and not to stderr */
	struct termios cooked;

	if (is_supervised)
		TRY((int)unixsock_receive(link_fd, &(char){ 0 }, 1, &extra_fd, err));

	AUTO_FD int spec_fd = write_guest_spec(arena, spec, err);
	TRY(spec_fd);

	/* The terminal in the guest does the echo and the line editing. */
	if (terminal && !relay_make_raw(&cooked))
		return error_sys(err, "use the terminal");
	send_packet(server_fd,
		    (terminal ? CLIENT_TERMINAL : 0) | (extra_fd < 0 ? 0 : CLIENT_EXTRA) |
			    (is_supervised ? CLIENT_LINK : 0),
		    spec_fd);
	for (int fd = 0; fd < STANDARD_STREAMS; fd++)
		send_packet(server_fd, fd, fd);
	hand_over(server_fd, &extra_fd);
	hand_over(server_fd, &link_fd);
	/* A copy of a pipe that stayed open here would hide its end from the other side. */
	if (!terminal)
		close_range(STDIN_FILENO, is_supervised ? STDERR_FILENO : STDOUT_FILENO, 0);

	int result = wait_for_exit(server_fd, terminal, exit, err);
	if (terminal)
		tcsetattr(STDIN_FILENO, TCSANOW, &cooked);
	return result;
}
