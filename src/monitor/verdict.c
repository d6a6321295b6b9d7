#include "monitor/verdict.h"

#include <signal.h>
#include <sys/wait.h>

#include "kernel/process.h"

enum { KILLED = 128 + SIGKILL };

static enum verdict choose(const struct run_facts *facts, const struct result *result)
{
	bool unknown = result->exit_code == RESULT_UNKNOWN;

	if (facts->overflowed)
		return VERDICT_OUTPUT_LIMIT;
	/* A program that exits by itself just as its deadline passes keeps its own status. */
	if (facts->killed_for && (result->signal == SIGKILL || unknown))
		return facts->killed_for;
	/* Exit status 137 counts too, because a shell passes the death of its child on that way. */
	bool killed = result->exit_code == KILLED || unknown ||
		      (facts->oom_exit_code && result->exit_code == facts->oom_exit_code);
	if (facts->oom_kills > facts->old_oom_kills && killed && !facts->killed_by_command)
		return VERDICT_MEMORY_LIMIT;
	return result->signal ? VERDICT_SIGNALED : VERDICT_EXITED;
}

void verdict_decide(const struct run_facts *facts, struct result *result)
{
	int status = facts->status;

	if (!facts->started)
		return;
	result->signal = status >= 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	result->exit_code = status < 0 ? RESULT_UNKNOWN : process_shell_status(status);
	result->verdict = choose(facts, result);

	if (result->verdict >= VERDICT_TIMEOUT) /* a limit ended the run */
		result->exit_code = result->verdict == VERDICT_TIMEOUT ? RESULT_TIMED_OUT : KILLED;
	if (facts->oom_kills && result->verdict != VERDICT_MEMORY_LIMIT)
		result->limits_hit |= HIT_MEMORY;
}
