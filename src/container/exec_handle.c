/* Waiting for an exec that has started, and signalling it: see exec.h. */
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "container/exec.h"
#include "container/internal.h"
#include "kernel/process.h"
#include "kernel/relay.h"
#include "monitor/client.h"

enum { KILL_TIMEOUT_MS = 10000 };

static int ask_for_result(const struct exec_handle *exec, int status, struct result *result,
			  struct error *err)
{
	if (exec->relay_signals)
		relay_release_signals(); /* the reader of the output may be slow */
	if (monitor_send_status(exec->monitor_fd, status, err) < 0 ||
	    monitor_receive_result(exec->arena, exec->monitor_fd, result, err) < 0)
		return error_set(err, ECHILD,
				 "the container's monitor ended before it gave the exec's result");
	result->unmeasured = exec->unmeasured;
	return 0;
}

int exec_wait(struct exec_handle *exec, struct outcome *outcome, struct error *err)
{
	struct result *result = &outcome->result;
	int status = relay_wait(exec->pidfd, exec->console_fd, -1 /* monitor_fd */, NULL, err);

	TRY(status);
	outcome->status = process_shell_status(status);
	if (exec->needs_result) {
		TRY(ask_for_result(exec, status, result, err));
		if (exec->link_fd >= 0)
			command_link_correct_verdict(exec->link_fd, result);
		errno = result->output_errno;
		return errno ? error_sys(err, "pass the exec's output on") : 0;
	}

	/* With no output limit, a limit can end an exec only by SIGKILL. */
	if (outcome->status != 128 + SIGKILL ||
	    (exec->monitor_fd >= 0 && ask_for_result(exec, status, result, err) == 0))
		return 0;
	/* An earlier release's monitor gives no result, but a timeout shows on the clock. */
	if (exec->limits.timeout_ms &&
	    clock_now_ms() - exec->started_ms >= (int64_t)exec->limits.timeout_ms)
		result->verdict = VERDICT_TIMEOUT;
	return 0;
}

int exec_signal(const struct exec_handle *exec, int signal, struct error *err)
{
	struct backoff backoff = { 0 };
	int found;

	if (exec->link_fd >= 0)
		return command_link_signal(exec->link_fd, signal, true /* all */, err);
	if (exec->mark_fd < 0)
		return cgroup_signal(exec->cgroup, signal, err);
	/* Repeat a kill until none is left, since a process may fork during a round. */
	do
		TRY(found = namespace_signal(exec->mark_fd, CLONE_NEWUTS, signal, err));
	while (found && signal == SIGKILL && backoff_wait(&backoff, KILL_TIMEOUT_MS));
	return 0;
}

int exec_signal_group(const struct exec_handle *exec, int signal, struct error *err)
{
	if (exec->link_fd >= 0)
		return command_link_signal(exec->link_fd, signal, false /* all */, err);
	/* The program leads a process group, and its pid is safe to use until it is reaped. */
	return kill(-exec->pid, signal) < 0 ? error_sys(err, "send signal %d", signal) : 0;
}

void exec_kill(const struct exec_handle *exec, enum verdict limit)
{
	struct error ignored;

	if (exec->monitor_fd >= 0)
		message_send(CHANNEL(exec->monitor_fd), MESSAGE_KILL, limit, -1 /* no fd */,
			     &ignored);
	exec_signal(exec, SIGKILL, &ignored);
}

int exec_measure(const struct exec_handle *exec, struct arena *arena, int status,
		 struct result *result, struct error *err)
{
	TRY(monitor_measure(arena, exec->monitor_fd, status, result, err));
	result->unmeasured = exec->unmeasured;
	return 0;
}

void exec_close(struct exec_handle *exec)
{
	fd_drop(&exec->mark_fd);
	fd_drop(&exec->link_fd);
	fd_drop(&exec->pidfd);
	fd_drop(&exec->console_fd);
	fd_drop(&exec->monitor_fd);
}
