/* Runs a request's compiler, in a sandbox of its own from which only the output files go on. */
#pragma once

#include "pool/answer.h"
#include "pool/job_sandbox.h"

/*
 * Runs the compiler in `box`, which is closed before and after, and fills in `run`.  *made gets the
 * files that match the language's `outputs`.  All of that is in the pool's arena.
 */
int compile_request(struct job_sandbox *box, const struct request *request,
		    struct finished_run *run, struct collection *made, struct error *err);
