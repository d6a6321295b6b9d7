/* Parses a command's options and prints their help, from its table of flags. */
#include <getopt.h>
#include <limits.h>

#include "base/number.h"
#include "base/text.h"
#include "cmd/sbx-runtime/command.h"
#include "kernel/fds.h"

/* getopt_long() returns FIRST_LONG + N for the long form of flag N, which no letter can equal. */
enum { MAX_FLAGS = 64, FIRST_LONG = 256, HELP_COLUMN = 30 };

struct tables {
	struct option longs[MAX_FLAGS + 2];
	char letters[2 * MAX_FLAGS + 4];
};

static void fill_tables(const struct command *command, struct tables *t)
{
	/* "-" hands operands over in order, and "+" stops at the first. */
	char *end = stpcpy(t->letters,
			   command->ends_at_operand && !command->names_first ? "+:h" : "-:h");
	int count = 0;

	for (const struct flag *flag = command->flags; flag && flag->name; flag++, count++) {
		bool takes_value = flag->kind != FLAG_SWITCH;

		t->longs[count] =
			(struct option){ flag->name,
					 takes_value ? required_argument : optional_argument, NULL,
					 FIRST_LONG + count };
		if (flag->letter)
			*end++ = flag->letter;
		if (flag->letter && takes_value)
			*end++ = ':';
	}
	t->longs[count] = (struct option){ "help", no_argument, NULL, 'h' };
}

static const struct flag *flag_of(const struct command *command, int code)
{
	for (const struct flag *flag = command->flags; flag && flag->name; flag++)
		if (code == flag->letter || code == FIRST_LONG + (flag - command->flags))
			return flag;
	return NULL;
}

static int store(struct arena *arena, const struct flag *flag, const char *value, void *options,
		 struct error *err)
{
	void *member = (char *)options + flag->offset;

	if (flag->kind == FLAG_LIST)
		*LIST_PUSH(arena, (string_list *)member) = value;
	else if (flag->kind == FLAG_TEXT)
		*(const char **)member = value;
	else if (!value || text_has_word("true false", value))
		*(bool *)member = !text_equal(value, "false");
	else
		return error_set(err, EINVAL, "--%s takes only =true or =false", flag->name);
	return 0;
}

static int check_operands(const struct command *command, const string_list *operands,
			  struct error *err)
{
	if (operands->count < (size_t)command->min_operands)
		return error_set(err, EINVAL, "expected %s", command->operands);
	if (command->max_operands != ANY_NUMBER && operands->count > (size_t)command->max_operands)
		return error_set(err, EINVAL, "unexpected argument \"%.64s\"",
				 operands->items[command->max_operands]);
	return 0;
}

int options_parse(struct arena *arena, const struct command *command, char **argv, void *options,
		  string_list *operands, struct error *err)
{
	struct tables t = { 0 };
	int argc = 0;

	while (argv[argc])
		argc++;
	fill_tables(command, &t);
	optind = 0; /* unlike 1, this makes glibc reset all of getopt's state */
	for (int code, at = 1; (code = getopt_long(argc, argv, t.letters, t.longs, NULL)) != -1;
	     at = optind) {
		const struct flag *flag = flag_of(command, code);

		if (code == 'h')
			return OPTIONS_HELP;
		if (code == ':')
			/* Podman detects an option by runc's wording of this error. */
			return error_set(err, EINVAL,
					 "%.64s needs a value (flag needs an argument)", argv[at]);
		if (code == 1) /* an operand: see "-" in fill_tables() */
			*LIST_PUSH(arena, operands) = optarg;
		else if (flag)
			TRY(store(arena, flag, optarg, options, err));
		else
			return error_set(err, EINVAL, "unknown option %.64s", argv[at]);
		if (command->names_first && operands->count > 1)
			break;
	}
	while (optind < argc)
		*LIST_PUSH(arena, operands) = argv[optind++];
	return check_operands(command, operands, err);
}

void options_print(const struct flag *flags)
{
	printf("\nOptions:\n");
	for (const struct flag *flag = flags; flag && flag->name; flag++) {
		int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

		width += printf("--%s %s", flag->name, flag->value ?: "");
		printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", flag->help);
	}
	printf("%-*s show this help\n", HELP_COLUMN, "  -h, --help");
}

int options_preserved_fds(const char *text, int *count, struct error *err)
{
	uint64_t value = 0;

	if (text && number_parse(text, INT_MAX / 2, &value, err) < 0)
		return error_wrap(err, "--preserve-fds");
	*count = (int)value;
	return fds_check_preserved(*count, err);
}

int options_format(const char *text, bool *json, struct error *err)
{
	*json = text_equal(text, "json");
	if (text && !*json && !text_equal(text, "table"))
		return error_set(err, EINVAL, "--format: expected table or json, found \"%.64s\"",
				 text);
	return 0;
}
