/* From what was seen to a result. */
#include <signal.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cgroup/stats.h"
#include "kernel/process.h"
#include "monitor/watch.h"

/* An OOM kill that takes init ends the execs too, and they end first. */
enum { SAME_MOMENT_MS = 1000 };

/* The kernel counts no refusals for lack of space, so being seen full stands for one. */
void verdict_sample_disks(struct watch *w)
{
	struct statfs fs;

	LIST_EACH(fd, w->disks)
		if (fstatfs(*fd, &fs) == 0 &&
		    ((fs.f_blocks && !fs.f_bavail) || (fs.f_files && !fs.f_ffree)))
			w->result->limits_hit |= HIT_DISK;
}

uint64_t verdict_cpu_us(const struct watch *w)
{
	return cgroup_stat(w->m->cgroup, CGROUP_CPU_TOTAL_US) - w->parked_cpu_us;
}

void verdict_measure(struct watch *w)
{
	const struct cgroup *cgroup = w->m->cgroup;
	struct result *result = w->result;

	result->wall_us = w->started_us ? (uint64_t)(clock_now_us() - w->started_us) : 0;
	result->cpu_us = verdict_cpu_us(w);
	result->peak_memory = cgroup_stat(cgroup, CGROUP_MEMORY_PEAK);
	if (cgroup_stat(cgroup, CGROUP_PIDS_REFUSED))
		result->limits_hit |= HIT_PIDS;
	verdict_sample_disks(w);
}

static enum verdict reason_for(const struct watch *w, uint64_t oom_kills)
{
	const struct result *result = w->result;
	bool unknown = result->exit_code == RESULT_UNKNOWN;
	uint64_t settled = clock_now_ms() - w->exec_oom_ms > SAME_MOMENT_MS ? w->exec_oom_kills : 0;

	if (forwarder_will_overflow(&w->m->streams[0]) ||
	    forwarder_will_overflow(&w->m->streams[1]))
		return VERDICT_OUTPUT_LIMIT;
	/* A program may end by itself at the very moment of its deadline. */
	if (w->reason && (result->signal == SIGKILL || unknown))
		return w->reason;
	/* A shell passes the death of its child on as an exit status. */
	if (oom_kills > settled && (result->exit_code == 128 + SIGKILL || unknown) &&
	    faccessat(w->m->dir_fd, MONITOR_KILL_MARK, F_OK, 0) < 0)
		return VERDICT_MEMORY_LIMIT;
	return result->signal ? VERDICT_SIGNALED : VERDICT_EXITED;
}

void verdict_decide(struct watch *w)
{
	struct result *result = w->result;
	uint64_t oom_kills = cgroup_stat(w->m->cgroup, CGROUP_OOM_KILLS);

	if (!w->started_us)
		return;
	result->signal = w->status >= 0 && WIFSIGNALED(w->status) ? WTERMSIG(w->status) : 0;
	result->exit_code = w->status < 0 ? RESULT_UNKNOWN : process_shell_status(w->status);
	result->verdict = reason_for(w, oom_kills);

	if (result->verdict >= VERDICT_TIMEOUT)
		result->exit_code =
			result->verdict == VERDICT_TIMEOUT ? RESULT_TIMED_OUT : 128 + SIGKILL;
	if (oom_kills && result->verdict != VERDICT_MEMORY_LIMIT)
		result->limits_hit |= HIT_MEMORY;
}
