/*
 * The monitor's tracking of execs, which are the processes that `exec` adds to a container.  Each
 * has a cgroup below the container's, so its limits hold for all that it starts. Its result is
 * worked out when its first process ends, and its cgroup is removed when the last does.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "cgroup/child.h"
#include "cgroup/stats.h"
#include "monitor/internal.h"

enum {
	MEMORY_CHECK_MS = 25,
	SET_UP_MS = 2000,       /* added to the timeout until the program starts */
	LIMIT_MARGIN = 1 << 20, /* bytes: a peak this close to a memory limit has reached it */
};

struct exec *exec_new(const struct monitor *m, const struct message *message, struct error *err)
{
	const struct cgroup *container = m->run.cgroup;
	struct exec_announcement asked = { 0 };
	struct arena arena = { 0 };

	if (message_object(&arena, message, &exec_announcement_schema, &asked, err) < 0) {
		arena_free(&arena);
		return NULL;
	}

	struct exec *exec = ARENA_NEW(&arena, struct exec);
	struct run *run = &exec->run;
	*exec = (struct exec){ arena, .events_fd = -1, .supervised = asked.supervised };
	exec->cgroup = cgroup_child(&exec->arena, container, asked.cgroup_name, asked.own_memory);
	*run = run_new(&exec->arena, &exec->cgroup, asked.limits);

	run->pids_cgroup = container;
	run->earlier_pids_refused = cgroup_stat(container, CGROUP_PIDS_REFUSED);
	if (!asked.own_memory) {
		run->memory_cgroup = container;
		run->earlier_oom_kills = cgroup_stat(container, CGROUP_OOM_KILLS);
	}
	/* The container's processes could send SIGSTOP to the exec before it reports its start. */
	if (asked.limits.timeout_ms)
		run->deadline_ms = clock_now_ms() + SET_UP_MS + (int64_t)asked.limits.timeout_ms;
	return exec;
}

void exec_started(struct monitor *m, struct exec *exec)
{
	struct run *run = &exec->run;

	run->result.traffic.gateway_died = m->run.result.traffic.gateway_died;
	/*
	 * Set-up may have been so slow that the timeout killed an empty cgroup.  Any other limit
	 * was the program's doing: its output can arrive before this message is read.
	 */
	if (run->killed_for == VERDICT_TIMEOUT) {
		run->killed_for = 0;
		m->run.result.execs_ended.timeout--;
	}
	run_start(run, clock_now_us());
	if (m->run.started_us) /* the checks may have slowed down while the container slept */
		checks_start(m);
	if (run->limits.timeout_ms || run->limits.cpu_time_ms)
		guard_start(m);
}

/* An OOM kill in the exec's cgroup can also come from the container's limit, which holds too. */
static bool has_reached_own_memory_limit(const struct run *run)
{
	uint64_t peak = run->result.peak_memory; /* 0 where the kernel does not keep it */

	return run->limits.memory && (!peak || peak + LIMIT_MARGIN >= run->limits.memory);
}

void exec_exited(struct monitor *m, struct exec *exec, int status)
{
	struct run *run = &exec->run;
	struct result *result = &run->result;

	disks_check(m);
	observe_events_until(m, clock_now_ms());
	run->status = status;
	run_measure(run);

	struct run_facts facts = run_gather_facts(run, m->dir_fd);
	if (!facts.killed_for)
		facts.killed_for = m->run.killed_for; /* the whole container may have been killed */
	verdict_decide(&facts, result);
	if (result->verdict == VERDICT_MEMORY_LIMIT)
		result->container_limit = !has_reached_own_memory_limit(run);
	else if (result->verdict >= VERDICT_TIMEOUT) /* any other limit */
		result->container_limit = !run->killed_for && !facts.overflowed;

	for (int i = 0; i < 2; i++)
		exec->output_at_exit[i] = forwarder_received(&run->streams[i].forwarder);
	exec->result_due = true;
}

/*
 * Returns whether `bytes` have been copied.  End of file is no use for this, since processes that
 * the exec has left running may keep the pipe open.
 */
static bool has_copied(const struct forwarder *forwarder, uint64_t bytes)
{
	return forwarder->start == forwarder->end &&
	       (forwarder->from_fd < 0 || forwarder->broken || forwarder->total >= bytes);
}

void exec_send_result(struct client *client)
{
	struct exec *exec = client->exec;
	struct result *result = &exec->run.result;

	if (!exec->result_due)
		return;
	for (int i = 0; i < 2; i++) {
		const struct forwarder *forwarder = &exec->run.streams[i].forwarder;

		if (!has_copied(forwarder, exec->output_at_exit[i]))
			return;
		if (!result->output_errno)
			result->output_errno = forwarder->failure;
	}
	exec->result_due = false;
	message_send_object(CHANNEL(client->fd), MESSAGE_RESULT, &result_schema, result,
			    &(struct error){ 0 });
}

static void count_ending(struct execs_ended *ended, enum verdict limit)
{
	ended->timeout += limit == VERDICT_TIMEOUT;
	ended->cpu_limit += limit == VERDICT_CPU_LIMIT;
	ended->memory_limit += limit == VERDICT_MEMORY_LIMIT;
	ended->output_limit += limit == VERDICT_OUTPUT_LIMIT;
}

void exec_end(struct monitor *m, struct exec *exec, enum verdict limit)
{
	if (!exec->run.killed_for)
		count_ending(&m->run.result.execs_ended, limit);
	run_kill(&exec->run, limit);
}

int64_t exec_enforce_limits(struct monitor *m, struct exec *exec)
{
	struct run *run = &exec->run;
	bool limits_memory = run->limits.memory && !run->killed_for && !exec->removed;
	enum verdict limit = run_check_limits(run);

	/* At a memory limit the kernel kills one process, and cgroup v1 cannot make it kill all. */
	if (!limit && limits_memory && (run_oom_kills(run) || run_sockets_exceed_memory(run)))
		limit = VERDICT_MEMORY_LIMIT;
	if (!limit)
		return clock_sooner(run_next_check_ms(run),
				    limits_memory ? clock_now_ms() + MEMORY_CHECK_MS : 0);

	/* The exec may have ended in time, with a parent that is slow to send its status. */
	if (limit == VERDICT_TIMEOUT && run->started_us && !run_has_processes(run)) {
		run->deadline_ms = run->cpu_check_ms = 0;
		return 0;
	}
	exec_end(m, exec, limit);
	return 0;
}

/* Adds an exec's OOM kills to what is known about the container, before its cgroup is removed. */
static void note_oom_kills(struct monitor *m, const struct run *run)
{
	/* cgroup v1 counts a kill only in its victim's cgroup, and not in the container's. */
	if (run->memory_cgroup == run->cgroup && run_oom_kills(run)) {
		if (!run->limits.memory)
			m->run.result.limits_hit |= HIT_MEMORY;
		else if (!run->killed_for)
			count_ending(&m->run.result.execs_ended, VERDICT_MEMORY_LIMIT);
	}

	uint64_t kills = run_oom_kills(&m->run);
	if (kills > m->exec_oom_kills) {
		m->exec_oom_kills = kills;
		m->exec_oom_ms = clock_now_ms();
	}
}

void exec_restart_result(struct monitor *m, struct exec *exec)
{
	struct run *run = &exec->run;
	struct result old = run->result;

	note_oom_kills(m, run);
	run->earlier_cpu_us += old.cpu_us;
	run->earlier_oom_kills += run_oom_kills(run);
	run->earlier_pids_refused = cgroup_stat(run->pids_cgroup, CGROUP_PIDS_REFUSED);
	run->status = -1;
	exec->result_due = false;

	/* Keep the lists' memory, since an exec may give any number of results. */
	old.denials.count = old.traffic.refused.count = old.traffic.allowed.count = 0;
	run->result = (struct result){ .denials = old.denials, .traffic = old.traffic };
}

void exec_remove_if_empty(struct monitor *m, struct exec *exec)
{
	if (exec->events_fd < 0)
		exec->events_fd = cgroup_open_events(&exec->cgroup);
	if (cgroup_is_populated(exec->events_fd))
		return;

	note_oom_kills(m, &exec->run);
	fd_drop(&exec->events_fd);
	cgroup_destroy(&exec->cgroup, &(struct error){ 0 });
	exec->run.deadline_ms = exec->run.cpu_check_ms = 0;
	exec->removed = true;
}

void exec_close_finished_streams(struct exec *exec)
{
	ARRAY_EACH(stream, exec->run.streams) {
		/* A stream has no buffer until its pipe has come. */
		if (stream->forwarder.data && forwarder_pollfd(&stream->forwarder).fd < 0) {
			fd_drop(&stream->pipe_fd);
			fd_drop(&stream->forwarder.to_fd);
		}
	}
}

void exec_free(struct exec *exec)
{
	struct arena arena = exec->arena; /* which holds `exec` itself */

	ARRAY_EACH(stream, exec->run.streams)
		fd_drop(&stream->forwarder.to_fd);
	arena_free(&arena);
}
