/*
 * A pool's template: a Python that has imported the preloads, in a sandbox of its own, and forks a
 * copy of itself into the sandbox of each request.
 *
 * Each such sandbox is nested in the template's (struct plan_nest) and starts with no command.  The
 * template's user owns the nested user namespace, so its child can join the namespaces with no
 * privilege on the host.  The worker moves the child into the cgroup, and the child then takes the
 * sandbox's ids and capabilities.  The child inherits the rest of its confinement, such as its
 * seccomp filter, from the template, whose options are the same.
 *
 *     template_owner.c      the process that owns the template's sandbox, and replaces it
 *     template.c            a worker's side
 *     template.py           prepares the interpreter, and each child
 *     cmd/sbx-fork/fork.c   forks and joins, inside the template
 */
#pragma once

#include "sandbox/sandbox.h"

/* A worker's connections to the template.  A descriptor that is not in use is -1. */
struct template_link {
	int owner_fd;  /* from template_owner_start(); not owned */
	int cancel_fd; /* a socket whose hangup ends the wait for the template; not owned */
	int order_fd;  /* the socket to the template that the sandbox's command came from */
};

/*
 * Creates and starts a sandbox whose command is a child of the template, and returns 1.  Apart from
 * limits and streams, `options` must be the template's.  Returns 0, with no sandbox, if the caller
 * must start a new interpreter instead.
 */
int template_fork(const struct runtime *rt, struct sandbox_options options,
		  struct template_link *link, struct sandbox *sandbox, struct error *err);

/* Fails if a run has ended only because the template has, which kills the nested sandboxes. */
int template_check_result(const struct template_link *link, const struct result *result,
			  struct error *err);
