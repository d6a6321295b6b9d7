/* Runs another program to its end: a hook, or a set-uid helper. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct spawn {
	const char *path; /* searched in our PATH if it has no slash */
	const char *const *argv, *const *envp;
	const char *cwd;       /* NULL: ours */
	const char *input;     /* its standard input */
	int timeout_s;         /* 0: none */
	const int *partner_fd; /* NULL, or the pidfd of a process that it is not to outlive */
	bool tied;             /* it dies with us */
	const int *passed_fds; /* at most three, which become 3, 4 and 5 */
	int passed_count;
	/* If set, the first and the last thing that the child does before execve(). */
	int (*enter)(const void *context, struct error *err);
	int (*confine)(const void *context, struct error *err);
	const void *context;
};

/* Succeeds only if it exits with 0.  A failure quotes the end of its output. */
int spawn_run(const struct spawn *spawn, struct error *err);
