/*
 * The runs that a request asks for: its compiler's, and then its program's, once or for each case.
 *
 * Each case gets a sandbox that no run has changed.  That is a new one, or else the last case's if
 * that ran under the filter of seccomp/traceless.h.  A case that this filter kills has had no
 * effect, so it is run again without the filter, as all later cases then are.
 */
#pragma once

#include "pool/answer.h"
#include "pool/job_sandbox.h"

/*
 * Performs a request's runs, and fills in `answer` from the pool's arena.  `box` is closed, or warm
 * for the request's language, and may be left open.  `expected_fd` is the file of expected.h, or
 * -1.
 */
int runs_perform(struct job_sandbox *box, const struct request *request, int expected_fd,
		 struct answer *answer, struct error *err);
