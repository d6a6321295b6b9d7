#include "workspace/interpreter.h"

#include "base/embed.h"
#include "base/text.h"

EMBED(cell_python, "workspace/cell.py");
EMBED(cell_node, "workspace/cell.js");
EMBED(cell_bash, "workspace/cell.sh");

/*
 * Without its option, Node aborts when an interrupt arrives in a timer's callback.  The suffix .cjs
 * keeps a /package.json from making its script an ES module.
 */
static const struct {
	const char *language, *program, *option;
	struct plan_file file;
} interpreters[] = {
	{ "python", "python3", NULL, { "/.sbx/cell.py", cell_python } },
	{ "node", "node", "--no-force-async-hooks-checks", { "/.sbx/cell.cjs", cell_node } },
	{ "bash", "bash", NULL, { "/.sbx/cell.sh", cell_bash } },
};

void interpreter_add_files(struct arena *arena, plan_files *files)
{
	ARRAY_EACH(interpreter, interpreters)
		*LIST_PUSH(arena, files) = interpreter->file;
}

int interpreter_command(struct arena *arena, const char *language, string_list *args,
			struct error *err)
{
	ARRAY_EACH(interpreter, interpreters) {
		if (!text_equal(interpreter->language, language))
			continue;
		*LIST_PUSH(arena, args) = interpreter->program;
		if (interpreter->option)
			*LIST_PUSH(arena, args) = interpreter->option;
		*LIST_PUSH(arena, args) = interpreter->file.path;
		return 0;
	}
	return error_set(err, EINVAL, "cells are in python, node or bash, and not \"%.64s\"",
			 language);
}
