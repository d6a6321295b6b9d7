#include "container/monitor_client.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cgroup/stats.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "monitor/monitor.h"
#include "protocol/channel.h"
#include "protocol/notice.h"
#include "state/reports.h"
#include "state/store.h"

#define SOCKET_NAME "monitor"

enum { REPORT_VERSION = 1, REPORT_TIMEOUT_MS = 2000 };

static bool has_deadline(const struct profile *profile)
{
	return profile_limit(profile, LIMIT_TIMEOUT, 0) ||
	       profile_limit(profile, LIMIT_CPU_TIME, 0);
}

bool oversight_is_needed(const struct profile *profile)
{
	return profile->hardened || has_deadline(profile) || egress_is_open(&profile->egress) ||
	       profile_limit(profile, LIMIT_OUTPUT, 0) ||
	       profile_limit(profile, LIMIT_EXEC_TIMEOUT, 0) ||
	       profile_limit(profile, LIMIT_EXEC_MEMORY, 0);
}

static int open_pipe(int *read_fd, int *write_fd, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_sys(err, "make a pipe");
	*read_fd = ends[0];
	*write_fd = ends[1];
	/* The mode lets any user in the container reopen it as /dev/stdout. */
	if (fcntl(*read_fd, F_SETFL, O_NONBLOCK) < 0 || fchmod(*write_fd, 0666) < 0)
		return error_sys(err, "prepare a pipe");
	return 0;
}

static int interpose_streams(const struct attachment *attachment, struct oversight *oversight,
			     struct launch *launch, struct error *err)
{
	if (launch->plan->process.terminal)
		return error_set(
			err, ENOTSUP,
			"an output limit cannot hold on a terminal; run without one of the two");
	TRY(open_pipe(&oversight->pipe_fds[0], &launch->stream_fds[0], err));

	/* After 2>&1 they share one pipe, and so keep their order. */
	if (attachment->capture_fds || !fds_outputs_are_one())
		return open_pipe(&oversight->pipe_fds[1], &launch->stream_fds[1], err);
	launch->stream_fds[1] = fcntl(launch->stream_fds[0], F_DUPFD_CLOEXEC, 0);
	return launch->stream_fds[1] < 0 ? error_sys(err, "prepare a pipe") : 0;
}

int oversight_prepare(const struct container *c, const struct attachment *attachment,
		      struct oversight *oversight, struct launch *launch, struct error *err)
{
	const struct profile *profile = &c->record.profile;

	if (profile_limit(profile, LIMIT_CPU_TIME, 0) && cgroup_require(&c->record.cgroup, err) < 0)
		return error_wrap(err, "limit CPU time");
	if (attachment->capture_fds || profile_limit(profile, LIMIT_OUTPUT, 0))
		TRY(interpose_streams(attachment, oversight, launch, err));
	TRY(oversight->listen_fd = unixsock_listen(c->dir_fd, SOCKET_NAME, SOCK_SEQPACKET, err));
	return unixsock_pair(&oversight->init_fd, &launch->monitor_fd, err);
}

static void store_report(const struct container *c, const char *digest, const struct result *result)
{
	struct json_writer *out = json_begin(JSON_COMPACT);
	char ended[CLOCK_STAMP_SIZE];

	clock_stamp(ended);
	json_open_object(out, NULL);
	json_put_unsigned(out, "version", REPORT_VERSION);
	json_put_string(out, "id", c->id);
	json_put_string(out, "profile", c->record.profile.name);
	json_put_string(out, "created", c->record.created);
	json_put_string(out, "ended", ended);
	result_put(out, result);
	if (result->verdict == VERDICT_ERROR)
		json_put_string(out, "error", "the container ended before its program was started");
	if (digest)
		json_put_string(out, "config_digest", digest);
	json_close_object(out);
	reports_add(c->rt->shared_dir, c->id, json_finish(out, c->rt->arena), &(struct error){ 0 });
}

static void interrupt(int signal)
{
	(void)signal;
}

/* An engine waits for the end of the streams, and a terminal signals its whole group. */
static void detach(const struct monitor *m, struct container *c)
{
	struct rlimit files;
	sigset_t blocked;

	/* A new description of the folder, which has no part in our parent's lock. */
	c->dir_fd = openat(c->dir_fd, ".", O_RDONLY | O_CLOEXEC);
	c->pidfd = -1;
	int keep[] = { m->pidfd,
		       m->init_fd,
		       m->listen_fd,
		       m->parent_fd,
		       m->gateway_fd,
		       m->guarded_fd,
		       c->root_fd,
		       c->dir_fd,
		       m->streams[0].from_fd,
		       m->streams[0].to_fd,
		       m->streams[1].from_fd,
		       m->streams[1].to_fd };
	if (c->dir_fd < 0 || fds_close_from(0, keep, COUNT_OF(keep), &(struct error){ 0 }) < 0)
		_exit(1);
	setsid();
	if (m->parent_fd < 0 && chdir("/") < 0) /* the caller's may be on a mount that is to go */
		_exit(1);
	prctl(PR_SET_NAME, "sbx-monitor", 0, 0, 0);

	sigfillset(&blocked);
	sigdelset(&blocked, SIGALRM);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);

	/* Each exec that is alive takes two descriptors. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static _Noreturn void be_monitor(struct monitor *m, struct container *c,
				 const struct attachment *attachment)
{
	struct result result = RESULT_INIT;
	struct error ignored;

	detach(m, c);
	m->dir_fd = c->dir_fd;
	monitor_watch(m, &result);
	store_report(c, attachment->digest, &result);
	if (m->parent_fd >= 0)
		unixsock_send(m->parent_fd, &result, sizeof result, -1, &ignored);

	/* Whoever waits for the report sees the sockets close.  The readers of output may be slow.
	 */
	int keep[] = { c->root_fd,
		       c->dir_fd,
		       m->streams[0].from_fd,
		       m->streams[0].to_fd,
		       m->streams[1].from_fd,
		       m->streams[1].to_fd };
	fds_close_from(0, keep, COUNT_OF(keep), &ignored);
	if (m->orphaned && !attachment->keep &&
	    store_lock(c->dir_fd, REPORT_TIMEOUT_MS, &ignored) == 0)
		container_destroy(c, &ignored);
	ARRAY_EACH(stream, m->streams)
		forwarder_drain(stream, FORWARDER_DRAIN_READS);
	_exit(m->streams[0].failure ?: m->streams[1].failure);
}

int oversight_start(struct container *c, const struct attachment *attachment,
		    struct oversight *oversight, struct launch *launch, struct error *err)
{
	const struct profile *profile = &c->record.profile;
	AUTO_FD int parent_fd = -1, gateway_fd = -1, guarded_fd = -1, far_guarded_fd = -1;

	if (launch->plan->gateway)
		TRY(unixsock_pair(&oversight->events_fd, &gateway_fd, err));
	if (!attachment->detach)
		TRY(unixsock_pair(&oversight->control_fd, &parent_fd, err));
	else if (has_deadline(profile))
		TRY(unixsock_pair(&guarded_fd, &far_guarded_fd, err));
	struct monitor m = {
		.arena = c->rt->arena,
		.cgroup = &c->record.cgroup,
		.filter = &launch->plan->process.filters[0],
		.timeout_ms = profile_limit(profile, LIMIT_TIMEOUT, 0),
		.cpu_time_ms = profile_limit(profile, LIMIT_CPU_TIME, 0),
		.pid = launch->pid,
		.pidfd = launch->pidfd,
		.init_fd = oversight->init_fd,
		.listen_fd = oversight->listen_fd,
		.parent_fd = parent_fd,
		.gateway_fd = gateway_fd,
		.guarded_fd = far_guarded_fd,
	};
	for (int i = 0; i < 2; i++) {
		m.streams[i] = (struct forwarder){ -1, -1 };
		if (oversight->pipe_fds[i] >= 0)
			m.streams[i] = (struct forwarder){
				oversight->pipe_fds[i],
				attachment->capture_fds ? attachment->capture_fds[i] :
							  STDOUT_FILENO + i,
				arena_alloc(m.arena, 1, FORWARDER_BUFFER),
				profile_limit(profile, LIMIT_OUTPUT, 0),
			};
	}

	pid_t pid = process_fork(0, -1, &oversight->pidfd, err);
	if (pid == 0)
		be_monitor(&m, c, attachment);
	fd_drop(&oversight->init_fd);
	fd_drop(&oversight->listen_fd);
	fd_drop(&oversight->pipe_fds[0]);
	fd_drop(&oversight->pipe_fds[1]);
	fd_drop(&far_guarded_fd);
	if (pid < 0)
		return error_wrap(err, "start the monitor");
	if (guarded_fd >= 0 && TEMP_FAILURE_RETRY(recv(guarded_fd, &(char){ 0 }, 1, 0)) != 1)
		return error_set(err, ECHILD, "the monitor ended before it took the deadline on");
	return 0;
}

int oversight_conclude(const struct oversight *oversight, int status, struct result *result,
		       struct error *err)
{
	struct notice notice = { NOTICE_STATUS, status };

	if (unixsock_send(oversight->control_fd, &notice, sizeof notice, -1, err) < 0 ||
	    recv(oversight->control_fd, result, sizeof *result, 0) != sizeof *result)
		return error_set(err, ECHILD,
				 "the monitor was killed, and so the container was too");
	return 0;
}

void oversight_close(struct oversight *oversight)
{
	int *fds[] = { &oversight->pidfd,         &oversight->control_fd,  &oversight->init_fd,
		       &oversight->listen_fd,     &oversight->pipe_fds[0], &oversight->pipe_fds[1],
		       &oversight->gateway_pidfd, &oversight->events_fd };

	ARRAY_EACH(fd, fds)
		fd_drop(*fd);
}

int oversight_connect(const struct container *c, struct error *err)
{
	return unixsock_connect(c->dir_fd, SOCKET_NAME, SOCK_SEQPACKET | SOCK_NONBLOCK, err);
}

void oversight_await_report(const struct container *c)
{
	AUTO_FD int fd = oversight_connect(c, &(struct error){ 0 });

	if (fd >= 0)
		poll(&(struct pollfd){ fd, POLLIN }, 1, REPORT_TIMEOUT_MS);
}

void oversight_mark_kill(const struct container *c)
{
	if (c->record.monitored && cgroup_stat(&c->record.cgroup, CGROUP_OOM_KILLS))
		mknodat(c->dir_fd, MONITOR_KILL_MARK, S_IFREG | 0600, 0);
}

void oversight_enforce(struct container *c)
{
	struct error ignored;

	if (c->pidfd < 0 || !has_deadline(&c->record.profile))
		return;
	AUTO_FD int fd = oversight_connect(c, &ignored);
	if (fd != -ECONNREFUSED)
		return;

	cgroup_kill(&c->record.cgroup, &ignored);
	process_signal(c->pidfd, SIGKILL, &ignored);
	if (process_wait_until(c->pidfd, clock_now_ms() + REPORT_TIMEOUT_MS))
		fd_drop(&c->pidfd);
}
