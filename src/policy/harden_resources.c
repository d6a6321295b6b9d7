/*
 * Applies a profile's defaults and caps to the limits on memory, CPU and processes, for `create`
 * and `update`.  Asking for no limit (-1) counts as leaving the limit unset, so only the profile
 * can turn a limit off.
 */
#include <sys/param.h>

#include "base/number.h"
#include "base/text.h"
#include "policy/internal.h"

enum { DEFAULT_PERIOD = 100000, MAX_PERIOD = 1000000 }; /* the kernel's, in microseconds */

static uint64_t limit_or_zero(struct opt_i64 field)
{
	return field.value > 0 ? (uint64_t)field.value : 0;
}

static struct opt_i64 make_opt(uint64_t value)
{
	return (struct opt_i64){ true, (int64_t)value };
}

/*
 * Removes `key` from linux.resources.unified, and parses its value into `first`: "max" or a number.
 * For cpu.max, a period may follow, which goes to `second`.  `unified` is written after the
 * ordinary fields, so a key that stayed there would override the hardened limit.
 */
static int take_unified(struct hardener *h, struct oci_resources *resources, const char *key,
			struct opt_i64 *first, struct opt_u64 *second, struct error *err)
{
	size_t kept = 0;
	char *rest = NULL;

	LIST_EACH(pair, resources->unified) {
		if (text_equal(pair->key, key))
			rest = arena_printf(h->arena, "%s", pair->value);
		else
			resources->unified.items[kept++] = *pair;
	}
	resources->unified.count = kept;
	if (!rest)
		return 0;

	const char *word = strtok_r(rest, " \n", &rest) ?: "";
	uint64_t value = UINT64_MAX; /* "max", which make_opt() turns into -1 */
	if (!text_equal(word, "max") && number_parse_size(word, &value, err) < 0)
		return error_wrap(err, "linux.resources.unified.%s", key);
	*first = make_opt(value);

	if (second && (word = strtok_r(rest, " \n", &rest))) {
		if (number_parse(word, MAX_PERIOD, &second->value, err) < 0)
			return error_wrap(err, "linux.resources.unified.%s", key);
		second->set = true;
	}
	return 0;
}

/* Caps swap.  `asked_swap` is swap alone, but the config's `swap` is memory and swap together. */
static void limit_swap(struct hardener *h, struct oci_memory *memory, uint64_t asked_swap)
{
	uint64_t limit = limit_or_zero(memory->limit),
		 max = h->profile->max_limits.of[LIMIT_MEMORY];
	uint64_t swap = MIN(asked_swap, (max ?: INT64_MAX) - limit);

	/* Record a change if the config had no limit on swap, or its limit was lowered. */
	if (memory->swap.value == -1 || !limit_or_zero(memory->swap) || swap != asked_swap)
		harden_record_change(h, "linux.resources.memory.swap",
				     asked_swap ? number_size_text(h->arena, asked_swap) :
						  "no limit",
				     swap ? number_size_text(h->arena, swap) : "no swap",
				     asked_swap ? "max_limits cap memory and swap together" :
						  "limits fill in what is unset");
	memory->swap = make_opt(limit + swap);
}

static int limit_memory(struct hardener *h, struct oci_resources *resources, struct error *err)
{
	struct oci_memory *memory = &resources->memory;
	struct opt_i64 unified_swap = { 0 };

	uint64_t asked = limit_or_zero(memory->limit), total = limit_or_zero(memory->swap);
	uint64_t swap = asked && total > asked ? total - asked : 0;
	if (!asked) /* a total of memory and swap is meaningless without a memory limit */
		memory->swap = (struct opt_i64){ 0 };
	if (total && total < asked)
		return 0; /* planning reports this error */

	TRY(take_unified(h, resources, "memory.max", &memory->limit, NULL, err));
	TRY(take_unified(h, resources, "memory.swap.max", &unified_swap, NULL, err));
	if (unified_swap.set) {
		swap = limit_or_zero(unified_swap);
		/* The 1 only marks swap as limited.  limit_swap() stores the real total. */
		memory->swap = unified_swap.value < 0 ? unified_swap : make_opt(1);
	}

	asked = limit_or_zero(memory->limit);
	uint64_t applied = profile_limit(h->profile, LIMIT_MEMORY, asked);
	if (applied != asked)
		harden_note_limit(h, "linux.resources.memory.limit", LIMIT_MEMORY, asked, applied);
	memory->limit = make_opt(applied);
	limit_swap(h, memory, swap);
	return 0;
}

static int limit_cpus(struct hardener *h, struct oci_resources *resources, struct error *err)
{
	struct oci_cpu *cpu = &resources->cpu;

	TRY(take_unified(h, resources, "cpu.max", &cpu->quota, &cpu->period, err));
	uint64_t period = cpu->period.value ?: DEFAULT_PERIOD;
	/* In thousandths of a CPU, rounded up.  MIN() keeps the product from overflowing. */
	uint64_t asked = howmany(MIN(limit_or_zero(cpu->quota), INT64_MAX / 1000) * 1000, period);
	uint64_t applied = profile_limit(h->profile, LIMIT_CPUS, asked);
	if (applied == asked)
		return 0;

	harden_note_limit(h, "linux.resources.cpu.quota", LIMIT_CPUS, asked, applied);
	cpu->period = (struct opt_u64){ true, DEFAULT_PERIOD };
	cpu->quota = make_opt(applied * DEFAULT_PERIOD / 1000);
	cpu->burst.value = MIN(cpu->burst.value, limit_or_zero(cpu->quota));
	return 0;
}

static int limit_pids(struct hardener *h, struct oci_resources *resources, struct error *err)
{
	struct opt_i64 *limit = &resources->pids.limit;

	TRY(take_unified(h, resources, "pids.max", limit, NULL, err));
	uint64_t asked = limit_or_zero(*limit),
		 applied = profile_limit(h->profile, LIMIT_PIDS, asked);
	if (applied != asked)
		harden_note_limit(h, "linux.resources.pids.limit", LIMIT_PIDS, asked, applied);
	*limit = make_opt(applied);
	return 0;
}

static void harden_priorities(struct hardener *h, struct oci_resources *resources)
{
	if (resources->memory.disable_oom_killer.value) {
		harden_record_change(h, "linux.resources.memory.disableOOMKiller", "true", "false",
				     "a memory hog is ended");
		resources->memory.disable_oom_killer.value = false;
	}
	if (resources->cpu.realtime_runtime.value) {
		harden_record_change(h, "linux.resources.cpu.realtimeRuntime",
				     "real-time scheduling", "removed",
				     "no priority over the host");
		resources->cpu.realtime_runtime = (struct opt_i64){ 0 };
	}
}

/*
 * Allows only known keys in linux.resources.unified.  Other cgroup files can take CPUs or I/O away
 * from the host, and each kernel release adds more files.
 */
static int harden_unified(struct hardener *h, pair_list *unified, struct error *err)
{
	static const char harmless[] =
		"cgroup.max.depth cgroup.max.descendants cpu.idle cpu.max cpu.max.burst "
		"cpu.uclamp.max cpu.weight cpu.weight.nice cpuset.cpus cpuset.mems io.bfq.weight "
		"io.max io.weight memory.high memory.low memory.max memory.oom.group "
		"memory.swap.high memory.swap.max memory.zswap.max misc.max pids.max rdma.max";
	size_t kept = 0;

	LIST_EACH(pair, *unified) {
		if (text_equal(pair->key, "memory.min")) /* Kubernetes sends it, so do not fail */
			harden_record_change(h, "linux.resources.unified.memory.min", pair->value,
					     "removed", "no priority over the host");
		else if (text_has_word(harmless, pair->key) || text_starts(pair->key, "hugetlb."))
			unified->items[kept++] = *pair;
		else
			return error_set(
				err, EPERM,
				"linux.resources.unified.%.64s is not a limit that the profile \"%s\" allows; remove it",
				pair->key, h->profile->name);
	}
	unified->count = kept;
	return 0;
}

int harden_resources(struct hardener *h, struct oci_resources *resources, struct error *err)
{
	if (h->profile->hardened) {
		harden_priorities(h, resources);
		TRY(harden_unified(h, &resources->unified, err));
	}
	if (profile_limit(h->profile, LIMIT_MEMORY, 0 /* asked */))
		TRY(limit_memory(h, resources, err));
	if (profile_limit(h->profile, LIMIT_CPUS, 0 /* asked */))
		TRY(limit_cpus(h, resources, err));
	if (profile_limit(h->profile, LIMIT_PIDS, 0 /* asked */))
		TRY(limit_pids(h, resources, err));
	harden_disk_rates(h, resources);
	return 0;
}
