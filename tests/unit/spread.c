/* When the monitor moves a pinned sandbox to another CPU. */
#include "monitor/spread.h"

#include "base/number.h"
#include "unit.h"

TEST(sandbox_moves_only_from_a_shared_cpu_to_an_idle_one)
{
	static const struct {
		const char *story, *before, *allowed, *after;
		struct spread_sample sample;
	} rows[] = {
		{ "shares its CPU", "0", "0-3", "2", { 100, 50, { 0, 60, 100, 0 } } },
		{ "has its CPU to itself", "0", "0-3", "0", { 100, 98, { 0, 100, 100, 100 } } },
		{ "is throttled", "0", "0-3", "0", { 100, 20, { 40, 100, 100, 100 } } },
		{ "finds no idle CPU", "0", "0-3", "0", { 100, 50, { 0, 10, 30, 0 } } },
		{ "may not use the idle CPU", "0", "0-1", "0", { 100, 50, { 0, 0, 100, 100 } } },
		{ "shares one of two", "0-1", "0-3", "0,3", { 100, 140, { 10, 0, 0, 90 } } },
	};

	ARRAY_EACH(row, rows) {
		cpu_set_t cpus, allowed, wanted;

		MUST(number_parse_set(row->before, &cpus, err));
		MUST(number_parse_set(row->allowed, &allowed, err));
		MUST(number_parse_set(row->after, &wanted, err));
		bool moved = spread_choose(&row->sample, &allowed, &cpus);
		CHECK(CPU_EQUAL(&cpus, &wanted) && moved == !text_equal(row->before, row->after),
		      "%s", row->story);
	}
}
