#include "pool/commands.h"

#include <inttypes.h>
#include <string.h>

/* A later variable overrides an earlier one of the same name. */
struct sandbox_options commands_for_language(const struct pool_config *config,
					     const struct language_spec *spec)
{
	struct arena *arena = config->rt->arena;
	struct sandbox_options options = config->sandbox;

	options.env = (string_list){ 0 };
	LIST_EACH(variable, spec->env)
		*LIST_PUSH(arena, &options.env) =
			arena_printf(arena, "%s=%s", variable->key, variable->value);
	LIST_EACH(variable, config->sandbox.env)
		*LIST_PUSH(arena, &options.env) = *variable;
	return options;
}

static struct sandbox_options for_request(const struct pool_config *config,
					  const struct request *request, const string_list *command,
					  const char *workdir)
{
	struct arena *arena = config->rt->arena;
	const char *name = request->script.name, *dot = strrchr(name, '.');
	struct sandbox_options options = commands_for_language(config, request->spec);
	struct language_values values = {
		.file = workdir ? arena_printf(arena, SANDBOX_HOME "/%s", name) : name,
		.stem = dot ? arena_copy_text(arena, name, (size_t)(dot - name)) : name,
		.memory_mb = arena_printf(arena, "%" PRIu64, request->memory >> 20),
	};

	if (request->stack)
		values.stack_kb = arena_printf(arena, "%" PRIu64, request->stack >> 10);
	options.args = language_spec_expand(arena, command, &values);
	LIST_EACH(variable, request->env)
		*LIST_PUSH(arena, &options.env) = *variable;
	return options;
}

struct sandbox_options commands_for_compiler(const struct pool_config *config,
					     const struct request *request)
{
	return for_request(config, request, &request->spec->compile, NULL /* workdir */);
}

struct sandbox_options commands_for_program(const struct pool_config *config,
					    const struct request *request)
{
	struct arena *arena = config->rt->arena;
	const struct language_spec *spec = request->spec;
	bool for_cases = request->has_cases && spec->run_case.count;
	struct sandbox_options options = for_request(
		config, request, for_cases ? &spec->run_case : &spec->run, config->sandbox.workdir);

	LIST_EACH(arg, request->args)
		*LIST_PUSH(arena, &options.args) = *arg;
	options.limits[LIMIT_MEMORY] = limit_text(arena, LIMIT_MEMORY, request->memory);
	options.stack = request->stack;
	return options;
}
