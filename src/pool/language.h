/*
 * The interpreters, and how each is made to wait for its script.
 *
 * An interpreter's start-up script loads the preloads, writes one byte to descriptor 3, and
 * continues when it has read one byte back.  If that byte is "b", Python buffers its output as it
 * does without -u.  The script runs inside the sandbox, so what it writes there is not trusted.
 */
#pragma once

#include "sandbox/options.h"

/* A worker of LANGUAGE_NONE has no warm sandbox, and creates what its request needs. */
enum language { LANGUAGE_PYTHON, LANGUAGE_NODE, LANGUAGE_BASH, LANGUAGE_NONE, LANGUAGES };

extern const struct named_value language_names[];

/*
 * Sets the sandbox's command and start-up script.  Each of `preloads` is "MODULE,...", where a Node
 * module is written "node:NAME".
 */
void language_prepare(struct arena *arena, enum language language, const string_list *preloads,
		      struct sandbox_options *sandbox);

/* Does the same for the Python of a template: see template.h. */
void language_prepare_template(struct arena *arena, const string_list *preloads,
			       struct sandbox_options *sandbox);
