/*
 * The languages of a pool's requests, as data: the built-in table, and the form in which the policy
 * file adds to it.  docs/cases.md describes the keys and the placeholders.
 */
#pragma once

#include "json/schema.h"

struct language_spec {
	const char *key; /* the language's name */
	const char *file_name;
	pair_list files;      /* more files to put beside the source: a path, and the text */
	pair_list env;        /* variables for all its commands */
	string_list prepare;  /* a command to run once for a pool, or empty */
	string_list prepared; /* patterns of that command's files, which each compiler gets */
	string_list compile;  /* empty if there is nothing to compile */
	string_list outputs;  /* patterns of the compiler's files that the program needs */
	string_list run;      /* the command */
	string_list run_case; /* the command for a case, or empty if that is `run` */
	bool leaves_traces;   /* its programs cannot run under the filter of seccomp/traceless.h */
	bool is_binary;       /* a request's code_script is base64 */
	bool built_in;
};

typedef LIST(struct language_spec) language_specs;

/* One entry of the policy file's "languages". */
extern const struct schema language_spec_schema;

/* Checks the name in a pair of `env`.  For use as a field's `check`. */
const char *language_check_variable(const void *value);

/* Returns the language `name` from `added`, or else from the built-in table, or else NULL. */
const struct language_spec *language_spec_find(const language_specs *added, const char *name);

/* Returns the names of the built-in and the added languages, each once. */
string_list language_spec_names(struct arena *arena, const language_specs *added);

/* The values of the placeholders in a command, such as {file}. */
struct language_values {
	const char *file, *stem, *memory_mb;
	const char *stack_kb; /* may be NULL */
};

/* Returns `command` with its placeholders replaced.  A word with one that is NULL is left out. */
string_list language_spec_expand(struct arena *arena, const string_list *command,
				 const struct language_values *values);
