/* The command `update`, which changes a container's limits. */
#include "base/number.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "json/document.h"

struct options {
	const char *file, *memory, *swap, *reservation, *pids, *blkio_weight;
	const char *shares, *quota, *period, *burst, *idle, *rt_period, *rt_runtime, *cpus, *mems;
};

/* clang-format off */
static const struct flag flags[] = {
	FLAG(options, file, "resources", 'r', "FILE", "linux.resources as JSON; - is standard input"),
	FLAG(options, memory, "memory", 0, "SIZE", "the memory limit"),
	FLAG(options, swap, "memory-swap", 0, "SIZE", "the limit of memory and swap together"),
	FLAG(options, reservation, "memory-reservation", 0, "SIZE", "memory to leave it under pressure"),
	FLAG(options, pids, "pids-limit", 0, "N", "the limit of processes and threads"),
	FLAG(options, shares, "cpu-share", 0, "N", "its relative share of CPU time"),
	FLAG(options, quota, "cpu-quota", 0, "MICROSECONDS", "CPU time in each period"),
	FLAG(options, period, "cpu-period", 0, "MICROSECONDS", "the length of that period"),
	FLAG(options, burst, "cpu-burst", 0, "MICROSECONDS", "unused time that it may save up"),
	FLAG(options, idle, "cpu-idle", 0, "0|1", "run only when nothing else wants to"),
	FLAG(options, rt_runtime, "cpu-rt-runtime", 0, "MICROSECONDS", "real-time CPU in each period"),
	FLAG(options, rt_period, "cpu-rt-period", 0, "MICROSECONDS", "the length of that period"),
	FLAG(options, cpus, "cpuset-cpus", 0, "LIST", "the CPUs to use, such as 0-3,7"),
	FLAG(options, mems, "cpuset-mems", 0, "LIST", "the memory nodes to use"),
	FLAG(options, blkio_weight, "blkio-weight", 0, "N", "its relative share of I/O, 10 to 1000"),
	{ 0 },
};
/* clang-format on */

/* Parses a limit, where -1 means no limit.  Leaves *out unchanged if `text` is NULL. */
static int read_limit(const char *name, const char *text, bool is_size, struct opt_i64 *out,
		      struct error *err)
{
	uint64_t value = UINT64_MAX;

	if (!text)
		return 0;
	if (!text_equal(text, "-1") &&
	    (is_size ? number_parse_size(text, &value, err) :
		       number_parse_count(text, INT64_MAX, &value, err)) < 0)
		return error_wrap(err, "--%s", name);
	*out = (struct opt_i64){ true, (int64_t)value };
	return 0;
}

static int read_count(const char *name, const char *text, uint64_t max, struct opt_u64 *out,
		      struct error *err)
{
	out->set |= text != NULL;
	return text && number_parse_count(text, max, &out->value, err) < 0 ?
		       error_wrap(err, "--%s", name) :
		       0;
}

static int read_flags(const struct options *o, struct oci_resources *r, struct error *err)
{
	struct opt_u64 weight = { 0 }, idle = { 0 };

	TRY(read_limit("memory", o->memory, true /* is_size */, &r->memory.limit, err));
	TRY(read_limit("memory-swap", o->swap, true /* is_size */, &r->memory.swap, err));
	TRY(read_limit("memory-reservation", o->reservation, true /* is_size */,
		       &r->memory.reservation, err));
	TRY(read_limit("pids-limit", o->pids, false /* is_size */, &r->pids.limit, err));
	TRY(read_limit("cpu-quota", o->quota, false /* is_size */, &r->cpu.quota, err));
	TRY(read_limit("cpu-rt-runtime", o->rt_runtime, false /* is_size */,
		       &r->cpu.realtime_runtime, err));
	TRY(read_count("cpu-share", o->shares, INT64_MAX, &r->cpu.shares, err));
	TRY(read_count("cpu-period", o->period, 1000000, &r->cpu.period, err));
	TRY(read_count("cpu-burst", o->burst, INT64_MAX, &r->cpu.burst, err));
	TRY(read_count("cpu-rt-period", o->rt_period, INT64_MAX, &r->cpu.realtime_period, err));
	TRY(read_count("cpu-idle", o->idle, 1, &idle, err));
	TRY(read_count("blkio-weight", o->blkio_weight, 1000, &weight, err));

	if (idle.set)
		r->cpu.idle = (struct opt_i64){ true, (int64_t)idle.value };
	if (weight.set)
		r->block_io.weight = (uint32_t)weight.value;
	r->cpu.cpus = o->cpus ?: r->cpu.cpus;
	r->cpu.mems = o->mems ?: r->cpu.mems;
	return 0;
}

static int update(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	const struct options *options = call->options;
	struct oci_resources resources = { 0 };

	if (options->file)
		TRY(document_load(call->rt->arena, options->file, &oci_resources_schema, &resources,
				  err));
	TRY(read_flags(options, &resources, err));
	TRY(container_open(call->rt, call->operands.items[0], CONTAINER_CHANGE, &c, err));
	return container_update(&c, &resources, err);
}

const struct command command_update = {
	"update",
	"ID",
	"Change a container's limits, within its profile",
	.details =
		"What is left out or 0 stays as it is.  -1 is no limit, or the profile's if it has one.",
	.flags = flags,
	.options_size = sizeof(struct options),
	.min_operands = 1,
	.max_operands = 1,
	.run = update,
};
