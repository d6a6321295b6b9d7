/* Schedules the monitor's periodic checks, which cover what the kernel gives no event for. */
#include "base/clock.h"
#include "cgroup/stats.h"
#include "monitor/internal.h"

enum {
	SOCKET_CHECK_MS = 100,
	/* A container that has used no CPU time for this long is asleep. */
	ASLEEP_AFTER_MS = 5000,
	ASLEEP_CHECK_MS = 1000,
};

static int check_sockets(struct monitor *m)
{
	const struct cgroup *cgroup = m->run.cgroup;

	/* Only cgroup v1 leaves socket buffers out of the memory limit. */
	if (!m->config->hardened || !cgroup->dirs.count ||
	    !cgroup_dir_of(cgroup, "memory")->controllers)
		return 0;
	if (run_sockets_exceed_memory(&m->run))
		run_kill(&m->run, VERDICT_MEMORY_LIMIT);
	return SOCKET_CHECK_MS;
}

/* Each function returns the milliseconds until it is due again, or 0 if it has nothing to check. */
static const struct {
	int (*run)(struct monitor *m);
	int first_ms;
	bool protects; /* it enforces a limit, and so keeps its pace while the container sleeps */
} checks[CHECK_KINDS] = {
	{ disks_check, DISK_FIRST_CHECK_MS },
	{ check_sockets, SOCKET_CHECK_MS, true },
	{ spread_check, SPREAD_CHECK_MS },
};

void checks_start(struct monitor *m)
{
	int64_t now_ms = clock_now_ms();

	for (int i = 0; i < CHECK_KINDS; i++)
		m->checks_due_ms[i] =
			clock_sooner(m->checks_due_ms[i], now_ms + checks[i].first_ms);
	m->activity.seen_ms = m->activity.read_ms = now_ms;
}

void checks_stop(struct monitor *m)
{
	ARRAY_EACH(due_ms, m->checks_due_ms)
		*due_ms = 0;
}

/* Returns whether the container has no process but an init that does nothing. */
static bool is_at_rest(const struct monitor *m)
{
	if (!m->config->idle)
		return false;
	/* A seccomp listener stays open for as long as a process has its filter. */
	CLIENTS_EACH(client, m)
		if (client->role != ROLE_INIT &&
		    (client->listener_fd >= 0 || (client->exec && !client->exec->removed)))
			return false;
	return true;
}

static bool is_asleep(struct monitor *m, int64_t now_ms)
{
	struct activity *activity = &m->activity;

	if (now_ms - activity->read_ms >= ASLEEP_CHECK_MS) {
		uint64_t used_us = cgroup_stat(m->run.cgroup, CGROUP_CPU_TOTAL_US);

		/* With no cgroup there is no figure, and the container counts as awake. */
		if (used_us != activity->used_us || !used_us)
			activity->seen_ms = now_ms;
		activity->used_us = used_us;
		activity->read_ms = now_ms;
	}
	return now_ms - activity->seen_ms >= ASLEEP_AFTER_MS;
}

int64_t checks_run(struct monitor *m)
{
	int64_t now_ms = clock_now_ms(), next_ms = 0;

	if (is_at_rest(m))
		return 0;
	for (int i = 0; i < CHECK_KINDS; i++) {
		int64_t *due_ms = &m->checks_due_ms[i];

		if (*due_ms && now_ms >= *due_ms) {
			int wait_ms = checks[i].run(m);

			if (wait_ms && !checks[i].protects && is_asleep(m, now_ms))
				wait_ms = ASLEEP_CHECK_MS;
			*due_ms = wait_ms ? now_ms + wait_ms : 0;
		}
		next_ms = clock_sooner(next_ms, *due_ms);
	}
	return next_ms;
}
