/* Runs another program, such as a hook or a set-uid helper, and waits for it to end. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct spawn {
	const char *path; /* searched in the caller's PATH if it has no slash */
	const char *const *argv, *const *envp;
	const char *cwd;       /* NULL: the caller's */
	const char *input;     /* the text on the program's standard input; not NULL */
	int timeout_s;         /* 0: none */
	const int *partner_fd; /* NULL, or a pidfd: the program is killed if that process ends */
	bool dies_with_caller; /* the program is killed if the caller dies */
	const int *passed_fds; /* at most three, which become 3, 4 and 5 */
	int passed_count;
	/*
	 * Optional callbacks in the child: `enter` runs first, and `confine` just before execve().
	 */
	int (*enter)(const void *context, struct error *err);
	int (*confine)(const void *context, struct error *err);
	const void *context;
};

/*
 * Runs the program, and returns 0 if it exits with 0.  Its stdout and stderr are captured, and an
 * error quotes the end of them.
 */
int spawn_run(const struct spawn *spawn, struct error *err);
