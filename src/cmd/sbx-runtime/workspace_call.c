/* What the subcommands of `workspace` share: making a call, and showing its output and result. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cmd/sbx-runtime/workspace.h"
#include "sandbox/options.h"

struct call_args workspace_args(const struct invocation *call, const char *op)
{
	signal(SIGPIPE, SIG_IGN);
	return (struct call_args){ op, call->operands.items[0] };
}

int workspace_tell(const struct invocation *call, const struct call_args *args, struct error *err)
{
	AUTO_ANSWER(reply);

	return workspace_ask(call->rt, args, &reply, err);
}

int workspace_read_limits(const struct typed_limits *typed, struct call_args *args,
			  struct error *err)
{
	uint64_t output = 0;
	const struct {
		const char *name, *text;
		enum limit kind;
		uint64_t *value;
	} rows[] = {
		{ "--timeout", typed->timeout, LIMIT_EXEC_TIMEOUT, &args->timeout_ms },
		{ "--cpu-time", typed->cpu_time, LIMIT_EXEC_CPU_TIME, &args->cpu_time_ms },
		{ "--memory", typed->memory, LIMIT_EXEC_MEMORY, &args->memory_bytes },
		{ "--max-output", typed->max_output, LIMIT_EXEC_OUTPUT, &output },
	};

	ARRAY_EACH(row, rows)
		if (row->text && limit_parse(row->kind, row->text, row->value, err) < 0)
			return error_wrap(err, "%s", row->name);
	args->max_output_bytes = typed->max_output && !output ? -1 : (int64_t)output;
	return 0;
}

string_list workspace_variables(struct arena *arena, const string_list *typed)
{
	string_list variables = { 0 };

	LIST_EACH(variable, *typed) {
		if (strchr(*variable, '=') || !**variable)
			*LIST_PUSH(arena, &variables) = *variable;
		else if (getenv(*variable))
			*LIST_PUSH(arena, &variables) =
				arena_printf(arena, "%s=%s", *variable, getenv(*variable));
	}
	return variables;
}

int workspace_write_output(const struct answer *data, const struct capture *capture,
			   struct error *err)
{
	int index = data->value == 2;

	if (file_write_all(capture ? capture->fds[index] : STDOUT_FILENO + index, data->body.data,
			   data->body.size) == 0)
		return 0;
	/* End as the command itself would have, if it had been writing to that pipe. */
	if (errno == EPIPE && signal(SIGPIPE, SIG_DFL) != SIG_ERR)
		raise(SIGPIPE);
	return error_sys(err, "pass the output on");
}

/* What the exit status and the messages need of a result. */
struct ending_of_run {
	int32_t exit_code;
	const char *verdict;
	bool container_limit, state_lost;
	string_list advice;
	const char *network_error;
};

int workspace_exit_status(struct arena *arena, const struct answer *reply, const char *what,
			  struct error *err)
{
	const struct schema schema =
		SCHEMA(ending_of_run, NULL, FIELD_VALUE(ending_of_run, exit_code, "exit_code"),
		       FIELD_VALUE(ending_of_run, verdict, "verdict"),
		       FIELD_VALUE(ending_of_run, state_lost, "state_lost"),
		       FIELD_VALUE(ending_of_run, container_limit, "container_limit"),
		       FIELD_VALUES(ending_of_run, advice, "advice"),
		       FIELD_VALUE(ending_of_run, network_error, "network_error"));
	struct ending_of_run run = { 0 };

	TRY(answer_decode(arena, reply, &schema, &run, err));
	LIST_EACH(line, run.advice)
		log_write(LOG_WARNING, "%s", *line);
	if (run.network_error)
		log_write(LOG_WARNING, "%s", run.network_error);
	for (enum verdict verdict = VERDICT_TIMEOUT; verdict < VERDICTS; verdict++) {
		const struct ending *ending = output_ending(&(struct result){ verdict });

		if (ending && text_equal(run.verdict, result_verdict_name(verdict)))
			log_write(LOG_ERROR, "%s at %s %s; raise it with %s--%s", what,
				  run.container_limit ? "the workspace's" : "its", ending->name,
				  run.container_limit ? "workspace start " : "",
				  sandbox_option_name(ending->kind));
	}
	if (run.state_lost)
		log_write(LOG_WARNING, "the interpreter has ended, and its variables are lost");
	return run.exit_code;
}

void workspace_print_merged(struct arena *arena, struct json_writer *out,
			    const struct answer *reply)
{
	json_close_object(out);

	char *own = json_finish(out, arena);
	*strrchr(own, '}') = ',';
	*strchr(own, '\n') = '\0';
	fputs(own, stdout);
	fputs(reply->body.data + 1, stdout);
}

int workspace_print_failure(const struct invocation *call, const struct capture *capture,
			    const struct error *failure)
{
	struct json_writer *out = output_begin_result(call->rt->arena, capture, NULL, failure);

	json_close_object(out);
	output_json(call->rt->arena, out);
	return call->failure_status;
}
