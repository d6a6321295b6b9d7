#include "monitor/run.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cgroup/child.h"
#include "cgroup/stats.h"
#include "kernel/process.h"
#include "monitor/client.h"

enum { SHORTEST_CPU_CHECK_MS = 5 };

struct run run_new(struct arena *arena, const struct cgroup *cgroup, struct run_limits limits)
{
	struct run run = {
		.arena = arena,
		.cgroup = cgroup,
		.memory_cgroup = cgroup,
		.pids_cgroup = cgroup,
		.pidfd = -1,
		.limits = limits,
		.status = -1,
		.result = RESULT_INIT,
	};

	ARRAY_EACH(stream, run.streams)
		*stream = (struct run_stream){ { .from_fd = -1, .to_fd = -1 }, .pipe_fd = -1 };
	return run;
}

void run_add_pipe(struct run *run, int index, int pipe_fd)
{
	struct run_stream *stream = &run->streams[index];

	stream->pipe_fd = stream->forwarder.from_fd = pipe_fd;
	stream->forwarder.data = arena_alloc(run->arena, 1, FORWARDER_BUFFER);
	stream->forwarder.limit = run->limits.output;
}

void run_start(struct run *run, int64_t started_us)
{
	int64_t timeout_ms = (int64_t)run->limits.timeout_ms;

	run->started_us = started_us;
	run->deadline_ms = timeout_ms ? howmany(started_us, 1000) + timeout_ms : 0;
	run->cpu_check_ms = run->limits.cpu_time_ms ? clock_now_ms() : 0;
}

void run_kill(struct run *run, enum verdict limit)
{
	struct error ignored;

	if (!run->killed_for)
		run->killed_for = limit;
	run->deadline_ms = run->cpu_check_ms = 0;
	cgroup_kill(run->cgroup, &ignored);
	if (run->pidfd >= 0)
		process_signal(run->pidfd, SIGKILL, &ignored);
}

bool run_has_processes(const struct run *run)
{
	AUTO_FD int events_fd = cgroup_open_events(run->cgroup);

	return cgroup_is_populated(events_fd);
}

static uint64_t cpu_used_us(const struct run *run)
{
	return cgroup_stat(run->cgroup, CGROUP_CPU_TOTAL_US) - run->earlier_cpu_us;
}

/*
 * The kernel has no timer on a cgroup's CPU time.  So the next check is at the earliest moment at
 * which all CPUs together could have used up what is left.
 */
static bool is_out_of_cpu_time(struct run *run, int64_t now_ms)
{
	int64_t left_ms = (int64_t)run->limits.cpu_time_ms - (int64_t)(cpu_used_us(run) / 1000);

	run->cpu_check_ms = now_ms + MAX(left_ms / get_nprocs_conf(), SHORTEST_CPU_CHECK_MS);
	return left_ms <= 0;
}

enum verdict run_check_limits(struct run *run)
{
	int64_t now_ms = clock_now_ms();

	if (run->killed_for)
		return 0;
	if (run->streams[0].forwarder.overflowed || run->streams[1].forwarder.overflowed)
		return VERDICT_OUTPUT_LIMIT;
	if (run->deadline_ms && now_ms >= run->deadline_ms)
		return VERDICT_TIMEOUT;
	if (run->cpu_check_ms && now_ms >= run->cpu_check_ms && is_out_of_cpu_time(run, now_ms))
		return VERDICT_CPU_LIMIT;
	return 0;
}

int64_t run_next_check_ms(const struct run *run)
{
	return run->killed_for ? 0 : clock_sooner(run->deadline_ms, run->cpu_check_ms);
}

uint64_t run_oom_kills(const struct run *run)
{
	uint64_t kills = cgroup_stat(run->memory_cgroup, CGROUP_OOM_KILLS);

	return kills - MIN(kills, run->earlier_oom_kills);
}

bool run_sockets_exceed_memory(const struct run *run)
{
	const struct cgroup *cgroup = run->memory_cgroup;
	uint64_t used = cgroup_stat(cgroup, CGROUP_V1_SOCKET_USAGE);

	if (!used)
		return false;
	uint64_t limit = cgroup_stat(cgroup, CGROUP_V1_MEMORY_AND_SWAP_LIMIT) ?:
				 cgroup_stat(cgroup, CGROUP_MEMORY_LIMIT);
	if (!limit || used + cgroup_stat(cgroup, CGROUP_MEMORY_USAGE) <= limit)
		return false;

	/* Leave out the caches, which the kernel would reclaim. */
	used += cgroup_stat(cgroup, CGROUP_V1_ACTIVE_ANON) +
		cgroup_stat(cgroup, CGROUP_V1_INACTIVE_ANON) +
		cgroup_stat(cgroup, CGROUP_V1_UNEVICTABLE);
	return used > limit;
}

void run_measure(struct run *run)
{
	struct result *result = &run->result;

	result->wall_us = run->started_us ? (uint64_t)(clock_now_us() - run->started_us) : 0;
	result->cpu_us = cpu_used_us(run);
	if (run->memory_cgroup == run->cgroup)
		result->peak_memory = cgroup_stat(run->cgroup, CGROUP_MEMORY_PEAK) +
				      cgroup_stat(run->cgroup, CGROUP_V1_SOCKET_PEAK);
	if (cgroup_stat(run->pids_cgroup, CGROUP_PIDS_REFUSED) > run->earlier_pids_refused)
		result->limits_hit |= HIT_PIDS;
}

struct run_facts run_gather_facts(const struct run *run, int dir_fd)
{
	uint64_t oom_kills = run_oom_kills(run);

	return (struct run_facts){
		.started = run->started_us,
		.status = run->status,
		.killed_for = run->killed_for,
		.overflowed = run->killed_for == VERDICT_OUTPUT_LIMIT ||
			      forwarder_will_overflow(&run->streams[0].forwarder) ||
			      forwarder_will_overflow(&run->streams[1].forwarder),
		.oom_kills = oom_kills,
		.oom_exit_code = run->limits.oom_exit_code,
		.killed_by_command =
			oom_kills && faccessat(dir_fd, MONITOR_KILL_MARK, F_OK, 0) == 0,
	};
}

int run_drain(struct run *run)
{
	ARRAY_EACH(stream, run->streams)
		forwarder_drain(&stream->forwarder, FORWARDER_DRAIN_READS);
	return run->streams[0].forwarder.failure ?: run->streams[1].forwarder.failure;
}
