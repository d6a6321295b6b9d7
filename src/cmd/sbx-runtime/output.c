#include "cmd/sbx-runtime/output.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/text.h"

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

int capture_open(struct capture *capture, struct error *err)
{
	capture->fds[0] = memfd_create("stdout", MFD_CLOEXEC);
	capture->fds[1] = memfd_create("stderr", MFD_CLOEXEC);
	if (capture->fds[0] < 0 || capture->fds[1] < 0)
		return error_sys(err, "make files for the output");
	return 0;
}

void capture_close(struct capture *capture)
{
	ARRAY_EACH(fd, capture->fds)
		fd_drop(fd);
}

struct json_writer *output_begin_result(struct arena *arena, const struct capture *capture,
					const struct result *result, const struct error *failure)
{
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	result_put_output(out, capture->fds);
	result_put(out, failure ? &(struct result)RESULT_INIT : result);
	if (failure)
		output_put_text(arena, out, "error", failure->text);
	return out;
}

const struct ending *output_ending(const struct result *result)
{
	static const struct ending endings[] = {
		{ VERDICT_TIMEOUT, LIMIT_TIMEOUT, "timeout" },
		{ VERDICT_CPU_LIMIT, LIMIT_CPU_TIME, "CPU time limit" },
		{ VERDICT_MEMORY_LIMIT, LIMIT_MEMORY, "memory limit" },
		{ VERDICT_OUTPUT_LIMIT, LIMIT_OUTPUT, "output limit" },
	};

	ARRAY_EACH(ending, endings)
		if (ending->verdict == result->verdict)
			return ending;
	return NULL;
}

const char *output_ending_text(struct arena *arena, const struct ending *ending, uint64_t value)
{
	return arena_printf(arena, "%s of %s", ending->name,
			    limit_text(arena, ending->kind, value));
}
