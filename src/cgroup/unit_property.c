#include "cgroup/unit_property.h"

#include <ctype.h>
#include <signal.h>

#include "base/number.h"
#include "base/text.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

enum { SECOND_US = 1000000, DEFAULT_STOP_TIMEOUT_US = 90 * SECOND_US };

/* A scope that is ordered after its engine is stopped before the engine is. */
static const char engine_units[] = "containerd.service crio.service docker.service podman.service";

static const struct integer_type {
	const char *keyword, *signature;
	uint64_t max;
	bool is_signed;
} integer_types[] = {
	{ "int32", "i", INT32_MAX, true }, /* the default */
	{ "byte", "y", UINT8_MAX },        { "int16", "n", INT16_MAX, true },
	{ "uint16", "q", UINT16_MAX },     { "uint32", "u", UINT32_MAX },
	{ "int64", "x", INT64_MAX, true }, { "uint64", "t", UINT64_MAX },
};

/* Moves *text past blanks, and past `token` if that comes next.  Returns whether it did come. */
static bool skip(const char **text, const char *token)
{
	*text += strspn(*text, " ");
	if (!text_starts(*text, token))
		return false;
	*text += strlen(token);
	*text += strspn(*text, " ");
	return true;
}

static bool parse_string(struct arena *arena, const char **text, string_list *strings)
{
	char quote = **text;
	const char *end = quote == '\'' || quote == '"' ? strchr(*text + 1, quote) : NULL;

	if (!end || memchr(*text, '\\', (size_t)(end - *text)))
		return false;
	*LIST_PUSH(arena, strings) = arena_printf(arena, "%.*s", (int)(end - *text - 1), *text + 1);
	*text = end + 1;
	return true;
}

/* Parses what follows an array's opening bracket. */
static bool parse_array(struct arena *arena, const char *text, string_list *strings)
{
	while (!skip(&text, "]"))
		if ((strings->count && !skip(&text, ",")) || !parse_string(arena, &text, strings))
			return false;
	return !*text;
}

/* Moves *text past an integer's type, if it names one, and returns the type. */
static const struct integer_type *parse_integer_type(struct arena *arena, const char **text)
{
	ARRAY_EACH(type, integer_types)
		if (skip(text, arena_printf(arena, "%s ", type->keyword)) ||
		    skip(text, arena_printf(arena, "@%s ", type->signature)))
			return type;
	return integer_types;
}

static bool parse_integer(struct arena *arena, const char *text, struct unit_property *property)
{
	const struct integer_type *type = parse_integer_type(arena, &text);
	bool negative = type->is_signed && skip(&text, "-");

	/* A signed type reaches one further below zero than above. */
	if (number_parse(text, type->max + negative, &property->number, &(struct error){ 0 }) < 0)
		return false;
	property->type = type->signature;
	property->number = negative ? -property->number : property->number;
	return true;
}

static bool parse_seconds(struct arena *arena, const char *text, struct unit_property *property)
{
	uint64_t ms = 0;

	parse_integer_type(arena, &text);
	skip(&text, "double ");
	property->type = "t";
	return number_parse_duration(text, &ms, &(struct error){ 0 }) == 0 &&
	       !__builtin_mul_overflow(ms, 1000, &property->number);
}

static bool parse_value(struct arena *arena, const char *text, struct unit_property *property)
{
	if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
		property->type = "b";
		property->number = *text == 't';
		return true;
	}
	skip(&text, "@as ");
	if (skip(&text, "[")) {
		property->type = "as";
		return parse_array(arena, text, &property->strings);
	}
	if (parse_string(arena, &text, &property->strings)) {
		property->type = "s";
		return !*text;
	}
	return parse_integer(arena, text, property);
}

int unit_property_parse(struct arena *arena, const char *key, const char *value,
			struct unit_property *property, struct error *err)
{
	const char *name = key + strlen(UNIT_PROPERTY_PREFIX);
	int stem = (int)strlen(name) - (int)strlen("Sec");

	if (stem < 0 || name[strspn(name, LETTERS)])
		return error_set(err, EINVAL, "annotation %.100s: that is no property's name", key);

	bool in_seconds = stem > 0 && text_equal(name + stem, "Sec") && islower(name[stem - 1]);
	*property = (struct unit_property){
		.name = in_seconds ? arena_printf(arena, "%.*sUSec", stem, name) : name,
	};
	if (in_seconds ? parse_seconds(arena, value, property) :
			 parse_value(arena, value, property))
		return 0;
	return error_set(err, EINVAL, "annotation %.100s: expected %s, found \"%.100s\"", key,
			 in_seconds ? "a number of seconds" :
				      "a value such as true, uint64 5, 'text' or ['a', 'b']",
			 value);
}

static bool is_property(const struct unit_property *property, const char *name, const char *type)
{
	return text_equal(property->name, name) && text_equal(property->type, type);
}

bool unit_property_is_harmless(const struct unit_property *property)
{
	/* systemd takes a timeout of 0 as none. */
	if (is_property(property, "TimeoutStopUSec", "t"))
		return property->number && property->number <= DEFAULT_STOP_TIMEOUT_US;
	if (is_property(property, "KillSignal", "i"))
		return property->number && property->number < NSIG;
	/* Without the default dependencies, a scope is not stopped at shutdown. */
	if (is_property(property, "DefaultDependencies", "b"))
		return property->number;

	LIST_EACH(unit, property->strings)
		if (!text_has_word(engine_units, *unit))
			return false;
	return is_property(property, "After", "as");
}
