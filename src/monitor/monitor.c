/* The monitor's process: how it is forked, detaches from its parent, stores its report and ends. */
#include "monitor/monitor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "monitor/client.h"
#include "monitor/internal.h"
#include "state/reports.h"

enum { REPORT_VERSION = 1 };

/* The monitor's ends of the sockets that monitor_start() creates.  Unused ones are -1. */
struct sockets {
	int parent_fd, gateway_fd;
	int guarded_fd; /* gets MESSAGE_READY once the guard runs */
};

struct run_limits monitor_limits(const struct profile *profile)
{
	return (struct run_limits){
		.timeout_ms = profile_limit(profile, LIMIT_TIMEOUT, 0 /* asked */),
		.cpu_time_ms = profile_limit(profile, LIMIT_CPU_TIME, 0 /* asked */),
		.output = profile_limit(profile, LIMIT_OUTPUT, 0 /* asked */),
		/* runsc of 2024 ends a process with 1 if the host's kernel has killed its stub. */
		.oom_exit_code = profile->isolation == ISOLATION_GVISOR ? 1 : 0,
	};
}

bool monitor_is_needed(const struct profile *profile)
{
	static const enum limit enforced[] = {
		LIMIT_TIMEOUT,     LIMIT_CPU_TIME,      LIMIT_OUTPUT,      LIMIT_EXEC_TIMEOUT,
		LIMIT_EXEC_MEMORY, LIMIT_EXEC_CPU_TIME, LIMIT_EXEC_OUTPUT,
	};

	ARRAY_EACH(kind, enforced)
		if (profile_limit(profile, *kind, 0 /* asked */))
			return true;
	return profile->hardened || egress_allows_any(&profile->egress);
}

int monitor_prepare(struct monitor_handle *handle, int dir_fd, struct error *err)
{
	int init_end = -1;

	TRY(handle->listen_fd = unixsock_listen(dir_fd, MONITOR_SOCKET, SOCK_SEQPACKET, err));
	TRY(unixsock_pair(&handle->init_fd, &init_end, err));
	return init_end;
}

/* The handler for SIGALRM, which only has to interrupt a write: see forwarder_step_briefly(). */
static void do_nothing(int signal)
{
	(void)signal;
}

/*
 * Closes all inherited descriptors but `keep`, and starts a new session.  An engine waits for the
 * container's streams to close, and a terminal sends its signals to the whole process group.
 */
static void detach(const struct monitor *m, const int *keep, size_t count)
{
	struct rlimit files;
	sigset_t blocked;

	if (m->dir_fd < 0 || fds_close_from(0, keep, count, &(struct error){ 0 }) < 0)
		_exit(1);
	setsid();
	/* The caller's working directory may be on a filesystem that is to be unmounted. */
	if (!m->config->foreground && chdir("/") < 0)
		_exit(1);
	prctl(PR_SET_NAME, "sbx-monitor", 0, 0, 0);

	sigfillset(&blocked);
	sigdelset(&blocked, SIGALRM);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL);

	/* Each exec takes two descriptors here, or six if its output is copied. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

/* `put` is result_put() or result_put_brief(). */
static int store_report(const struct monitor_config *config, const struct result *result,
			typeof(result_put) *put)
{
	struct json_writer *out = json_begin(JSON_COMPACT);
	char ended[CLOCK_STAMP_SIZE];

	clock_stamp(ended);
	json_open_object(out, NULL);
	json_put_unsigned(out, "version", REPORT_VERSION);
	json_put_string(out, "id", config->id);
	json_put_string(out, "profile", config->profile);
	json_put_string(out, "created", config->created);
	json_put_string(out, "ended", ended);
	put(out, result);
	if (result->verdict == VERDICT_ERROR)
		json_put_string(out, "error", "the container ended before its program was started");
	if (config->digest)
		json_put_string(out, "config_digest", config->digest);
	json_close_object(out);
	return reports_add(config->shared_dir, config->id, json_finish(out, config->arena),
			   &(struct error){ 0 });
}

/*
 * Closes all that copying the last output does not need.  Clients then know the report is stored.
 */
static void close_connections(struct monitor *m)
{
	fd_drop(&m->listen_fd);
	fd_drop(&m->gateway_fd);
	LIST_EACH(disk, m->disks)
		fd_drop(&disk->fd);
	CLIENTS_EACH(client, m) {
		fd_drop(&client->listener_fd);
		if (!client->exec || !client->exec->result_due)
			fd_drop(&client->fd);
	}
}

/* The exit status is the errno with which the container's output was lost, or 0. */
static _Noreturn void finish(struct monitor *m)
{
	const struct monitor_config *config = m->config;

	if (!config->no_report && store_report(config, &m->run.result, result_put) == -EFBIG)
		store_report(config, &m->run.result, result_put_brief);
	if (m->parent && !m->orphaned && !m->answer_early)
		message_send_object(CHANNEL(m->parent->fd), MESSAGE_RESULT, &result_schema,
				    &m->run.result, &(struct error){ 0 });
	close_connections(m);
	if (m->orphaned && config->remove_orphan)
		config->remove_orphan(config->context, m->dir_fd);

	/* The output comes last, because its readers may be slow. */
	CLIENTS_EACH(client, m) {
		if (client->exec) {
			run_drain(&client->exec->run);
			exec_send_result(client);
		}
	}
	_exit(run_drain(&m->run));
}

static _Noreturn void be_monitor(const struct monitor_handle *handle,
				 const struct monitor_config *config, struct sockets sockets)
{
	const struct output_pipes *output = &handle->output;
	struct monitor m = {
		.config = config,
		.run = run_new(config->arena, config->cgroup, config->limits),
		/* A new open file description, which does not share the parent's lock. */
		.dir_fd = openat(config->dir_fd, ".", O_RDONLY | O_CLOEXEC),
		.listen_fd = handle->listen_fd,
		.gateway_fd = sockets.gateway_fd,
		.guard_pidfd = -1,
		.polls.arena = config->arena,
	};

	m.run.pidfd = config->init_pidfd;
	for (int i = 0; i < 2 && output->read_fds[i] >= 0; i++) {
		m.run.streams[i].forwarder.to_fd = output->to_fds[i];
		run_add_pipe(&m.run, i, output->read_fds[i]);
	}
	TAILQ_INIT(&m.clients);
	client_add(&m, ROLE_INIT, handle->init_fd);
	if (config->foreground)
		m.parent = client_add(&m, ROLE_PARENT, sockets.parent_fd);

	/* clang-format off */
	int keep[] = {
		m.run.pidfd, m.dir_fd, m.listen_fd, handle->init_fd,
		sockets.parent_fd, sockets.gateway_fd, sockets.guarded_fd,
		m.run.streams[0].pipe_fd, m.run.streams[0].forwarder.to_fd,
		m.run.streams[1].pipe_fd, m.run.streams[1].forwarder.to_fd,
	};
	/* clang-format on */
	detach(&m, keep, COUNT_OF(keep));
	if (sockets.guarded_fd >= 0) {
		guard_start(&m);
		message_send(CHANNEL(sockets.guarded_fd), MESSAGE_READY, 0, -1 /* no fd */,
			     &(struct error){ 0 });
		close(sockets.guarded_fd);
	}
	loop_run(&m);
	finish(&m);
}

static void close_monitors_ends(struct monitor_handle *handle)
{
	fd_drop(&handle->init_fd);
	fd_drop(&handle->listen_fd);
	output_close(&handle->output);
}

int monitor_start(struct monitor_handle *handle, const struct monitor_config *config,
		  struct error *err)
{
	AUTO_FD int parent_fd = -1, gateway_fd = -1, guarded_fd = -1, wait_fd = -1;
	AUTO_MESSAGE(message);

	if (config->gateway)
		TRY(unixsock_pair(&handle->events_fd, &gateway_fd, err));
	if (config->foreground)
		TRY(unixsock_pair(&handle->control_fd, &parent_fd, err));
	else if (config->limits.timeout_ms || config->limits.cpu_time_ms)
		TRY(unixsock_pair(&wait_fd, &guarded_fd, err));

	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &handle->pidfd, err);
	if (pid == 0)
		be_monitor(handle, config, (struct sockets){ parent_fd, gateway_fd, guarded_fd });
	close_monitors_ends(handle);
	fd_drop(&guarded_fd);
	if (pid < 0)
		return error_wrap(err, "start the monitor");
	if (wait_fd >= 0 && message_expect(CHANNEL(wait_fd), MESSAGE_READY, &message, err) < 0)
		return error_set(err, ECHILD,
				 "the monitor ended before it could enforce the deadline");
	return 0;
}

int monitor_reap(struct monitor_handle *handle, struct error *err)
{
	AUTO_FD int pidfd = fd_take(&handle->pidfd);
	int status = pidfd < 0 ? 0 : process_reap(pidfd, err);

	TRY(status);
	/* Above 128, a signal killed the monitor.  Any other status is an errno: see finish(). */
	if (status == 0 || status > 128)
		return 0;
	errno = status;
	return error_sys(err, "pass the container's output on");
}

void monitor_close(struct monitor_handle *handle)
{
	close_monitors_ends(handle);
	fd_drop(&handle->pidfd);
	fd_drop(&handle->control_fd);
	fd_drop(&handle->events_fd);
}
