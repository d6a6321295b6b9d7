/*
 * Hands descriptors to sbx-enter over a Unix socket that is its stdin.  runsc itself passes only
 * the three streams, but gVisor imports any descriptor that arrives on a socket of the host.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "cmd/sbx-gvisor/internal.h"
#include "kernel/fds.h"
#include "kernel/unixsock.h"

/* The datagram socket on which the init of a workspace takes each struct enter_command. */
#define COMMANDS_SOCKET "/run/commands"

int gvisor_open_handover(struct gvisor_streams *streams, struct error *err)
{
	AUTO_FD int near_fd = -1;

	fd_drop(&streams->runner_fds[STDIN_FILENO]);
	fd_drop(&streams->runsc_fds[STDIN_FILENO]);
	TRY(unixsock_pair(&near_fd, &streams->runsc_fds[STDIN_FILENO], err));
	return fd_take(&near_fd);
}

int gvisor_hand_over(int handover_fd, int input_fd, int extra_fd, struct error *err)
{
	const int fds[PROGRAM_FDS] = { input_fd, STDOUT_FILENO, STDERR_FILENO, extra_fd };

	ARRAY_EACH(fd, fds)
		TRY(unixsock_send(handover_fd, ".", 1, *fd, err));
	return 0;
}

int gvisor_bind_commands(struct error *err)
{
	struct sockaddr_un address = { AF_UNIX, COMMANDS_SOCKET };
	AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0)
		return error_sys(err, "bind " COMMANDS_SOCKET);
	return fd_take(&fd);
}

int gvisor_announce_command(struct enter_command command, int link_fd, struct error *err)
{
	AUTO_FD int fd = unixsock_connect(AT_FDCWD, COMMANDS_SOCKET, SOCK_DGRAM, err);

	return fd < 0 ? fd : unixsock_send(fd, &command, sizeof command, link_fd, err);
}
