/* Commands and their options as tables, from which both the parser and the help work. */
#pragma once

#include <stdio.h>

#include "cmd/sbx-runtime/output.h"
#include "container/container.h"
#include "container/handle.h"

enum flag_kind { FLAG_SWITCH, FLAG_TEXT, FLAG_LIST };

struct flag {
	const char *name;
	const char *value; /* the value's name in the help; NULL for a switch */
	const char *help;
	char letter; /* 0 if it has none */
	enum flag_kind kind;
	size_t offset;
};

/* Defines the flag that sets `member` of `struct tag`.  Its kind follows from the member's type. */
/* clang-format off */
#define FLAG(tag, member, name, letter, value, help)                                  \
	{ name, value, help, letter,                                                  \
	  _Generic(((struct tag *)0)->member,                                         \
		   bool: FLAG_SWITCH, const char *: FLAG_TEXT, string_list: FLAG_LIST), \
	  offsetof(struct tag, member) }
/* clang-format on */

struct invocation {
	const struct runtime *rt;
	void *options;        /* the command's own struct */
	string_list operands; /* as many as the command allows */
	int failure_status;   /* a command may change it before it fails */
};

enum { ANY_NUMBER = -1 };

struct command {
	const char *name, *operands, *summary;
	const char *details;      /* more for its help, or NULL */
	const struct flag *flags; /* ending with a NULL name, or NULL */
	size_t options_size;
	int min_operands, max_operands;
	bool ends_at_operand; /* options after the first operand are operands too */
	bool names_first;     /* with that, options may still follow the first operand, a name */
	bool enters;          /* the command puts a process into a container */
	int failure_status;   /* 0 for the usual 1 */
	/* Commands such as "workspace start", ending with NULL.  The command then has no `run`. */
	const struct command *const *subcommands;
	/* Runs the command.  Returns the exit status, or a negative errno. */
	int (*run)(struct invocation *call, struct error *err);
};

extern const struct command command_create, command_start, command_run, command_exec;
extern const struct command command_kill, command_delete, command_pause, command_resume;
extern const struct command command_update, command_state, command_list, command_ps;
extern const struct command command_events, command_spec, command_features;
extern const struct command command_sandbox, command_checkpoint, command_restore;
extern const struct command command_snapshot, command_report, command_explain, command_doctor;
extern const struct command command_serve, command_batch, command_gc, command_image;
extern const struct command command_workspace;

/* create.c */

/* Waits for a started container and removes it, unless it is detached.  Returns the exit status. */
int run_to_end(struct container_handle *h, struct error *err);

/* control.c */

/* Parses a signal's number or name, with or without "SIG". */
int signal_parse(const char *text, int *signal, struct error *err);

/* userns.c */

/*
 * Executes the runtime again through sbx-userns, if the command needs that on this host.  Otherwise
 * returns 0, or fails for a command that came through sbx-userns and may not.
 */
int userns_obtain(const struct runtime *rt, const struct command *command, char **argv,
		  struct error *err);

/* options.c */

enum { OPTIONS_HELP = 1 };

/*
 * Parses argv, after argv[0], into `options` and `operands`.  Returns 0, OPTIONS_HELP for --help,
 * or a negative errno.
 */
int options_parse(struct arena *arena, const struct command *command, char **argv, void *options,
		  string_list *operands, struct error *err);
/* Prints the "Options:" section of a help text.  `flags` may be NULL. */
void options_print(const struct flag *flags);

/* Parses --preserve-fds, which may be NULL, and checks that those descriptors are open. */
int options_preserved_fds(const char *text, int *count, struct error *err);

/* Parses --format, which may be NULL, and sets *json if it asks for JSON. */
int options_format(const char *text, bool *json, struct error *err);
