/*
 * Properties of a container's systemd scope that come from the bundle.  As with runc, the
 * annotation "org.systemd.property.NAME" sets NAME, and its value is in GVariant's text format.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define UNIT_PROPERTY_PREFIX "org.systemd.property."

struct unit_property {
	const char *name;
	const char *type;    /* a D-Bus signature: "b", an integer type's, "s" or "as" */
	uint64_t number;     /* a boolean or an integer; a negative one in two's complement */
	string_list strings; /* a string, or the items of an array */
};

/*
 * Parses an annotation whose `key` starts with UNIT_PROPERTY_PREFIX.  The value may be a boolean,
 * an integer with an optional type ("uint64 5", "@t 5"), a quoted string without escapes, or an
 * array of such strings.  A name such as "TimeoutStopSec" takes a number of seconds, and becomes
 * "TimeoutStopUSec".
 */
int unit_property_parse(struct arena *arena, const char *key, const char *value,
			struct unit_property *property, struct error *err);

/*
 * Returns whether a property may come from an untrusted image.  Those that may only control how the
 * scope is stopped, and cannot delay that beyond systemd's default timeout.
 */
bool unit_property_is_harmless(const struct unit_property *property);
