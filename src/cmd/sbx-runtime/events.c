/* The command `events`, which prints statistics and OOM kills in runc's format. */
#include <sys/param.h>

#include "base/clock.h"
#include "cgroup/stats.h"
#include "cmd/sbx-runtime/command.h"
#include "kernel/process.h"

/* An engine may remove the cgroup as soon as init ends, so its OOM kills are counted often. */
enum { DEFAULT_INTERVAL_MS = 5000, OOM_POLL_MS = 100 };

struct options {
	const char *interval;
	bool stats;
};

static struct json_writer *begin_event(const struct container *c, const char *type)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	json_put_string(out, "type", type);
	json_put_string(out, "id", c->id);
	return out;
}

static int end_event(struct json_writer *out, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	json_close_object(out);
	output_json(&arena, out);
	return fflush(stdout) == 0 ? 0 : error_sys(err, "write an event");
}

/* runc's format has CPU times in nanoseconds. */
static void put_cpu(struct json_writer *out, const struct cgroup *cgroup)
{
	json_open_object(out, "cpu");
	json_open_object(out, "usage");
	json_put_unsigned(out, "total", cgroup_stat(cgroup, CGROUP_CPU_TOTAL_US) * 1000);
	json_put_unsigned(out, "kernel", cgroup_stat(cgroup, CGROUP_CPU_SYSTEM_US) * 1000);
	json_put_unsigned(out, "user", cgroup_stat(cgroup, CGROUP_CPU_USER_US) * 1000);
	json_close_object(out);
	json_open_object(out, "throttling");
	json_put_unsigned(out, "periods", cgroup_stat(cgroup, CGROUP_CPU_PERIODS));
	json_put_unsigned(out, "throttledPeriods",
			  cgroup_stat(cgroup, CGROUP_CPU_THROTTLED_PERIODS));
	json_close_object(out);
	json_close_object(out);
}

static void put_memory(struct json_writer *out, const struct cgroup *cgroup)
{
	json_open_object(out, "memory");
	json_put_unsigned(out, "cache", cgroup_stat(cgroup, CGROUP_MEMORY_CACHE));
	json_open_object(out, "usage");
	json_put_unsigned(out, "limit", cgroup_stat(cgroup, CGROUP_MEMORY_LIMIT));
	json_put_unsigned(out, "usage", cgroup_stat(cgroup, CGROUP_MEMORY_USAGE));
	json_put_unsigned(out, "max", cgroup_stat(cgroup, CGROUP_MEMORY_PEAK));
	json_close_object(out);
	json_close_object(out);
}

static int print_stats(const struct container *c, struct error *err)
{
	const struct cgroup *cgroup = &c->record.cgroup;
	uint64_t pids_limit = cgroup_stat(cgroup, CGROUP_PIDS_LIMIT);
	struct json_writer *out = begin_event(c, "stats");

	json_open_object(out, "data");
	put_cpu(out, cgroup);
	put_memory(out, cgroup);
	json_open_object(out, "pids");
	json_put_unsigned(out, "current", cgroup_stat(cgroup, CGROUP_PIDS_CURRENT));
	if (pids_limit && pids_limit != UINT64_MAX)
		json_put_unsigned(out, "limit", pids_limit);
	json_close_object(out);
	json_close_object(out);
	return end_event(out, err);
}

static int follow(const struct container *c, int64_t interval_ms, struct error *err)
{
	uint64_t kills = cgroup_stat(&c->record.cgroup, CGROUP_OOM_KILLS);

	for (int64_t next_ms = clock_now_ms() + interval_ms;;) {
		bool ended =
			process_wait_until(c->pidfd, MIN(next_ms, clock_now_ms() + OOM_POLL_MS));

		for (uint64_t now = cgroup_stat(&c->record.cgroup, CGROUP_OOM_KILLS); kills < now;
		     kills++)
			TRY(end_event(begin_event(c, "oom"), err));
		if (ended)
			return 0;
		if (clock_now_ms() >= next_ms) {
			TRY(print_stats(c, err));
			next_ms = clock_now_ms() + interval_ms;
		}
	}
}

static int events(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	const struct options *options = call->options;
	uint64_t interval_ms = DEFAULT_INTERVAL_MS;

	if (options->interval &&
	    limit_parse(LIMIT_TIMEOUT, options->interval, &interval_ms, err) < 0)
		return error_wrap(err, "--interval");
	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_READ, &c, err));
	TRY(container_require_alive(&c, err));
	TRY(cgroup_require(&c.record.cgroup, err));
	/* "--interval none" gives 0, which becomes 24 days. */
	return options->stats ? print_stats(&c, err) :
				follow(&c, (int64_t)interval_ms ?: INT32_MAX, err);
}

static const struct flag flags[] = {
	FLAG(options, interval, "interval", 0, "TIME", "between statistics (default 5s), or none"),
	FLAG(options, stats, "stats", 0, NULL, "print the statistics once"),
	{ 0 },
};

const struct command command_events = {
	"events",
	"ID",
	"Print a container's statistics and OOM kills, one JSON object a line",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.run = events,
};
