/*
 * sbx-gvisor, the runner of the isolation level gvisor: the program that the runtime starts in
 * place of the workload, in a container called the jail.  It runs the workload or an exec under
 * runsc, and forwards its streams, signals and exit status.
 */
#include "cmd/sbx-gvisor/internal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/poll.h"
#include "base/text.h"
#include "kernel/process.h"
#include "kernel/pty.h"
#include "kernel/spawn.h"
#include "kernel/unixsock.h"
#include "protocol/gvisor.h"

#define RUNSC JAIL_BACKEND "/bin/runsc"
#define STATUS_FILE GVISOR_STATUS_DIR "/" ENTER_STATUS
#define CONSOLE_SOCKET "console"
#define CONTAINER_ID "workload"

enum { START_TIMEOUT_MS = 120000, POLL_INTERVAL_MS = 5, KILL_TIMEOUT_S = 30, HIGH_FD = 1000 };

struct runner {
	struct arena *arena;
	struct runner_spec spec;
	const char *dir; /* the temporary directory of an exec */
	int pidfd;       /* of runsc */
};

/*
 * Returns a runsc command line: the options that every command needs, and then `words`, which are
 * separated by spaces.
 */
static string_list runsc_argv(const struct runner *r, const char *words)
{
	/*
	 * File access is "shared", because engines copy files into a running container.  That rules
	 * out the overlay that runsc puts on the root by default, which would also keep writes from
	 * the disk limit.  Unless the network is fully sealed, gVisor uses the jail's network stack
	 * ("host"), where the network allow-list applies and a pod's other containers are
	 * reachable.
	 */
	char *rest = arena_printf(r->arena,
				  RUNSC " --root=/run/runsc --ignore-cgroups --file-access=shared "
					"--overlay2=none --network=%s %s",
				  r->spec.sealed_network ? "none" : "host", words);
	string_list argv = { 0 };

	do
		*LIST_PUSH(r->arena, &argv) = strsep(&rest, " ");
	while (rest);
	return argv;
}

/* Waits until `path` exists.  Returns false if runsc exits first, or on a timeout. */
static bool wait_for_file(const struct runner *r, const char *path)
{
	int64_t deadline = clock_now_ms() + START_TIMEOUT_MS;

	while (access(path, F_OK) < 0)
		if (poll_readable(r->pidfd, clock_now_ms() + POLL_INTERVAL_MS) ||
		    clock_now_ms() > deadline)
			return false;
	return true;
}

/* Sends a signal to the process inside gVisor with `runsc kill`, once the process has started. */
static void forward_signal(const void *context, int signal)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct runner r = *(const struct runner *)context;
	const char *started = r.spec.exec ? arena_printf(&arena, "%s/pid", r.dir) : STATUS_FILE;
	char pid[16] = "0";

	r.arena = &arena;
	if (!wait_for_file(&r, started))
		return;
	/* runsc has created the pid file, but may not have written it yet. */
	while (r.spec.exec && file_read_small(AT_FDCWD, started, pid, sizeof pid) == 0)
		usleep(POLL_INTERVAL_MS * 1000);
	string_list argv = runsc_argv(
		&r, arena_printf(&arena, "kill --pid=%s " CONTAINER_ID " %d", pid, signal));
	spawn_run(&(struct spawn){ RUNSC, argv.items, (const char *const *)environ, .input = "",
				   .timeout_s = KILL_TIMEOUT_S },
		  &(struct error){ 0 });
}

/*
 * Opens a high descriptor for runsc's processes to inherit, so that their descriptor tables start
 * out large.  Linux stalls a threaded process for an RCU grace period each time that its table has
 * to grow.
 */
static void grow_descriptor_table(void)
{
	AUTO_FD int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

	fcntl(fd, F_DUPFD, HIGH_FD);
}

/* Starts runsc in a new session, so that signals to the runner's process group miss runsc. */
static int start_runsc(struct runner *r, const char *words, struct gvisor_streams *streams,
		       bool terminal, struct error *err)
{
	string_list argv = runsc_argv(r, words);

	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &r->pidfd, err);
	if (pid == 0) {
		setsid();
		process_reset_signals();
		grow_descriptor_table();
		for (int fd = 0; fd < 3; fd++)
			dup2(streams->runsc_fds[fd], fd);
		if (!terminal || pty_make_controlling(STDIN_FILENO, err) == 0) {
			execv(RUNSC, (char *const *)argv.items);
			error_sys(err, "run runsc");
		}
		runner_fail(RUNNER_NO_BACKEND, err);
	}
	ARRAY_EACH(fd, streams->runsc_fds)
		fd_drop(fd);
	return pid < 0 ? pid : 0;
}

/*
 * Receives the master of the terminal that runsc creates for init.  If runsc exits first, `streams`
 * keeps the pipes, which carry runsc's error message.
 */
static int receive_terminal(const struct runner *r, int listen_fd, struct gvisor_streams *streams,
			    struct error *err)
{
	struct pollfd pollfds[] = { { listen_fd, POLLIN }, { r->pidfd, POLLIN } };
	char name[64];
	int master_fd = -1;

	if (poll_until(pollfds, COUNT_OF(pollfds), 0 /* no deadline */) < 0 || !pollfds[0].revents)
		return 0;
	AUTO_FD int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
	if (unixsock_receive(fd, name, sizeof name, &master_fd, err) < 0 || master_fd < 0)
		return error_set(err, EPROTO, "runsc sent no terminal");
	streams->runner_fds[0] = master_fd;
	streams->runner_fds[1] = fcntl(master_fd, F_DUPFD_CLOEXEC, 0);
	return 0;
}

static int start_init(struct runner *r, struct gvisor_streams *streams, struct error *err)
{
	TRY(gvisor_write_bundle(r->arena, &r->spec, err));
	TRY(gvisor_open_pipes(streams, err));
	if (!r->spec.config.process->terminal)
		return start_runsc(r, "run --bundle=" GVISOR_BUNDLE " " CONTAINER_ID, streams,
				   false, err);

	AUTO_FD int dir_fd = open("/run", O_PATH | O_CLOEXEC);
	AUTO_FD int listen_fd = unixsock_listen(dir_fd, CONSOLE_SOCKET, SOCK_STREAM, err);
	TRY(listen_fd);
	TRY(start_runsc(r,
			"run --bundle=" GVISOR_BUNDLE " --console-socket=/run/" CONSOLE_SOCKET
			" " CONTAINER_ID,
			streams, false, err));
	return receive_terminal(r, listen_fd, streams, err);
}

static int start_exec(struct runner *r, struct gvisor_streams *streams, struct error *err)
{
	const struct oci_process *process = gvisor_process(r->arena, &r->spec);
	const char *text = schema_to_text(r->arena, &oci_process_schema, process, JSON_COMPACT);

	if (!wait_for_file(r, STATUS_FILE))
		return error_set(err, ETIMEDOUT,
				 "gVisor is not running; start the container first");
	r->dir = mkdtemp(arena_printf(r->arena, "/run/exec-XXXXXX"));
	if (!r->dir || chdir(r->dir) < 0)
		return error_sys(err, "make a directory in /run");
	TRY(file_replace(AT_FDCWD, "process", 0600, text, strlen(text), err));
	TRY(process->terminal ? gvisor_open_terminal(streams, err) :
				gvisor_open_pipes(streams, err));
	return start_runsc(r, "exec --process=process --internal-pid-file=pid " CONTAINER_ID,
			   streams, process->terminal, err);
}

/*
 * Returns the status in STATUS_FILE if it shows that runsc's exit code 128+N meant death by signal
 * N, and otherwise `status`.  The workload can write that file, so it is trusted no further.
 */
static int recover_signal(int status)
{
	AUTO_FD int fd = open(STATUS_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	int reported = 0;

	bool killed = read(fd, &reported, sizeof reported) == sizeof reported &&
		      WIFSIGNALED(reported) &&
		      process_shell_status(reported) == process_shell_status(status);
	return killed ? reported : status;
}

/* Runs the workload or exec to its end, and returns its wait() status. */
static int run(struct runner *r, struct error *err)
{
	struct gvisor_streams streams;

	TRY(r->spec.exec ? start_exec(r, &streams, err) : start_init(r, &streams, err));
	TRY(gvisor_relay(&streams, r->spec.config.process->terminal, r->pidfd, forward_signal, r,
			 err));
	int status = process_wait(r->pidfd, err);
	TRY(status);
	if (!r->spec.exec) {
		/* Without the status file, sbx-enter never ran, so the failure is runsc's own. */
		if (access(STATUS_FILE, F_OK) < 0 && status != 0)
			return error_set(err, ECHILD, "gVisor failed to start");
		return recover_signal(status);
	}

	unlink("process");
	unlink("pid");
	rmdir(r->dir);
	return status;
}

int main(int argc, char **argv)
{
	struct arena arena = { 0 };
	struct runner runner = { &arena, .pidfd = -1 };
	struct error err;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	umask(022);
	int status = runner_load_spec(&arena, argc, argv, &runner.spec, &err);
	if (status == 0)
		status = run(&runner, &err);
	if (status < 0)
		runner_fail(RUNNER_NO_BACKEND, &err);
	runner_exit(status);
}
