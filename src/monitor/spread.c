#include "monitor/spread.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cgroup/affinity.h"
#include "cgroup/stats.h"
#include "monitor/internal.h"

enum { MAX_STAT_BYTES = 4 << 20 };

bool spread_choose(const struct spread_sample *sample, const cpu_set_t *allowed, cpu_set_t *cpus)
{
	const int64_t *idle_ms = sample->idle_ms, length_ms = sample->length_ms;
	int64_t others_ms = -sample->used_ms; /* what other processes used of `cpus` */
	int busiest = -1, idlest = -1;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, cpus)) {
			others_ms += length_ms - idle_ms[cpu];
			if (busiest < 0 || idle_ms[cpu] < idle_ms[busiest])
				busiest = cpu;
		} else if (CPU_ISSET(cpu, allowed) &&
			   (idlest < 0 || idle_ms[cpu] > idle_ms[idlest])) {
			idlest = cpu;
		}
	}
	if (busiest < 0 || idlest < 0)
		return false;

	bool competing = others_ms >= length_ms / 4 && idle_ms[busiest] <= length_ms / 5;
	bool mostly_idle = idle_ms[idlest] >= length_ms / 2;
	if (!competing || !mostly_idle)
		return false;
	CPU_CLR(busiest, cpus);
	CPU_SET(idlest, cpus);
	return true;
}

/* Stores each CPU's idle time since boot, from the lines "cpuN USER NICE SYSTEM IDLE IOWAIT". */
static void read_idle_times(int64_t idle_ms[CPU_SETSIZE])
{
	AUTO_ARENA struct arena arena = { 0 };
	struct file_text text = { 0 };

	file_read(&arena, AT_FDCWD, "/proc/stat", MAX_STAT_BYTES, &text, &(struct error){ 0 });
	for (char *line; (line = strsep(&text.data, "\n")) && text_starts(line, "cpu");) {
		int64_t fields[6];

		line += strlen("cpu");
		if (!isdigit((unsigned char)*line))
			continue;
		ARRAY_EACH(field, fields)
			*field = strtoll(line, &line, 10);
		if (fields[0] < CPU_SETSIZE)
			idle_ms[fields[0]] = (fields[4] + fields[5]) * 1000 / sysconf(_SC_CLK_TCK);
	}
}

/* Returns true half of the time, so that two sandboxes on one CPU do not always move together. */
static bool wins_toss(void)
{
	uint8_t byte = 0;
	return getrandom(&byte, 1, GRND_INSECURE) == 1 && byte & 1;
}

/* Ends the interval that began at the last call, and moves the sandbox if that is better. */
static void sample_and_move(struct monitor *m, struct spread_sample *sample)
{
	struct spread_state *state = &m->spread;
	bool has_start = state->idle_is_current;
	cpu_set_t allowed, cpus;

	if (!state->idle_ms)
		state->idle_ms = arena_alloc(m->run.arena, CPU_SETSIZE, sizeof(int64_t));
	read_idle_times(sample->idle_ms);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		sample->idle_ms[cpu] -= state->idle_ms[cpu];
		state->idle_ms[cpu] += sample->idle_ms[cpu];
	}
	if (has_start && sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
	    sched_getaffinity(m->config->init_pid, sizeof cpus, &cpus) == 0 &&
	    spread_choose(sample, &allowed, &cpus) && wins_toss()) {
		cgroup_move_threads(m->run.cgroup, CPU_COUNT(&cpus), &cpus);
		if (m->config->idle) /* such an init may be outside the cgroup */
			sched_setaffinity(m->config->init_pid, sizeof cpus, &cpus);
	}
}

int spread_check(struct monitor *m)
{
	struct spread_state *state = &m->spread;

	if (!m->config->moves_cpus)
		return 0;

	int64_t now_ms = clock_now_ms();
	int64_t used_ms = (int64_t)(cgroup_stat(m->run.cgroup, CGROUP_CPU_TOTAL_US) / 1000);
	struct spread_sample sample = { now_ms - state->time_ms, used_ms - state->used_ms };
	/* A sandbox that used less than 5% of one CPU is not worth moving. */
	bool active = sample.used_ms > SPREAD_CHECK_MS / 20;

	if (active)
		sample_and_move(m, &sample);
	state->idle_is_current = active;
	state->time_ms = now_ms;
	state->used_ms = used_ms;
	return SPREAD_CHECK_MS;
}
