/*
 * The interpreters, and how each is made to wait for its script.
 *
 * Its start-up script loads the preloads, writes one byte to descriptor 3, and goes on when it
 * has read one.  All else that it might say is ignored, since it runs inside the sandbox.
 */
#pragma once

#include "sandbox/options.h"

enum language { LANGUAGE_PYTHON, LANGUAGE_NODE, LANGUAGE_BASH, LANGUAGES };

extern const struct named_value language_names[];

/* The file in SANDBOX_HOME that a request's code becomes. */
const char *language_script(enum language language);

/* Sets the command.  Each of `preloads` is "MODULE,...", where a module of Node's is "node:NAME".
 */
void language_prepare(struct arena *arena, enum language language, const string_list *preloads,
		      struct sandbox_options *sandbox);
