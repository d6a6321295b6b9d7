#include "base/number.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct unit {
	/* Lower-case names of the unit.  NULL marks the last row, which is for a bare number. */
	const char *spellings;
	uint64_t scale;
};

static const struct unit sizes[] = {
	{ "b", 1 },
	{ "k kb ki kib", UINT64_C(1) << 10 },
	{ "m mb mi mib", UINT64_C(1) << 20 },
	{ "g gb gi gib", UINT64_C(1) << 30 },
	{ "t tb ti tib", UINT64_C(1) << 40 },
	{ NULL, 1 },
};

static const struct unit durations[] = {
	{ "ms", 1 }, { "s sec", 1000 }, { "m min", 60000 }, { "h", 3600000 }, { NULL, 1000 },
};

static const struct unit cpus[] = { { "m", 1 }, { NULL, 1000 } };

/* Parses decimal digits and returns their end, or NULL if there are none or they overflow. */
static const char *read_digits(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return errno ? NULL : end;
}

int number_parse(const char *text, uint64_t max, uint64_t *out, struct error *err)
{
	uint64_t value = 0;
	const char *end = read_digits(text, &value);

	if (!end || *end || value > max)
		return error_set(err, EINVAL, "\"%.64s\" is not a whole number from 0 to %" PRIu64,
				 text, max);
	*out = value;
	return 0;
}

static const struct unit *find_unit(const char *text, const struct unit *units)
{
	char name[8] = "";
	size_t length = 0;

	text += strspn(text, " ");
	for (; isalpha((unsigned char)*text) && length < sizeof name - 1; text++)
		name[length++] = (char)tolower((unsigned char)*text);
	if (text[strspn(text, " \t\r\n")])
		return NULL;
	for (; units->spellings; units++)
		if (text_has_word(units->spellings, name))
			return units;
	return length ? NULL : units;
}

/*
 * Parses digits with an optional fraction and exponent, and returns their end, or NULL.  The syntax
 * is checked here, because strtold() also takes signs, hexadecimal numbers, "inf" and "nan".
 */
static const char *read_decimal(const char *text, long double *value)
{
	static const char digits[] = "0123456789";
	const char *end = text + strspn(text, digits);
	char *parsed;

	if (*end == '.' && isdigit((unsigned char)end[1]))
		end += 1 + strspn(end + 1, digits);
	if (end == text)
		return NULL;
	if (tolower((unsigned char)*end) == 'e') {
		const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
		if (isdigit((unsigned char)*exponent))
			end = exponent + strspn(exponent, digits);
	}

	errno = 0;
	*value = strtold(text, &parsed);
	if (errno == ERANGE && *value == 0)
		*value = LDBL_MIN; /* too small to represent, but not 0 */
	return parsed == end ? end : NULL;
}

int number_parse_count(const char *text, uint64_t max, uint64_t *out, struct error *err)
{
	long double value = 0;
	const char *end = read_decimal(text, &value);

	if (!end || *end || value > (long double)max || value != (long double)(uint64_t)value)
		return error_set(err, EINVAL, "\"%.64s\" is not a whole number from 0 to %" PRIu64,
				 text, max);
	*out = (uint64_t)value;
	return 0;
}

/*
 * Parses a decimal number and an optional unit.  A fraction rounds up, so that a tiny value never
 * turns into 0, which often means "no limit".  The rounding error of a computed double does not
 * count as a fraction: 0.30000000000000004 seconds are 300 ms.
 */
static bool read_scaled(const char *text, const struct unit *units, uint64_t *out)
{
	long double value = 0;
	const char *end = read_decimal(text + strspn(text, " \t"), &value);
	const struct unit *unit = end ? find_unit(end, units) : NULL;

	if (!unit)
		return false;
	value *= (long double)unit->scale;
	if (value >= (long double)INT64_MAX)
		return false;
	uint64_t whole = (uint64_t)value;
	long double fraction = value - (long double)whole;
	bool rounding_error = fraction < 0.5L && fraction <= value * 4 * DBL_EPSILON;
	*out = rounding_error ? whole : whole + 1;
	return true;
}

static int parse_scaled(const char *text, const struct unit *units, const char *expected,
			uint64_t *out, struct error *err)
{
	if (read_scaled(text, units, out))
		return 0;
	return error_set(err, EINVAL, "\"%.64s\" is not %s", text, expected);
}

int number_parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	return parse_scaled(text, sizes, "a size such as 512m, 512MiB or 1.5G", bytes, err);
}

int number_parse_duration(const char *text, uint64_t *ms, struct error *err)
{
	return parse_scaled(text, durations, "a time such as 10 (seconds), 0.5 or 5m", ms, err);
}

int number_parse_cpus(const char *text, uint64_t *thousandths, struct error *err)
{
	return parse_scaled(text, cpus, "a number of CPUs such as 2 or 0.5", thousandths, err);
}

int number_parse_set(const char *text, cpu_set_t *set, struct error *err)
{
	CPU_ZERO(set);
	for (const char *at = text; at; at++) {
		uint64_t first = 0;
		at = read_digits(at + strspn(at, " "), &first);
		uint64_t last = first;
		if (at && *at == '-')
			at = read_digits(at + 1, &last);
		if (!at || last < first || last >= CPU_SETSIZE)
			break;
		for (; first <= last; first++)
			CPU_SET(first, set);
		at += strspn(at, " ");
		if (!*at)
			return 0;
		if (*at != ',')
			break;
	}
	return error_set(err, EINVAL, "\"%.64s\" is not a list such as 0-3,7 of numbers below %d",
			 text, CPU_SETSIZE);
}

const char *number_size_text(struct arena *arena, uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;

	for (; bytes && bytes % 1024 == 0 && unit + 1 < COUNT_OF(names); unit++)
		bytes /= 1024;
	return arena_printf(arena, "%" PRIu64 "%s", bytes, names[unit]);
}

const char *number_thousandths_text(struct arena *arena, uint64_t thousandths)
{
	return arena_printf(arena, "%.12g", (double)thousandths / 1000);
}
