#include "pool/compile.h"

#include "pool/commands.h"

enum { MAX_COMPILED_BYTES = 256 << 20 };

struct compilation {
	struct job_sandbox *box;
	const struct language_spec *spec;
};

/* Opens a sandbox with the most memory that a request may have, and with room for files. */
static int open_for_building(struct job_sandbox *box, struct sandbox_options options,
			     struct error *err)
{
	const struct pool_config *config = box->config;

	options.workdir = options.limits[LIMIT_OUTPUT] = NULL;
	options.limits[LIMIT_MEMORY] =
		limit_text(config->rt->arena, LIMIT_MEMORY, config->bounds.max_memory);
	options.room_for_builds = true;
	return job_sandbox_open_cold(box, options, err);
}

/* Runs that sandbox's command, with no limit on CPU time but the profile's maximum. */
static int build(struct job_sandbox *box, uint64_t timeout_ms, struct finished_run *run,
		 struct error *err)
{
	uint64_t cpu_time_ms = box->config->sandbox.profile->max_limits.of[LIMIT_CPU_TIME];

	TRY(job_sandbox_run(box, &(struct job_run){ .limits = { timeout_ms, cpu_time_ms } },
			    &run->result, err));
	return job_sandbox_take_output(box, box->config->rt->arena, run->output, err);
}

static struct collection collect_and_close(struct job_sandbox *box, const char *script,
					   const string_list *patterns, size_t max_bytes)
{
	struct collection made =
		files_collect(box->config->rt->arena, sandbox_home_fd(&box->sandbox), script,
			      patterns, max_bytes);

	job_sandbox_close(box);
	return made;
}

/* Runs the language's `prepare` command.  All clients share its files, so it gets no request. */
static int prepare(void *compilation, request_files *files, struct error *err)
{
	const struct compilation *c = compilation;
	struct sandbox_options options = commands_for_language(c->box->config, c->spec);
	struct finished_run run = { 0 };

	options.args = c->spec->prepare;
	TRY(open_for_building(c->box, options, err));
	TRY(build(c->box, c->box->config->bounds.max_compile_timeout_ms, &run, err));
	if (run.result.exit_code != 0)
		return error_set(err, ECHILD, "\"prepare\" ended with status %d (%s): %.400s",
				 run.result.exit_code, result_verdict_name(run.result.verdict),
				 run.output[1].data);
	*files = collect_and_close(c->box, NULL, &c->spec->prepared, PREPARED_MAX_BYTES).files;
	return 0;
}

int compile_request(struct job_sandbox *box, const struct request *request,
		    struct finished_run *run, struct collection *made, struct error *err)
{
	const struct prepared_store *prepared = NULL;

	LIST_EACH(store, box->config->prepared)
		if (store->spec == request->spec)
			prepared = store;
	if (prepared)
		TRY(prepared_fill(prepared, prepare, &(struct compilation){ box, request->spec },
				  err));

	TRY(open_for_building(box, commands_for_compiler(box->config, request), err));
	if (prepared)
		TRY(prepared_put(prepared, sandbox_home_fd(&box->sandbox), err));
	TRY(files_put(sandbox_home_fd(&box->sandbox), request, err));
	TRY(build(box, request->compile_timeout_ms, run, err));
	*made = collect_and_close(box, request->script.name, &request->spec->outputs,
				  MAX_COMPILED_BYTES);
	return 0;
}
