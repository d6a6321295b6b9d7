#include "cmd/sbx-systemd/properties.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/number.h"
#include "base/text.h"
#include "cgroup/unit_property.h"

enum { SECOND_US = 1000000, PERCENT_US = SECOND_US / 100, DEFAULT_PERIOD_US = 100000 };

/* Appends the property `name`, given the `value` that is written to the cgroup file. */
typedef int converter(sd_bus_message *message, const char *name, char *value);

static int read_number(const char *text, uint64_t *number)
{
	*number = UINT64_MAX;
	if (text_equal(text, "max"))
		return 0;
	return number_parse_size(text ?: "", number, &(struct error){ 0 });
}

static int put_number(sd_bus_message *message, const char *name, uint64_t number)
{
	return sd_bus_message_append(message, "(sv)", name, "t", number);
}

static int as_number(sd_bus_message *message, const char *name, char *value)
{
	uint64_t number;

	TRY(read_number(value, &number));
	return put_number(message, name, number);
}

/* Converts pids.max, adding one for the holder process, which is in the scope too. */
static int as_tasks(sd_bus_message *message, const char *name, char *value)
{
	uint64_t number;

	TRY(read_number(value, &number));
	return put_number(message, name, number == UINT64_MAX ? number : number + 1);
}

/*
 * Converts cpu.max, rounding up to a whole percent.  systemd saves a quota in whole percent, and
 * would round it down at the next reload.
 */
static int as_quota(sd_bus_message *message, const char *name, char *value)
{
	uint64_t quota, period = DEFAULT_PERIOD_US;

	TRY(read_number(strsep(&value, " "), &quota));
	if (value)
		TRY(read_number(value, &period));
	if (!period || period > SECOND_US)
		return -ERANGE;
	TRY(put_number(message, "CPUQuotaPeriodUSec", period));
	return put_number(message, name,
			  quota > UINT64_MAX / SECOND_US ?
				  UINT64_MAX :
				  roundup(howmany(quota * SECOND_US, period), PERCENT_US));
}

/*
 * Converts cpu.idle.  To systemd, weight 0 means idle and UINT64_MAX the default, which a later
 * cpu.weight setting replaces.
 */
static int as_idle(sd_bus_message *message, const char *name, char *value)
{
	return put_number(message, name, text_equal(value, "0") ? UINT64_MAX : 0);
}

static int as_cpu_set(sd_bus_message *message, const char *name, char *value)
{
	cpu_set_t set = { 0 };

	if (*value)
		TRY(number_parse_set(value, &set, &(struct error){ 0 }));
	TRY(sd_bus_message_open_container(message, 'r', "sv"));
	TRY(sd_bus_message_append(message, "s", name));
	TRY(sd_bus_message_open_container(message, 'v', "ay"));
	TRY(sd_bus_message_append_array(message, 'y', &set, sizeof set));
	TRY(sd_bus_message_close_container(message));
	return sd_bus_message_close_container(message);
}

/* Converts io.weight: "WEIGHT", "default WEIGHT" or "MAJOR:MINOR WEIGHT". */
static int as_io_weight(sd_bus_message *message, const char *name, char *value)
{
	const char *device = strchr(value, ' ') ? strsep(&value, " ") : "default";
	char path[64];
	uint64_t weight;

	if (text_equal(device, "default"))
		return as_number(message, name, value);
	TRY(read_number(text_equal(value, "default") ? "100" : value, &weight));
	snprintf(path, sizeof path, "/dev/block/%s", device);
	return sd_bus_message_append(message, "(sv)", "IODeviceWeight", "a(st)", 1, path, weight);
}

/*
 * The files that are also set on the scope.  Weights and memory protections are relative to sibling
 * cgroups, so they would have no effect on the container's cgroup alone.
 */
static const struct {
	const char *file, *name;
	converter *convert;
} properties[] = {
	{ "memory.max", "MemoryMax", as_number },
	{ "memory.high", "MemoryHigh", as_number },
	{ "memory.low", "MemoryLow", as_number },
	{ "memory.min", "MemoryMin", as_number },
	{ "memory.swap.max", "MemorySwapMax", as_number },
	{ "cpu.max", "CPUQuotaPerSecUSec", as_quota },
	{ "cpu.weight", "CPUWeight", as_number },
	{ "cpu.idle", "CPUWeight", as_idle },
	{ "cpuset.cpus", "AllowedCPUs", as_cpu_set },
	{ "cpuset.mems", "AllowedMemoryNodes", as_cpu_set },
	{ "io.weight", "IOWeight", as_io_weight },
	{ "pids.max", "TasksMax", as_tasks },
};

static int put_value(sd_bus_message *message, const struct unit_property *property)
{
	switch (*property->type) {
	case 'a':
		return sd_bus_message_append_strv(message, (char **)property->strings.items);
	case 's':
		return sd_bus_message_append(message, "s", property->strings.items[0]);
	case 'x':
	case 't':
		return sd_bus_message_append(message, property->type, property->number);
	default: /* a variadic argument of any narrower type is passed as an int */
		return sd_bus_message_append(message, property->type, (int)property->number);
	}
}

static int put_annotation(struct arena *arena, sd_bus_message *message, const char *key,
			  const char *value)
{
	struct unit_property property;

	TRY(unit_property_parse(arena, key, value, &property, &(struct error){ 0 }));
	TRY(sd_bus_message_open_container(message, 'r', "sv"));
	TRY(sd_bus_message_append(message, "s", property.name));
	TRY(sd_bus_message_open_container(message, 'v', property.type));
	TRY(put_value(message, &property));
	TRY(sd_bus_message_close_container(message));
	return sd_bus_message_close_container(message);
}

int properties_append(struct arena *arena, sd_bus_message *message, const char *setting)
{
	char *value = arena_printf(arena, "%s", setting);
	const char *file = strsep(&value, "=");

	if (value && text_starts(file, UNIT_PROPERTY_PREFIX))
		return put_annotation(arena, message, file, value);
	ARRAY_EACH(property, properties)
		if (value && text_equal(file, property->file))
			return property->convert(message, property->name, value);
	return 0;
}
