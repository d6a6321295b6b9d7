#include <sys/param.h>

#include "base/text.h"
#include "cmd/sbx-runtime/command.h"

void output_json(struct arena *arena, struct json_writer *out)
{
	fputs(json_finish(out, arena), stdout);
}

void output_table(struct arena *arena, const string_list *cells, size_t columns)
{
	const char **texts = arena_alloc(arena, cells->count, sizeof(char *));
	size_t *widths = arena_alloc(arena, columns, sizeof *widths);

	for (size_t i = 0; i < cells->count; i++) {
		texts[i] = text_printable(arena, cells->items[i]);
		widths[i % columns] = MAX(widths[i % columns], strlen(texts[i]));
	}
	for (size_t i = 0; i < cells->count; i++) {
		if (i % columns == columns - 1)
			printf("%s\n", texts[i]);
		else
			printf("%-*s   ", (int)widths[i % columns], texts[i]);
	}
}

void output_put_text(struct arena *arena, struct json_writer *out, const char *key,
		     const char *text)
{
	json_put_string(out, key, text_printable(arena, text));
}

const char *output_ending(struct arena *arena, const struct result *result,
			  const struct profile *profile, enum limit *kind)
{
	static const struct {
		enum verdict verdict;
		enum limit kind;
		const char *name;
	} endings[] = {
		{ VERDICT_TIMEOUT, LIMIT_TIMEOUT, "timeout" },
		{ VERDICT_CPU_LIMIT, LIMIT_CPU_TIME, "CPU time limit" },
		{ VERDICT_MEMORY_LIMIT, LIMIT_MEMORY, "memory limit" },
		{ VERDICT_OUTPUT_LIMIT, LIMIT_OUTPUT, "output limit" },
	};

	ARRAY_EACH(ending, endings) {
		if (ending->verdict != result->verdict)
			continue;
		*kind = ending->kind;
		return arena_printf(arena, "%s of %s", ending->name,
				    limit_text(arena, *kind, profile_limit(profile, *kind, 0)));
	}
	return NULL;
}
