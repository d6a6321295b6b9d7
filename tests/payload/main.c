#include <sys/prctl.h>
#include <sys/wait.h>

#include "probe.h"

static const struct {
	const char *name;
	job *run;
	int operands;
	const char *help;
} jobs[] = {
	{ "refused", job_refused, 0, "[NAME...]: the calls that hardened profiles close" },
	{ "working", job_working, 0, ": what has to keep working" },
	{ "yield", job_yield, 0, "[NUMBER...]: sched_yield with arguments, for a filter to see" },
	{ "tuning", job_tuning, 0, ": scheduler, I/O priority, personality and memory policy" },
	{ "securebits", job_securebits, 0, ": the process's securebits" },
	{ "tuned", job_tuned, 1, "COMMAND...: run it with unusual process settings" },
	{ "kill-at-birth", job_kill_at_birth, 1,
	  "COMMAND...: kill the child it forks into a cgroup" },
	{ "notify", job_notify, 1, "MESSAGE...: send each to NOTIFY_SOCKET, with a descriptor" },
	{ "manager", job_manager, 1, "ADDRESS: print the datagrams that arrive there" },
	{ "hog", job_hog, 1, "MIB: fill that much memory" },
	{ "hold", job_hold, 2, "KIND COUNT [stay]: take that many of a kernel resource" },
	{ "fork", job_fork, 1, "COUNT: start up to that many processes" },
	{ "spin", job_spin, 1, "MS: use that much CPU time" },
	{ "connect", job_connect, 2, "ADDRESS PORT: open a TCP connection" },
	{ "serve", job_serve, 1, "PORT [COMMAND...]: listen for TCP, or while that runs" },
	{ "recent", job_recent, 0, ": allowed calls that are newer than Linux 6.5" },
	{ "set-id", job_set_id, 0, ": every way to make a set-id file here" },
	{ "swap", job_swap, 2, "PATH PATH: exchange the two until killed" },
};

const char *outcome_of(long result)
{
	return result >= 0 ? "ok" : strerrorname_np(errno);
}

const char *outcome_in_child(trial *run, const void *context)
{
	int status = 0;

	fflush(stdout);
	pid_t pid = fork();
	if (pid == 0) {
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* no core file */
		_exit(run(context) < 0 ? errno : 0);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0) {
		perror("probe: run a child");
		exit(2);
	}
	if (WIFSIGNALED(status))
		return sigabbrev_np(WTERMSIG(status));
	errno = WEXITSTATUS(status);
	return outcome_of(-errno);
}

long number(const char *text)
{
	return (long)strtoul(text, NULL, 0);
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	ARRAY_EACH(known, jobs)
		if (argc >= 2 + known->operands && strcmp(argv[1], known->name) == 0)
			return known->run(argv + 2);
	ARRAY_EACH(known, jobs)
		fprintf(stderr, "probe %s %s\n", known->name, known->help);
	return 2;
}
