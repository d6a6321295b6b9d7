/*
 * How a runner (see runner.h) exits.  This is separate from load.c so that sbx-enter links no JSON
 * code.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "kernel/process.h"
#include "runner/runner.h"

void runner_fail(int status, const struct error *err)
{
	struct arena arena = { 0 };

	fprintf(stderr, "sbx-runtime: %s\n", text_printable(&arena, err->text));
	_exit(status);
}

void runner_exit(int status)
{
	if (WIFSIGNALED(status)) {
		/* Die by the workload's signal, but leave no core dump of the runner. */
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		process_reset_signals();
		raise(WTERMSIG(status));
	}
	_exit(process_shell_status(status));
}
