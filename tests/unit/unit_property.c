/* The annotations that set properties of a systemd scope. */
#include "cgroup/unit_property.h"

#include <errno.h>

#include "unit.h"

static int parse(const char *name, const char *value, struct unit_property *property)
{
	return unit_property_parse(arena, FORMAT(UNIT_PROPERTY_PREFIX "%s", name), value, property,
				   err);
}

TEST(unit_properties_are_parsed_and_judged)
{
	static const struct {
		const char *name, *value, *parsed;
		bool harmless;
	} rows[] = {
		/* As CRI-O and Podman send them. */
		{ "TimeoutStopUSec", "uint64 30000000", "TimeoutStopUSec t 30000000 ", true },
		{ "DefaultDependencies", "true", "DefaultDependencies b 1 ", true },
		{ "After", "['crio.service']", "After as 0 crio.service", true },
		{ "KillSignal", "15", "KillSignal i 15 ", true },

		{ "TimeoutStopSec", "1.5", "TimeoutStopUSec t 1500000 ", true },
		{ "TimeoutStopSec", "byte 90", "TimeoutStopUSec t 90000000 ", true },
		{ "TimeoutStopSec", "91", "TimeoutStopUSec t 91000000 ", false },
		{ "TimeoutStopUSec", "@t 0", "TimeoutStopUSec t 0 ", false },
		{ "TimeoutStopUSec", "5", "TimeoutStopUSec i 5 ", false },
		{ "KillSignal", "-1", "KillSignal i -1 ", false },
		{ "DefaultDependencies", "false", "DefaultDependencies b 0 ", false },
		{ "After", "[ 'crio.service', \"a.target\" ]", "After as 0 crio.service|a.target" },
		{ "After", "['']", "After as 0 ", false },
		{ "Wants", "['crio.service']", "Wants as 0 crio.service", false },
		{ "Wants", "@as []", "Wants as 0 ", false },
		{ "Slice", "'-.slice'", "Slice s 0 -.slice", false },
		{ "MemoryMax", "uint64 18446744073709551615", "MemoryMax t -1 ", false },
	};

	ARRAY_EACH(row, rows) {
		struct unit_property p;

		MUST(parse(row->name, row->value, &p));
		assert_string_equal(FORMAT("%s %s %jd %s", p.name, p.type, (intmax_t)p.number,
					   text_join(arena, p.strings.items, p.strings.count, "|")),
				    row->parsed);
		CHECK(unit_property_is_harmless(&p) == row->harmless, "%s=%s", row->name,
		      row->value);
	}
}

TEST(unit_properties_that_are_malformed_are_refused)
{
	static const char *const values[] = { "",          "text",   "'open",    "'a' b",
					      "['a',]",    "['a'",   "[1]",      "['a' 'b']",
					      "'a\\nb'",   "uint64", "byte 256", "uint32 -1",
					      "2147483648" };
	struct unit_property p;

	ARRAY_EACH(value, values)
		REFUSED(parse("Name", *value, &p), EINVAL, "expected a value");
	REFUSED(parse("TimeoutStopSec", "'soon'", &p), EINVAL, "seconds");
	REFUSED(parse("A=B", "1", &p), EINVAL, "name");
	REFUSED(parse("", "1", &p), EINVAL, "name");
}
