/* Starts the backends, QEMU and virtiofsd, each with no more privilege than it needs. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "cmd/sbx-microvm/internal.h"
#include "kernel/creds.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "plan/plan.h"

enum { NOBODY = 65534 };

int drop_privileges(struct error *err)
{
	const struct creds nobody = { NOBODY, NOBODY };
	int death_signal = 0;

	prctl(PR_GET_PDEATHSIG, &death_signal, 0, 0, 0); /* a change of user clears it */
	TRY(creds_switch(&nobody, 0 /* reserve */, err));
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, death_signal, 0, 0, 0) < 0)
		return error_sys(err, "give up privilege");
	return filter_load(&filter_builtin[0], err); /* the variant that allows nothing extra */
}

static int exec_backend(const char *const *argv, int output_fd, const int *fds, size_t count,
			struct error *err)
{
	if (dup2(output_fd, STDOUT_FILENO) < 0 || dup2(output_fd, STDERR_FILENO) < 0 ||
	    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
		return error_sys(err, "prepare for %s", argv[0]);
	TRY(fds_close_from(STDERR_FILENO + 1, fds, count, err));
	for (size_t i = 0; i < count; i++)
		fcntl(fds[i], F_SETFD, 0);
	process_reset_signals();
	/*
	 * The C and Rust virtiofsd share no option for the log level.  The Rust one reads this
	 * variable.
	 */
	execve(argv[0], (char *const *)argv, (char *[]){ "RUST_LOG=error", NULL });
	return error_sys(err, "run %s", argv[0]);
}

pid_t backend_spawn(const char *const *argv, int output_fd, const int *fds, size_t count,
		    struct error *err)
{
	pid_t pid = fork();

	if (pid == 0) {
		exec_backend(argv, output_fd, fds, count, err);
		dprintf(output_fd, "%s\n", err->text);
		_exit(RUNNER_NOT_EXECUTABLE);
	}
	return pid < 0 ? error_sys(err, "start %s", argv[0]) : pid;
}

/*
 * virtiofsd creates files on behalf of the guest's users, and so stays root of the jail.  It
 * confines itself with a chroot to JAIL_WORKLOAD_ROOT, a reduced set of capabilities, and its own
 * seccomp filter.
 */
int backend_start_virtiofsd(struct arena *arena, int output_fd, pid_t *pid, struct error *err)
{
	AUTO_FD int dir_fd = open(SERVER_SOCKET_DIR, O_PATH | O_CLOEXEC);
	AUTO_FD int listener_fd = unixsock_listen(dir_fd, "files", SOCK_STREAM, err);
	TRY(listener_fd);
	AUTO_FD int fd = unixsock_connect(dir_fd, "files", SOCK_STREAM, err);
	TRY(fd);
	unlinkat(dir_fd, "files", 0);

	/* These options are the ones that QEMU's virtiofsd (C) and its successor (Rust) share. */
	const char *argv[] = {
		(JAIL_BACKEND "/bin/virtiofsd"),
		arena_printf(arena, "--fd=%d", listener_fd),
		"--rlimit-nofile=0",
		arena_printf(arena, "-osource=%s", JAIL_WORKLOAD_ROOT),
		"-osandbox=chroot,modcaps=-mknod:-setfcap:-fsetid",
		"-oannounce_submounts", /* keeps the inode numbers of two mounts apart */
		NULL,
	};
	TRY(*pid = backend_spawn(argv, output_fd, &listener_fd, 1, err));
	return fd_take(&fd);
}
