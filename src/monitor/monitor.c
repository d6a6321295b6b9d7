/* The monitor's loop, and the container's deadlines. */
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cgroup/child.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "monitor/watch.h"

enum { SHORTEST_CHECK_MS = 5, DISK_CHECK_MS = 50 };
enum { INIT, PARENT, LISTEN, GATEWAY, OUTPUT, ERRORS, FIXED };

static void kill_container(const struct monitor *m)
{
	struct error ignored;

	cgroup_kill(m->cgroup, &ignored);
	process_signal(m->pidfd, SIGKILL, &ignored);
}

void watch_end(struct watch *w, enum verdict reason)
{
	w->reason = w->reason ?: reason;
	w->deadline_ms = w->cpu_check_ms = 0;
	kill_container(w->m);
}

/* A deadline must not die with us, so a second process then ends the container. */
void watch_guard(struct watch *w)
{
	struct error ignored;

	if (w->guard_fd >= 0 || w->m->parent_fd >= 0)
		return; /* in the foreground, the parent does */

	AUTO_FD int self_fd = process_open(getpid(), &ignored);
	pid_t pid = self_fd < 0 ? -1 : process_fork(0, -1, &w->guard_fd, &ignored);
	if (pid < 0)
		kill_container(w->m);
	if (pid != 0)
		return;

	struct pollfd ends[] = { { w->m->pidfd, POLLIN }, { self_fd, POLLIN } };
	fds_close_from(0, (int[]){ w->m->pidfd, self_fd }, 2, &ignored);
	while (poll(ends, COUNT_OF(ends), -1) <= 0)
		;
	if (!ends[0].revents)
		kill_container(w->m);
	_exit(0);
}

void watch_start_clock(struct watch *w, int64_t started_us)
{
	const struct monitor *m = w->m;

	w->started_us = started_us;
	w->deadline_ms = m->timeout_ms ? howmany(w->started_us, 1000) + (int64_t)m->timeout_ms : 0;
	w->cpu_check_ms = m->cpu_time_ms ? clock_now_ms() : 0;
	w->disk_check_ms = w->disks.count ? clock_now_ms() + DISK_CHECK_MS : 0;
}

/* The kernel has no timer on a cgroup's CPU time, so look when all CPUs could have used it up. */
static void check_cpu_time(struct watch *w, int64_t now_ms)
{
	uint64_t used_ms = verdict_cpu_us(w) / 1000;

	if (used_ms >= w->m->cpu_time_ms)
		watch_end(w, VERDICT_CPU_LIMIT);
	else
		w->cpu_check_ms =
			now_ms + MAX((int64_t)(w->m->cpu_time_ms - used_ms) / get_nprocs_conf(),
				     SHORTEST_CHECK_MS);
}

/* Does what is due, and returns when more will be, or 0. */
static int64_t check_clocks(struct watch *w)
{
	int64_t now_ms = clock_now_ms();

	if (w->deadline_ms && now_ms >= w->deadline_ms)
		watch_end(w, VERDICT_TIMEOUT);
	if (w->cpu_check_ms && now_ms >= w->cpu_check_ms)
		check_cpu_time(w, now_ms);
	if (w->disk_check_ms && now_ms >= w->disk_check_ms) {
		verdict_sample_disks(w);
		w->disk_check_ms = w->result->limits_hit & HIT_DISK ? 0 : now_ms + DISK_CHECK_MS;
	}

	int64_t next_ms =
		clock_sooner(w->deadline_ms, clock_sooner(w->cpu_check_ms, w->disk_check_ms));
	LIST_EACH(source, w->sources)
		if (source->exec.type)
			next_ms = clock_sooner(next_ms, exec_check(w, source, now_ms));
	return next_ms;
}

static void add_source(struct watch *w, enum source_kind kind, int fd)
{
	if (fd >= 0)
		*LIST_PUSH(w->m->arena, &w->sources) = (struct source){ kind, fd };
}

/* `source` is not valid afterwards, since the list may have grown. */
static void hear(struct watch *w, struct source *source)
{
	struct notice notice = { 0 };
	AUTO_FD int passed_fd = -1;

	ssize_t got = unixsock_receive(source->fd, &notice, sizeof notice, &passed_fd,
				       &(struct error){ 0 });
	if (got < 0 && source->is_init)
		kill_container(w->m); /* what we missed may be the start of its deadline */
	if (got <= 0) {
		fd_drop(&source->fd);
		if (source->exec.type)
			exec_launched(w, source);
	} else if (notice.type == NOTICE_DISK) {
		*LIST_PUSH(w->m->arena, &w->disks) = fd_take(&passed_fd);
	} else if (notice.type == NOTICE_EXEC) {
		exec_announced(source, &notice);
	} else if (notice.type == NOTICE_STARTED && source->is_init) {
		watch_start_clock(w, clock_now_us());
	} else if (notice.type == NOTICE_STARTED) {
		exec_begin(w, source);
	} else if (notice.type == NOTICE_LISTENER) {
		add_source(w, SOURCE_LISTENER, fd_take(&passed_fd));
	} else if (notice.type == NOTICE_STATUS) {
		w->status = notice.status;
	} else if (notice.type == NOTICE_PARKED) {
		parking_begin(w, source);
	} else if (notice.type == NOTICE_RESUMED) {
		parking_end(w, source, &notice);
	}
}

static void attend(struct watch *w, struct source *source, short events)
{
	if (source->kind == SOURCE_PEER)
		hear(w, source);
	else if (source->kind == SOURCE_EXEC)
		exec_changed(w, source);
	else if (events & POLLIN)
		denial_answer(w, source->fd);
	else
		fd_drop(&source->fd); /* no process has that filter any more */
}

static void forget_finished(struct watch *w)
{
	size_t kept = 0;

	LIST_EACH(source, w->sources)
		if (source->fd >= 0)
			w->sources.items[kept++] = *source;
	w->sources.count = kept;
}

/* Returns false once init has ended and all that it said before has been heard. */
static bool turn(struct watch *w)
{
	struct monitor *m = w->m;
	int64_t next_ms = check_clocks(w);
	size_t count = w->sources.count;
	bool init_spoke = false;

	while (w->pollfds.count < FIXED + count)
		(void)LIST_PUSH(m->arena, &w->pollfds);
	struct pollfd *pollfds = w->pollfds.items;
	pollfds[INIT] = (struct pollfd){ m->pidfd, POLLIN };
	pollfds[PARENT] = (struct pollfd){ m->orphaned ? -1 : m->parent_fd }; /* for its hang-up */
	pollfds[LISTEN] = (struct pollfd){ m->listen_fd, POLLIN };
	pollfds[GATEWAY] = (struct pollfd){ m->gateway_fd, POLLIN };
	pollfds[OUTPUT] = forwarder_pollfd(&m->streams[0]);
	pollfds[ERRORS] = forwarder_pollfd(&m->streams[1]);
	for (size_t i = 0; i < count; i++)
		pollfds[FIXED + i] =
			(struct pollfd){ w->sources.items[i].fd,
					 w->sources.items[i].kind == SOURCE_EXEC ? POLLPRI :
										   POLLIN };
	if (poll(pollfds, FIXED + count, clock_timeout(next_ms)) <= 0)
		return true;

	/* Init can shed its parent-death signal, as any change of user does. */
	if (pollfds[PARENT].revents) {
		m->orphaned = true;
		kill_container(m);
	}

	/* At once, before its parent reaps it. */
	if (pollfds[INIT].revents && m->parent_fd < 0 && w->status < 0)
		w->status = process_peek_status(m->pid, m->pidfd);

	for (size_t i = 0; i < count; i++) {
		init_spoke |= pollfds[FIXED + i].revents && w->sources.items[i].is_init;
		if (pollfds[FIXED + i].revents)
			attend(w, &w->sources.items[i], pollfds[FIXED + i].revents);
	}
	forget_finished(w);
	if (pollfds[GATEWAY].revents && !traffic_hear(&w->result->traffic, m->gateway_fd))
		fd_drop(&m->gateway_fd);
	if (pollfds[LISTEN].revents)
		add_source(w, SOURCE_PEER, accept4(m->listen_fd, NULL, NULL, SOCK_CLOEXEC));
	for (int i = 0; i < 2; i++) {
		if (pollfds[OUTPUT + i].revents)
			forwarder_step_briefly(&m->streams[i]);
		if (m->streams[i].overflowed && !w->reason)
			watch_end(w, VERDICT_OUTPUT_LIMIT);
	}
	bool goes_on = !pollfds[INIT].revents || init_spoke;
	if (w->asker_fd >= 0 && (w->status >= 0 || !goes_on))
		parking_answer(w);
	return goes_on;
}

static void hear_parent(struct watch *w)
{
	struct notice notice;

	w->m->orphaned = TEMP_FAILURE_RETRY(recv(w->m->parent_fd, &notice, sizeof notice, 0)) <= 0;
	if (w->status < 0) /* a sandbox's pid 1 has told us of its command already */
		w->status = w->m->orphaned ? SIGKILL : notice.status;
}

void monitor_watch(struct monitor *m, struct result *result)
{
	struct watch w = { .m = m, .result = result, .status = -1, .guard_fd = -1, .asker_fd = -1 };

	*LIST_PUSH(m->arena, &w.sources) =
		(struct source){ SOURCE_PEER, m->init_fd, .is_init = true };
	if (m->timeout_ms || m->cpu_time_ms)
		watch_guard(&w);
	if (m->guarded_fd >= 0)
		send(m->guarded_fd, "", 1, MSG_NOSIGNAL);
	fd_drop(&m->guarded_fd);
	while (turn(&w))
		;

	verdict_measure(&w);
	if (m->parent_fd >= 0)
		hear_parent(&w);
	verdict_decide(&w);
	if (m->gateway_fd >= 0)
		traffic_finish(&result->traffic, m->gateway_fd);
	if (w.guard_fd < 0)
		return;

	/* In a shared pid namespace others outlive init, and nobody would keep their deadlines. */
	AUTO_FD int events_fd = m->cgroup->dirs.count ? cgroup_open_events(m->cgroup) : -1;
	if (cgroup_is_populated(events_fd))
		kill_container(m);
	process_reap(w.guard_fd, &(struct error){ 0 });
}
