/* The programs that run cells: cell.py, cell.js and cell.sh.  docs/cells.md has their protocol. */
#pragma once

#include "plan/plan.h"

/* Appends the programs' files, which every workspace has in its root. */
void interpreter_add_files(struct arena *arena, plan_files *files);

/* Gives the command that runs cells of `language`. */
int interpreter_command(struct arena *arena, const char *language, string_list *args,
			struct error *err);
