/* The cgroup of each exec: its limits hold for all that it starts, and it goes when it is empty. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "cgroup/child.h"
#include "cgroup/stats.h"
#include "monitor/watch.h"

enum { MEMORY_CHECK_MS = 25, SET_UP_MS = 2000 };

static struct cgroup cgroup_of(struct arena *arena, const struct watch *w,
			       const struct source *source)
{
	return cgroup_child(arena, w->m->cgroup, source->exec.name, source->exec.memory);
}

/* The container's processes can stop it before it says that it has started. */
void exec_announced(struct source *source, const struct notice *notice)
{
	source->exec = *notice;
	if (notice->timeout_ms)
		source->deadline_ms = clock_now_ms() + SET_UP_MS + (int64_t)notice->timeout_ms;
}

void exec_begin(struct watch *w, struct source *source)
{
	if (!source->exec.timeout_ms)
		return;
	source->ended_by_us = false; /* a set-up so slow that we killed an empty cgroup */
	source->deadline_ms = clock_now_ms() + 1 + (int64_t)source->exec.timeout_ms;
	watch_guard(w);
}

void exec_launched(struct watch *w, struct source *source)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup cgroup = cgroup_of(&arena, w, source);

	source->kind = SOURCE_EXEC;
	source->fd = cgroup_open_events(&cgroup);
	exec_changed(w, source);
}

static bool ran_out_of_memory(const struct source *source, const struct cgroup *cgroup)
{
	return source->exec.memory && cgroup_stat(cgroup, CGROUP_OOM_KILLS);
}

void exec_changed(struct watch *w, struct source *source)
{
	if (cgroup_is_populated(source->fd))
		return;

	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup cgroup = cgroup_of(&arena, w, source);

	w->result->exec_memory_kills += !source->ended_by_us && ran_out_of_memory(source, &cgroup);
	fd_drop(&source->fd);
	cgroup_destroy(&cgroup, &(struct error){ 0 });

	uint64_t kills = cgroup_stat(w->m->cgroup, CGROUP_OOM_KILLS);
	if (kills > w->exec_oom_kills) {
		w->exec_oom_kills = kills;
		w->exec_oom_ms = clock_now_ms();
	}
}

int64_t exec_check(struct watch *w, struct source *source, int64_t now_ms)
{
	bool late = source->deadline_ms && now_ms >= source->deadline_ms;

	if (source->ended_by_us)
		return 0;
	if (!late && !source->exec.memory)
		return source->deadline_ms;

	/* The kernel kills one process at a memory limit, and cgroup v1 cannot make that all. */
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup cgroup = cgroup_of(&arena, w, source);
	if (!late && !ran_out_of_memory(source, &cgroup))
		return clock_sooner(source->deadline_ms, now_ms + MEMORY_CHECK_MS);

	cgroup_kill(&cgroup, &(struct error){ 0 });
	source->ended_by_us = true;
	(*(late ? &w->result->exec_timeouts : &w->result->exec_memory_kills))++;
	return 0;
}
