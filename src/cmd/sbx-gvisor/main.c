/* sbx-gvisor: runs the workload, or an exec, under runsc, and stands in for it. */
#include "cmd/sbx-gvisor/gvisor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/process.h"
#include "kernel/pty.h"
#include "kernel/spawn.h"
#include "kernel/unixsock.h"
#include "protocol/gvisor.h"

#define RUNSC JAIL_BACKEND "/bin/runsc"
#define STATUS_FILE GVISOR_STATUS_DIR "/" ENTER_STATUS
#define CONSOLE_SOCKET "console"
#define ID "workload"

enum { START_TIMEOUT_MS = 120000, LOOK_EVERY_MS = 5, KILL_TIMEOUT_S = 30, HIGH_FD = 1000 };

struct session {
	struct arena *arena;
	struct runner_spec job;
	const char *dir; /* of an exec's files */
	int pidfd;       /* of runsc */
};

/* Every runsc command needs the same options.  `words` are separated by blanks. */
static string_list runsc(const struct session *s, const char *words)
{
	/*
	 * Files are shared, since engines copy into a running container.  A network with a way out
	 * or a neighbour is the jail's own, where the rules for those hold.
	 */
	char *rest = arena_printf(s->arena,
				  RUNSC " --root=/run/runsc --ignore-cgroups --file-access=shared "
					"--network=%s %s",
				  s->job.sealed_network ? "none" : "host", words);
	string_list argv = { 0 };

	do
		*LIST_PUSH(s->arena, &argv) = strsep(&rest, " ");
	while (rest);
	return argv;
}

/* False if runsc ended first, or it took too long. */
static bool await_file(const struct session *s, const char *path)
{
	int64_t deadline = clock_now_ms() + START_TIMEOUT_MS;

	while (access(path, F_OK) < 0)
		if (poll(&(struct pollfd){ s->pidfd, POLLIN }, 1, LOOK_EVERY_MS) > 0 ||
		    clock_now_ms() > deadline)
			return false;
	return true;
}

static void pass_signal(const void *context, int signal)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct session s = *(const struct session *)context;
	const char *started = s.job.exec ? arena_printf(&arena, "%s/pid", s.dir) : STATUS_FILE;
	char pid[16] = "0";

	s.arena = &arena;
	if (!await_file(&s, started))
		return;
	while (s.job.exec && file_read_small(AT_FDCWD, started, pid, sizeof pid) == 0)
		poll(NULL, 0, LOOK_EVERY_MS);
	string_list argv = runsc(&s, arena_printf(&arena, "kill --pid=%s " ID " %d", pid, signal));
	spawn_run(&(struct spawn){ RUNSC, argv.items, (const char *const *)environ, .input = "",
				   .timeout_s = KILL_TIMEOUT_S },
		  &(struct error){ 0 });
}

/*
 * Each time a process with threads outgrows its table of descriptors, Linux stalls it for a grace
 * period of RCU.  runsc's processes inherit this one, and with it a table that is large enough.
 */
static void widen_descriptor_table(void)
{
	AUTO_FD int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	fcntl(fd, F_DUPFD, HIGH_FD);
}

/* In a session of its own, so that only we get the signals that are sent to our group. */
static int start(struct session *s, const char *words, struct gvisor_streams *streams,
		 bool terminal, struct error *err)
{
	string_list argv = runsc(s, words);

	pid_t pid = process_fork(0, -1, &s->pidfd, err);
	if (pid == 0) {
		setsid();
		process_reset_signals();
		widen_descriptor_table();
		for (int fd = 0; fd < 3; fd++)
			dup2(streams->far_fds[fd], fd);
		if (!terminal || pty_adopt(STDIN_FILENO, err) == 0) {
			execv(RUNSC, (char *const *)argv.items);
			error_sys(err, "run runsc");
		}
		runner_fail(RUNNER_NO_BACKEND, err);
	}
	ARRAY_EACH(fd, streams->far_fds)
		fd_drop(fd);
	return pid < 0 ? pid : 0;
}

/* runsc makes init's terminal itself.  If it fails before that, its pipes still say why. */
static int receive_terminal(const struct session *s, int listen_fd, struct gvisor_streams *streams,
			    struct error *err)
{
	struct pollfd pollfds[] = { { listen_fd, POLLIN }, { s->pidfd, POLLIN } };
	char name[64];
	int master_fd = -1;

	if (poll(pollfds, COUNT_OF(pollfds), -1) < 0 || !pollfds[0].revents)
		return 0;
	AUTO_FD int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
	if (unixsock_receive(fd, name, sizeof name, &master_fd, err) < 0 || master_fd < 0)
		return error_set(err, EPROTO, "runsc sent no terminal");
	streams->near_fds[0] = master_fd;
	streams->near_fds[1] = fcntl(master_fd, F_DUPFD_CLOEXEC, 0);
	return 0;
}

static int start_init(struct session *s, struct gvisor_streams *streams, struct error *err)
{
	TRY(gvisor_write_bundle(s->arena, &s->job, err));
	TRY(gvisor_open_pipes(streams, err));
	if (!s->job.config.process->terminal)
		return start(s, "run --bundle=" GVISOR_BUNDLE " " ID, streams, false, err);

	AUTO_FD int dir_fd = open("/run", O_PATH | O_CLOEXEC);
	AUTO_FD int listen_fd = unixsock_listen(dir_fd, CONSOLE_SOCKET, SOCK_STREAM, err);
	TRY(listen_fd);
	TRY(start(s, "run --bundle=" GVISOR_BUNDLE " --console-socket=/run/" CONSOLE_SOCKET " " ID,
		  streams, false, err));
	return receive_terminal(s, listen_fd, streams, err);
}

static int start_exec(struct session *s, struct gvisor_streams *streams, struct error *err)
{
	const struct oci_process *process = gvisor_process(s->arena, &s->job);
	const char *text = schema_to_text(s->arena, &oci_process_schema, process, JSON_COMPACT);

	if (!await_file(s, STATUS_FILE))
		return error_set(err, ETIMEDOUT,
				 "gVisor is not running; start the container first");
	s->dir = mkdtemp(arena_printf(s->arena, "/run/exec-XXXXXX"));
	if (!s->dir || chdir(s->dir) < 0)
		return error_sys(err, "make a folder in /run");
	TRY(file_replace(AT_FDCWD, "process", 0600, text, strlen(text), err));
	TRY(process->terminal ? gvisor_open_terminal(streams, err) :
				gvisor_open_pipes(streams, err));
	return start(s, "exec --process=process --internal-pid-file=pid " ID, streams,
		     process->terminal, err);
}

/* The workload could have written it, so it only picks between two readings of runsc's status. */
static int refine(int status)
{
	AUTO_FD int fd = open(STATUS_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	int told = 0;

	bool killed = read(fd, &told, sizeof told) == sizeof told && WIFSIGNALED(told) &&
		      process_shell_status(told) == process_shell_status(status);
	return killed ? told : status;
}

static int attend(struct session *s, struct error *err)
{
	struct gvisor_streams streams;

	TRY(s->job.exec ? start_exec(s, &streams, err) : start_init(s, &streams, err));
	TRY(gvisor_relay(&streams, s->job.config.process->terminal, s->pidfd, pass_signal, s, err));
	int status = process_wait(s->pidfd, err);
	TRY(status);
	if (!s->job.exec)
		return access(STATUS_FILE, F_OK) == 0 || !status ?
			       refine(status) :
			       error_set(err, ECHILD, "gVisor failed to start");

	unlink("process");
	unlink("pid");
	rmdir(s->dir);
	return status;
}

int main(int argc, char **argv)
{
	struct arena arena = { 0 };
	struct session session = { &arena, .pidfd = -1 };
	struct error err;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	umask(022);
	int status = runner_load_spec(&arena, argc, argv, &session.job, &err);
	if (status == 0)
		status = attend(&session, &err);
	if (status < 0)
		runner_fail(RUNNER_NO_BACKEND, &err);
	runner_exit(status);
}
