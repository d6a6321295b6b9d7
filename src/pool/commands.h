/* The options of a cold sandbox that runs one of a language's commands. */
#pragma once

#include "pool/config.h"

/* Returns the pool's options with the language's variables, and nothing of any request. */
struct sandbox_options commands_for_language(const struct pool_config *config,
					     const struct language_spec *spec);

/* Returns the options for a request's compiler, without its limits. */
struct sandbox_options commands_for_compiler(const struct pool_config *config,
					     const struct request *request);

/* Returns the options for a request's program, with its limits on memory and the stack. */
struct sandbox_options commands_for_program(const struct pool_config *config,
					    const struct request *request);
