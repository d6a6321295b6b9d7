/*
 * sbx-gvisor, the runner of the isolation level gvisor: the program that the runtime starts in
 * place of the workload, in a container called the jail.  It runs the workload or an exec under
 * runsc, and forwards its streams, signals and exit status.
 */
#include "cmd/sbx-gvisor/internal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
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

/* Each mark is at least this, so that no program takes it for a limit that matters. */
#define LOWEST_MARK (UINT64_C(1) << 62)

struct runner {
	struct arena *arena;
	struct runner_spec spec;
	const char *dir; /* the temporary directory of an exec */
	int pidfd;       /* of runsc */
	pid_t pid;       /* of a supervised exec, inside gVisor */
	int handover_fd; /* the socket of ENTER_HANDOVER, or -1 */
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
			return access(path, F_OK) == 0;
	return true;
}

/* Waits until an exec has started inside gVisor, and returns its pid there, or 0 if it fails to. */
static pid_t wait_for_pid(const struct runner *r)
{
	const char *path = path_from(r->arena, r->dir, "pid");
	char text[16] = "";

	if (!wait_for_file(r, path))
		return 0;
	/* runsc has created the pid file, but may not have written it yet. */
	while (file_read_small(AT_FDCWD, path, text, sizeof text) == 0)
		usleep(POLL_INTERVAL_MS * 1000);
	return (pid_t)strtol(text, NULL, 10);
}

/* Sends a signal to the process inside gVisor with `runsc kill`, once the process has started. */
static void forward_signal(const void *context, int signal)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct runner r = *(const struct runner *)context;

	r.arena = &arena;
	pid_t pid = r.spec.exec && !r.pid ? wait_for_pid(&r) : r.pid;
	if (r.spec.exec ? !pid : !wait_for_file(&r, STATUS_FILE))
		return;
	string_list argv = runsc_argv(
		&r, arena_printf(&arena, "kill --pid=%d " CONTAINER_ID " %d", pid, signal));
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

/* Sends the workload its descriptors.  The stdin of an idle init is the socket for its commands. */
static int hand_over_to_init(struct runner *r, struct gvisor_streams *streams, struct error *err)
{
	AUTO_FD int commands_fd = -1, extra_fd = fd_take(&r->spec.extra_fd);

	if (r->spec.idle)
		TRY(commands_fd = gvisor_bind_commands(err));
	TRY(r->handover_fd = gvisor_open_handover(streams, err));
	TRY(gvisor_hand_over(r->handover_fd, r->spec.idle ? commands_fd : STDIN_FILENO, extra_fd,
			     err));
	return 0;
}

static int start_init(struct runner *r, struct gvisor_streams *streams, struct error *err)
{
	struct enter_options options = { .handover = r->spec.extra_fd >= 0 };

	TRY(gvisor_write_bundle(r->arena, &r->spec, options, err));
	TRY(gvisor_open_pipes(streams, err));
	if (options.handover)
		TRY(hand_over_to_init(r, streams, err));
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

static void remove_exec_dir(struct runner *r)
{
	if (!r->dir)
		return;
	unlink("process");
	unlink("pid");
	rmdir(r->dir);
	r->dir = NULL;
}

/* Reads the line with which a supervised exec's output starts: its pid, or else an error. */
static pid_t read_pid(int fd, struct error *err)
{
	char line[400] = "";

	for (char *at = line; at < line + sizeof line - 1 && read(fd, at, 1) == 1 && *at != '\n';)
		at++;
	pid_t pid = (pid_t)strtol(line, NULL, 10);
	return pid > 1 ? pid :
			 error_set(err, ECHILD, "gVisor could not start the command: %s", line);
}

/*
 * Passes a supervised exec's link on to the workspace's init.  Unless it has a terminal, the
 * program gets its descriptors and starts only then, so that it never runs with nothing to kill it.
 */
static int supervise(struct runner *r, const struct gvisor_streams *streams, uint64_t mark,
		     struct error *err)
{
	AUTO_FD int link_fd = fd_take(&r->spec.extra_fd), extra_fd = -1;

	TRY((int)unixsock_receive(link_fd, &(char){ 0 }, 1, &extra_fd, err));
	TRY(r->pid = read_pid(streams->runner_fds[STDOUT_FILENO], err));
	remove_exec_dir(r); /* early, since a timeout kills the runner */
	TRY(gvisor_announce_command((struct enter_command){ mark, r->pid }, link_fd, err));
	/* This fails only if the program has been killed already, which its status then shows. */
	if (r->handover_fd >= 0)
		gvisor_hand_over(r->handover_fd, STDIN_FILENO, extra_fd, err);
	return 0;
}

static int start_exec(struct runner *r, struct gvisor_streams *streams, struct error *err)
{
	struct enter_options options = { 0 };

	if (r->spec.extra_fd >= 0) {
		if (getrandom(&options.mark, sizeof options.mark, 0) < 0)
			return error_sys(err, "choose a mark");
		options.mark = LOWEST_MARK + options.mark % LOWEST_MARK;
		options.handover = !r->spec.config.process->terminal;
	}
	const struct oci_process *process = gvisor_process(r->arena, &r->spec, options);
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
	if (options.handover)
		TRY(r->handover_fd = gvisor_open_handover(streams, err));
	if (!options.mark)
		return start_runsc(r,
				   "exec --process=process --internal-pid-file=pid " CONTAINER_ID,
				   streams, process->terminal, err);
	TRY(start_runsc(r, "exec --process=process " CONTAINER_ID, streams, process->terminal,
			err));
	return supervise(r, streams, options.mark, err);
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

/*
 * Relays until the reaper inside gVisor sends the workload's status, and returns whether it has.
 * The runner can then exit without waiting for runsc, which ends by itself or with the jail.
 * The workload could forge the status, but can as well exit with any status.
 */
static bool receive_status(struct runner *r, struct gvisor_streams *streams, int *status)
{
	return r->handover_fd >= 0 && !r->spec.idle &&
	       gvisor_relay(streams, false /* terminal */, r->handover_fd, forward_signal, r,
			    &(struct error){ 0 }) == 0 &&
	       recv(r->handover_fd, status, sizeof *status, MSG_DONTWAIT) == sizeof *status &&
	       *status >= 0 && (WIFEXITED(*status) || WIFSIGNALED(*status));
}

/* Relays the streams until the workload or exec ends, and returns its wait() status. */
static int relay(struct runner *r, struct gvisor_streams *streams, struct error *err)
{
	int status;

	if (receive_status(r, streams, &status))
		return status;
	TRY(gvisor_relay(streams, r->spec.config.process->terminal, r->pidfd, forward_signal, r,
			 err));
	TRY(status = process_wait(r->pidfd, err));
	if (r->spec.exec)
		return status;
	/* Without the status file, sbx-enter never ran, so the failure is runsc's own. */
	if (access(STATUS_FILE, F_OK) < 0 && status != 0)
		return error_set(err, ECHILD, "gVisor failed to start");
	return recover_signal(status);
}

/* Runs the workload or exec to its end, and returns its wait() status. */
static int run(struct runner *r, struct error *err)
{
	struct gvisor_streams streams;

	TRY(r->spec.exec ? start_exec(r, &streams, err) : start_init(r, &streams, err));
	int status = relay(r, &streams, err);
	remove_exec_dir(r);
	return status;
}

int main(int argc, char **argv)
{
	struct arena arena = { 0 };
	struct runner runner = { &arena, .pidfd = -1, .handover_fd = -1 };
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
