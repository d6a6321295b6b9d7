/* What the subcommands of `workspace` share. */
#pragma once

#include "cmd/sbx-runtime/command.h"
#include "workspace/client.h"

extern const struct command workspace_exec_command, workspace_ps_command, workspace_logs_command;
extern const struct command workspace_attach_command, workspace_kill_command, workspace_cp_command;
extern const struct command workspace_diff_command, workspace_apply_command;
extern const struct command workspace_save_command, workspace_fork_command;

extern const struct command workspace_cell_command;

/* workspace_call.c */

/* Returns the arguments of the call `op` to the workspace that the first operand names. */
struct call_args workspace_args(const struct invocation *call, const char *op);

/* Makes a call whose reply is not needed. */
int workspace_tell(const struct invocation *call, const struct call_args *args, struct error *err);

/* The limits of a command or a cell, as they were typed.  Each may be NULL. */
struct typed_limits {
	const char *timeout, *cpu_time, *memory, *max_output;
};

/* Parses the limits into a call's arguments. */
int workspace_read_limits(const struct typed_limits *typed, struct call_args *args,
			  struct error *err);

/* Gives a "NAME" among the variables the caller's value, or drops it if the caller has none. */
string_list workspace_variables(struct arena *arena, const string_list *typed);

/* Writes a MESSAGE_DATA to the stream that it belongs to, or to `capture` if that is not NULL. */
int workspace_write_output(const struct answer *data, const struct capture *capture,
			   struct error *err);

/* Returns the exit status for a result, after logging which limit has ended the run, if any. */
int workspace_exit_status(struct arena *arena, const struct answer *reply, const char *what,
			  struct error *err);

/* Prints the JSON of a run that has failed with `failure`, and returns the exit status. */
int workspace_print_failure(const struct invocation *call, const struct capture *capture,
			    const struct error *failure);

/* Prints the object that `out` has begun, with the members of the reply after its own. */
void workspace_print_merged(struct arena *arena, struct json_writer *out,
			    const struct answer *reply);
